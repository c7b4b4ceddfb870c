"""One caption per picture: from a table, from JSON, from the experiment, or the concept's name."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from eegsight.data.pictures import PictureSet
from eegsight.data.stimuli import SPLIT_FOLDERS, Stimuli
from eegsight.data.tables import read_table
from eegsight.errors import EEGSightError, listing

CONCEPT = "concept"
POSITION = "\0"  # Before a place in a list, which cannot be a file's name.
MAX_CAPTION_CHARACTERS = 2000
MAX_JSON_BYTES = 200 << 20
COLUMNS = {
    "picture": ("picture", "image", "img", "file", "filename", "file name", "path", "image path"),
    "concept": ("concept", "label", "class", "object"),
    "caption": ("caption", "text", "description", "sentence"),
}


@dataclass(frozen=True)
class Captions:
    """`source` says where they came from, without a path."""

    source: str
    train: list[str]
    test: list[str]


def choose_captions(setting: str | None, stimuli: Stimuli) -> Captions:
    """`setting` is a file, `concept`, or None for the experiment's own captions if it has any."""
    assert stimuli.train is not None
    splits = {"train": stimuli.train, "test": stimuli.test}
    if setting == CONCEPT or (setting is None and not stimuli.captions):
        named = ([f"a photo of a {concept}" for concept in s.concepts] for s in splits.values())
        return Captions("concept names", *named)
    if setting is None:
        return _match("the event table", "The event table", list(stimuli.captions.items()), splits)
    path = Path(setting).expanduser()
    if not path.is_file():
        raise EEGSightError(
            f"The caption file {path} is missing. Give a table or JSON file, or captions=concept."
        )
    pairs = _read_json(path, len(stimuli.train)) if path.suffix.lower() == ".json" else _table(path)
    return _match(path.name, str(path), pairs, splits)


def _table(path: Path) -> list[tuple[str, str]]:
    rows = read_table(path, COLUMNS, ["caption"])
    if rows and not any(row.get("picture") or row.get("concept") for row in rows):
        raise EEGSightError(
            f"{path} does not say whom each caption is for. Add a column picture or concept."
        )
    return [(row.get("picture") or row.get("concept", ""), row["caption"]) for row in rows]


def _read_json(path: Path, n_train: int) -> list[tuple[str, str]]:
    try:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise ValueError(f"it is over {MAX_JSON_BYTES >> 20} MiB")
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and content.keys() == SPLIT_FOLDERS.keys():
            return [*_pairs(content["train"], 0), *_pairs(content["test"], n_train)]
        return list(_pairs(content, 0))
    except (ValueError, RecursionError) as error:
        raise EEGSightError(
            f'{path} cannot be read as captions ({error}). Write {{"picture.jpg": "caption", …}}, '
            "or a list of captions with the training pictures first."
        ) from None


def _pairs(content: Any, first_row: int) -> Iterator[tuple[str, str]]:
    if not isinstance(content, dict | list):
        raise ValueError("it holds neither an object nor a list")
    entries = content.items() if isinstance(content, dict) else enumerate(content)
    for key, value in entries:
        if isinstance(key, int) or key.isdecimal():
            key = f"{POSITION * isinstance(key, int)}{int(key) + first_row}"
        if isinstance(value, dict):
            fields = {_plain(name): field for name, field in value.items()}
            picture, concept, value = (
                next((fields[name] for name in names if name in fields), None)
                for names in COLUMNS.values()
            )
            key = (picture or concept or key) if isinstance(content, list) else key
        if not isinstance(value, str | None):
            raise ValueError(f"the caption of {key} is not one piece of text")
        yield str(key), value or ""


def _plain(name: str) -> str:
    return name.strip().replace("\\", "/").replace("_", " ").casefold()


def _match(
    source: str, origin: str, pairs: list[tuple[str, str]], splits: Mapping[str, PictureSet]
) -> Captions:
    """A key is a path's end, a file name, a concept or a row number, and in that order of rank."""
    stems = (
        PurePosixPath(picture).stem for pictures in splits.values() for picture in pictures.ids
    )
    if any(key.isdecimal() for key, _ in pairs) and any(stem.isdecimal() for stem in stems):
        raise EEGSightError(
            f"The numbers in {origin} could be rows or file names. Name each picture by its path, "
            "with the suffix."
        )
    pairs = [(key.removeprefix(POSITION), caption) for key, caption in pairs]
    given: dict[str, set[str]] = defaultdict(set)
    for key, caption in pairs:
        parts = _plain(key).split("/")
        if caption := " ".join(caption.split()):
            for start in range(len(parts)):
                given["/".join(parts[start:])].add(caption)
    paths = [
        PurePosixPath(_plain(f"{SPLIT_FOLDERS[split]}/{picture}"))
        for split, pictures in splits.items()
        for picture in pictures.ids
    ]
    concepts = [concept for pictures in splits.values() for concept in pictures.concepts]
    ids = [picture for pictures in splits.values() for picture in pictures.ids]
    owners: dict[str, set[int]] = defaultdict(set)
    for row, path in enumerate(paths):
        for name in _names(path):
            owners[name].add(row)

    numbers = [int(key) for key, _ in pairs if key.isdecimal() and len(key) < 10]
    if len(numbers) == len(pairs) and max(numbers, default=0) >= len(ids):
        raise EEGSightError(
            f"{origin} numbers {max(numbers) + 1:,} rows, but there are {len(ids):,} pictures. "
            "Count from 0, training pictures first, or name each picture by its file."
        )

    captions: list[str] = []
    missing = []
    for row, (path, concept, picture) in enumerate(zip(paths, concepts, ids, strict=True)):
        own_names = [name for name in _names(path) if len(owners[name]) == 1]
        keys = (*own_names, _plain(concept), path.parent.name, str(row))
        found = next((given[key] for key in keys if key in given), set())
        if len(found) > 1 or any(len(caption) > MAX_CAPTION_CHARACTERS for caption in found):
            raise EEGSightError(
                f"{origin} has {len(found)} captions for {picture}, the longest of "
                f"{max(map(len, found)):,} characters. Give each picture one caption of at most "
                f"{MAX_CAPTION_CHARACTERS:,} characters."
            )
        captions += found
        missing += [picture] * (not found)
    if missing:
        raise EEGSightError(
            f"{origin} has no caption for {listing(missing, 3)}. Add them, naming each picture by "
            "its path or by a file name that no other has, or use --set captions=concept."
        )
    n_train = len(splits["train"])
    return Captions(source, captions[:n_train], captions[n_train:])


def _names(path: PurePosixPath) -> list[str]:
    """From the whole path down to the file's stem. A bare number would mean a row."""
    ends = ["/".join(path.parts[start:]) for start in range(len(path.parts))]
    return ends + [path.stem] * (not path.stem.isdecimal())
