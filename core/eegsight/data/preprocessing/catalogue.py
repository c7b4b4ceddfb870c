"""What the event tables say about the pictures, and which of them are held out for testing."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from eegsight.data.pictures import PictureFinder, PictureSet, concept_of, find_pictures
from eegsight.data.preprocessing.events import Table
from eegsight.data.preprocessing.settings import PreprocessingSettings
from eegsight.data.stimuli import (
    PICTURE_FOLDERS,
    Catalogue,
    Description,
    plain_words,
    read_catalogue,
    read_description,
)
from eegsight.errors import EEGSightError, listing

MIN_CONCEPTS = 4
MARK_FILE = ".preprocessed"  # In every folder that `preprocess` has begun to fill.
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_DETAILS = ("split", "concept", "category", "caption")


@dataclass(frozen=True)
class Pictures:
    """The pictures under `folder`. `ids` goes by the name that a table uses."""

    folder: Path
    ids: dict[str, str]
    catalogue: Catalogue
    description: Description


def catalogue_pictures(
    tables: Sequence[Table], folder: Path, out: Path, settings: PreprocessingSettings
) -> Pictures:
    """Pictures that `out` already lists keep their split, so that participants can be added."""
    finder = PictureFinder(folder, _originals(folder))
    ids: dict[str, str] = {}
    for table in tables:
        ids |= finder.find(filter(None, (r["picture"] for r in table.rows.values())), table.name)
    details = _gather(tables, ids)
    pictures = sorted(set(ids.values()))

    in_one_folder = len({PurePosixPath(picture).parent for picture in pictures}) == 1
    spellings: dict[str, str] = {}
    concepts = {}
    for picture in pictures:
        default = concept_of(PurePosixPath(picture).name if in_one_folder else picture)
        if PurePosixPath(picture).parent.name in (*PICTURE_FOLDERS["train"], "test_images"):
            default = concept_of(PurePosixPath(picture).name)
        concept = details["concept"].get(picture, default)
        concepts[picture] = spellings.setdefault(plain_words(concept), concept)

    before = read_catalogue(out)
    given = details["split"] or _split_by_folder(pictures)
    draw = before.draw if given else (settings.seed, settings.test_share)
    if before.draw not in (None, draw):
        raise EEGSightError(
            f"The test concepts of {out} were drawn with another --seed or --test-share. "
            "Choose a new --out."
        )
    splits = _split(concepts, given, before, settings, tables[0].name)
    description = read_description(folder, PictureSet(folder, tuple(pictures)))
    categories: dict[str, str] = {}
    for picture, category in details["category"].items():
        other = categories.setdefault(concepts[picture], plain_words(category))
        if other != plain_words(category):
            raise EEGSightError(
                f"{tables[0].name} puts the concept {concepts[picture]!r} in the categories "
                f"{other!r} and {category!r}. Choose one, or name finer concepts."
            )
    catalogue = Catalogue(
        splits=before.splits | splits,
        concepts=before.concepts | concepts,
        captions=before.captions | details["caption"],
        used=before.used,
        draw=draw,
    )
    description.categories |= categories
    return Pictures(folder, ids, catalogue, description)


def _originals(folder: Path) -> list[str]:
    """The pictures under `folder`, without the copies that earlier runs left there."""
    ids = find_pictures(folder)
    above = {parent for picture in ids for parent in PurePosixPath(picture).parents[:-1]}
    outputs = tuple(f"{parent}/" for parent in above if (folder / parent / MARK_FILE).exists())
    return [picture for picture in ids if not picture.startswith(outputs)]


def _gather(tables: Iterable[Table], ids: dict[str, str]) -> dict[str, dict[str, str]]:
    """Each detail by picture. One row is enough to give it, and no other may contradict it."""
    details: dict[str, dict[str, str]] = {column: {} for column in _DETAILS}
    for table in tables:
        for line, row in table.rows.items():
            for column in filter(row.get, _DETAILS if row["picture"] else ()):
                value = re.sub(r"\s+", " ", row[column])
                if column == "split" and not (value := _SPLITS.get(plain_words(value), "")):
                    raise table.invalid(
                        line, f"has the split {row[column]!r}. Write train or test."
                    )
                earlier = details[column].setdefault(ids[row["picture"]], value)
                if plain_words(earlier) != plain_words(value):
                    raise table.invalid(
                        line,
                        f"gives {row['picture']} the {column} {value!r}, and an earlier row "
                        f"{earlier!r}. A picture has one {column}: correct one of them.",
                    )
    return details


def _split_by_folder(pictures: Sequence[str]) -> dict[str, str]:
    splits = {
        picture: split
        for picture in pictures
        for split, folders in PICTURE_FOLDERS.items()
        if set(folders).intersection(picture.split("/")[:-1])
    }
    return splits if set(splits.values()) == set(PICTURE_FOLDERS) else {}


def _split(
    concepts: dict[str, str],
    splits: dict[str, str],
    before: Catalogue,
    settings: PreprocessingSettings,
    table: str,
) -> dict[str, str]:
    if not splits:
        held_out = {before.concepts.get(p) for p, split in before.splits.items() if split == "test"}
        held_out = held_out or set(_hold_out(set(concepts.values()), settings, table))
        splits = {p: "test" if concept in held_out else "train" for p, concept in concepts.items()}
    if missing := [picture for picture in concepts if picture not in splits]:
        raise EEGSightError(
            f"{table} gives no split for {listing(missing, 3)}. Give one to every picture, or to "
            "none."
        )
    if moved := [p for p, split in splits.items() if before.splits.get(p, split) != split]:
        raise EEGSightError(
            f"{table} moves {listing(moved, 3)} to another split than --out has. "
            "Choose a new --out."
        )
    if len(set(splits.values())) < 2:
        raise EEGSightError(
            f"{table} has only {listing(set(splits.values()))} pictures. Both train and test are "
            "needed; without a split column, concepts are held out for you."
        )
    return splits


def _hold_out(concepts: set[str], settings: PreprocessingSettings, table: str) -> list[str]:
    if len(concepts) < MIN_CONCEPTS:
        raise EEGSightError(
            f"{table} has {len(concepts)} concepts ({listing(sorted(concepts))}), and holding some "
            f"out needs {MIN_CONCEPTS}. Add a column headed concept, or one headed split."
        )
    count = min(max(2, round(settings.test_share * len(concepts))), len(concepts) - 1)
    ordered = sorted(concepts, key=plain_words)
    drawn = np.random.default_rng(settings.seed).permutation(len(ordered))[:count]
    return [ordered[n] for n in drawn]
