"""The demo's pictures: Tux Paint's object stamps on varied backgrounds."""

import colorsys
import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from eegsight.data.stimuli import DESCRIPTION_FILE, SPLIT_FOLDERS, Description, Licence

SIDE = 256
EXEMPLARS = 7
LICENCE = Licence(
    name="GPL-2.0",
    redistributable=True,
    credit="Composed from Tux Paint stamps, copyright 2002-2022 Bill Kendrick and contributors",
)

# Concept, stamp, and further words that mark near-duplicates to keep out of training.
TEST_CONCEPTS = {
    "animal": """
        flamingo pink_flamingo; owl owl; peacock peacock peahen; pelican pelican; toucan tucan;
        rooster rooster hen chicken; penguin magellanic_penguin tux pengwin; clownfish clownfish;
        lobster lobster shrimp; seahorse seahorse; grasshopper grasshopper mantis; iguana iguana;
        gorilla gorilla chimp; orca orca whale dolphin; camel camel dromedary; tiger tiger;
        fox fox; elephant elephant; zebra zebra; giraffe giraffe; hedgehog hedgehog echidna;
        squirrel squirrel; kangaroo kangaroo; koala koala""",
    "food": """
        avocado avocado; banana banana; grapes grapes; kiwi kiwi; lemon lemon lime; pear pear;
        pineapple pineapple; pomegranate pomegranate; strawberry strawberry; pizza pizza;
        broccoli broccoli; carrot carrot; corn corn; eggplant eggplant; garlic garlic onion;
        tomato tomato; walnut walnut pecan; mince_pie Mince_Pie""",
    "vehicle": """
        fire_engine firetruck; tricycle pink_tricycle; balloon balloon360; airliner 747 plane;
        bus green_korean_bus; racing_car indycar; sailing_ship chineseJunk;
        lunar_lander apollo_lander; dump_truck dumper terex; helicopter eddieCopter""",
    "tool": """
        hammer hammer mallet; saw saw; spade spade; toolbox toolbox; wrench wrench_adjustable;
        scissors scissors_small_open; paintbrush paintbrush_large; measuring_tape measuring_tape;
        stethoscope stethoscope; binoculars binoculars; key key; camera camera_35mm""",
    "other": """
        sombrero sombrero; jacket t_jacket; trumpet trumpet; violin violin cello;
        drum_kit drumkit drum; teapot teapot kettle; mug mug; rubber_duck rubberduck;
        light_bulb Lightbulb bulb; rose rose; pine_cone pinecone; trophy trophy_cup;
        basketball basketball; tennis_racket tennis_racket; post_box uk_post_box mailbox;
        earth 3_earth""",
}
NOT_OBJECTS = re.compile(
    r"^(symbols|naturalforces)/|roadsigns|flags|_mirror|grave-[b-j]|outline|plastic"
)


def compose_pictures(stamps: Path, out: Path) -> None:
    """Write `training_images/`, `test_images/` and their description under `out`."""
    usable = [
        path
        for path in sorted(stamps.rglob("*.png"))
        if not NOT_OBJECTS.search(path.relative_to(stamps).as_posix())
    ]
    test, categories, reserved = {}, {}, []
    for category, entries in TEST_CONCEPTS.items():
        for concept, stem, *related in (entry.split() for entry in entries.split(";")):
            candidates = [path for path in usable if path.stem == stem]
            test[concept] = min(candidates, key=lambda path: "cartoon" in path.parts)
            categories[concept] = category
            reserved += [_name(name) for name in (concept, stem, *related)]
    held_out = re.compile(rf"(?:^|_)(?:{'|'.join(reserved)})s?(?:_|$)")
    train = [p for p in usable if p not in test.values() and not held_out.search(_name(p.stem))]

    splits = {
        "train": (sorted((_name(path.stem), path) for path in train), EXEMPLARS),
        "test": (sorted(test.items()), 1),
    }
    for seed, (split, (concepts, exemplars)) in enumerate(splits.items()):
        for number, (concept, path) in enumerate(concepts, 1):
            folder = out / SPLIT_FOLDERS[split] / f"{number:05d}_{concept}"
            folder.mkdir(parents=True, exist_ok=True)
            stamp = Image.open(path).convert("RGBA")
            for exemplar in range(1, exemplars + 1):
                scene = _scene(stamp, np.random.default_rng([seed, number, exemplar]))
                scene.save(folder / f"{concept}_{exemplar:02d}.jpg", quality=92)
    description = Description(licence=LICENCE, categories=categories)
    (out / DESCRIPTION_FILE).write_text(description.model_dump_json(indent=1))


def _name(stem: str) -> str:
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", stem).lower())
    return "_".join(word for word in words if len(word) > 1) or stem


def _scene(stamp: Image.Image, rng: np.random.Generator) -> Image.Image:
    """The stamp at a random size, tilt and place, before a two-tone backdrop."""
    above, below = (
        255
        * np.array(colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.03, 0.3), rng.uniform(0.55, 1)))
        for _ in range(2)
    )
    y, x = np.mgrid[0 : 1 : SIDE * 1j, 0 : 1 : SIDE * 1j]
    horizon = y - rng.uniform(0.35, 0.8) + rng.uniform(-0.2, 0.2) * (x - 0.5)
    mix = 1 / (1 + np.exp(-horizon / rng.uniform(0.02, 0.15)))[..., None]
    scene = Image.fromarray((above + mix * (below - above)).astype(np.uint8))

    stamp = stamp.rotate(rng.uniform(-10, 10), Image.Resampling.BICUBIC, expand=True)
    stamp = stamp.crop(stamp.getbbox())
    side = int(SIDE * rng.uniform(0.62, 0.95))
    stamp = ImageOps.contain(stamp, (side, side), Image.Resampling.LANCZOS)
    stamp = ImageEnhance.Brightness(stamp).enhance(rng.uniform(0.9, 1.1))
    if rng.random() < 0.5:
        stamp = ImageOps.mirror(stamp)
    left, top = (int((SIDE - extent) * rng.uniform(0.15, 0.85)) for extent in stamp.size)
    scene.paste(stamp, (left, top), stamp)
    return scene
