"""The training and test pictures of an experiment, with their order, licence and categories."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from eegsight.data.pickles import read_numpy
from eegsight.data.pictures import (
    PictureFinder,
    PictureSet,
    find_pictures,
    pictures_in_folder_order,
)
from eegsight.errors import EEGSightError, describe_invalid, listing

SPLIT_FOLDERS = {"train": "training_images", "test": "test_images"}
METADATA_FILE = "image_metadata.npy"
DESCRIPTION_FILE = "pictures.json"
CATALOGUE_FILE = "stimuli.json"
PICTURE_FOLDERS = {"train": ("training_images", "train_images"), "test": ("test_images",)}
Model = TypeVar("Model", bound=BaseModel)

# Folder numbers of the THINGS-EEG2 test concepts, grouped as in NICE (Song et al. 2024).
_THINGS_TEST_CATEGORIES = {
    "animal": "2 12 24 33 34 39 46 53 58 63 65 69 70 72 76 86 87 88 89 97 106 110 111 127 129 133 "
    "136 137 142 144 150 152 161 183 190",
    "food": "5 15 18 22 27 29 32 38 47 48 50 51 54 55 57 60 61 64 71 73 81 82 91 101 109 113 120 "
    "122 123 124 125 131 132 135 140 141 143 147 148 157 158 159 174 184 195 196 199",
    "vehicle": "1 14 17 25 31 59 75 84 85 100 115 154 160 164 165 172 175 188 191 197",
    "tool": "3 10 11 16 20 21 23 35 40 42 43 44 62 77 78 80 83 90 92 93 105 114 116 119 134 139 "
    "145 151 168 170 171 173 185 186 192",
}


class Licence(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = "Not declared"
    redistributable: bool = False
    credit: str = ""


class Description(BaseModel):
    """The optional `pictures.json` beside the picture folders."""

    model_config = ConfigDict(extra="forbid")

    licence: Licence = Licence()
    categories: dict[str, str] = {}

    def categorise(self, concepts: Sequence[str]) -> list[str]:
        known = {
            plain_words(concept): plain_words(category)
            for concept, category in self.categories.items()
        }
        return [known.get(plain_words(concept), "other") for concept in concepts]


def plain_words(name: str) -> str:
    """What the spellings of one concept or category share."""
    return unicodedata.normalize("NFKC", name).casefold().replace("_", " ").strip().strip(" .")


class Catalogue(BaseModel):
    """The `stimuli.json` that `preprocess` writes. Everything goes by picture id.

    `splits` and `concepts` cover every picture of the event tables, and `used` those of each
    split that a study takes, in order. `draw` is the seed and the share that chose the test
    concepts, if no table did.
    """

    model_config = ConfigDict(extra="forbid")

    splits: dict[str, str] = {}
    concepts: dict[str, str] = {}
    captions: dict[str, str] = {}
    used: dict[str, list[str]] = {}
    draw: tuple[int, float] | None = None


@dataclass(frozen=True)
class Stimuli:
    """`captions` goes by picture id, and is empty unless an event table gave some."""

    train: PictureSet | None
    test: PictureSet
    description: Description
    captions: dict[str, str] = field(default_factory=dict)


def read_json(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise EEGSightError(f"{path} is invalid ({describe_invalid(error)}). Correct it.") from None


def split_folder(root: Path, split: str) -> Path:
    """The split's picture folder, under whichever of its usual names it has."""
    folders = [root / name for name in PICTURE_FOLDERS[split]]
    return next((folder for folder in folders if folder.is_dir()), folders[0])


def holds_splits(root: Path) -> bool:
    return all(split_folder(root, split).is_dir() for split in SPLIT_FOLDERS)


def open_stimuli(folder: Path) -> Stimuli:
    """Read a folder that holds `training_images/` and `test_images/`."""
    test, train = _open_split(folder, "test"), _open_split(folder, "train")
    captions = read_catalogue(folder).captions
    captions = {p: captions[p] for p in (*train.ids, *test.ids) if p in captions}
    return Stimuli(train, test, read_description(folder, test), captions)


def find_stimuli(folder: Path, names: dict[str, Sequence[str]], named_by: Path) -> Stimuli:
    """The pictures that recordings name for each split, wherever under `folder` they lie."""
    sets, finders = {}, {}
    for split in SPLIT_FOLDERS:
        root = split_folder(folder, split) if holds_splits(folder) else folder
        if root not in finders:
            finders[root] = PictureFinder(root, find_pictures(root))
        ids = finders[root].find(names[split], named_by)
        sets[split] = PictureSet(root, tuple(ids[name] for name in names[split]))
    return Stimuli(sets["train"], sets["test"], read_description(folder, sets["test"]))


def read_catalogue(folder: Path) -> Catalogue:
    path = folder / CATALOGUE_FILE
    return read_json(path, Catalogue) if path.exists() else Catalogue()


def open_test_stimuli(folder: Path, *, any_order: bool = False) -> Stimuli:
    """Read test pictures alone, from their own folder or from the one above `test_images/`."""
    if folder.resolve().name == SPLIT_FOLDERS["test"]:
        folder = folder.resolve().parent
    if (folder / SPLIT_FOLDERS["test"]).is_dir():
        test = _open_split(folder, "test", any_order)
    else:
        test = pictures_in_folder_order(folder, any_order=any_order)
    return Stimuli(None, test, read_description(folder, test))


def read_description(folder: Path, test: PictureSet) -> Description:
    path = folder / DESCRIPTION_FILE
    if not path.exists():
        return _describe_things(test) or Description()
    return read_json(path, Description)


def _describe_things(test: PictureSet) -> Description | None:
    folders = sorted(picture.split("/")[0] for picture in test.ids)
    if (len(folders), folders[0], folders[-1]) != (200, "00001_aircraft_carrier", "00200_wok"):
        return None
    return Description(
        licence=Licence(name="Research use only", credit="THINGS (Hebart et al. 2019)"),
        categories={
            folders[int(number) - 1].partition("_")[2]: category
            for category, numbers in _THINGS_TEST_CATEGORIES.items()
            for number in numbers.split()
        },
    )


def _open_split(root: Path, split: str, any_order: bool = False) -> PictureSet:
    folder, metadata = split_folder(root, split), root / METADATA_FILE
    catalogue = read_catalogue(root)
    if split in catalogue.used:
        ids = tuple(catalogue.used[split])
        _check_present(ids, set(find_pictures(folder)), folder, root / CATALOGUE_FILE)
        return PictureSet(folder, ids, catalogue.concepts)
    if not metadata.exists():
        return pictures_in_folder_order(folder, any_order=any_order)
    table = read_numpy(metadata)
    concepts, files = (_column(table, f"{split}_img_{k}", metadata) for k in ("concepts", "files"))
    if len(concepts) != len(files):
        raise EEGSightError(
            f"{metadata} lists {len(concepts)} {split} concepts but {len(files)} files. "
            "It needs one of each per EEG row."
        )
    ids = tuple(f"{concept}/{file}" for concept, file in zip(concepts, files, strict=True))
    present = set(find_pictures(folder))
    _check_present(ids, present, folder, metadata)
    if extra := sorted(present.difference(ids)):
        raise EEGSightError(
            f"{folder} holds pictures that {metadata} does not list: {listing(extra, 3)}. "
            "Move them out, or list them."
        )
    return PictureSet(folder, ids)


def _check_present(ids: Sequence[str], present: set[str], folder: Path, listed_by: Path) -> None:
    if missing := [picture for picture in ids if picture not in present]:
        raise EEGSightError(
            f"{listed_by} lists pictures that are missing from {folder}: {listing(missing, 3)}. "
            "Copy them there."
        )


def _column(table: Any, key: str, path: Path) -> list[str]:
    if not isinstance(table, dict) or key not in table:
        raise EEGSightError(f"{path} has no list named {key}. Use the THINGS-EEG2 metadata format.")
    return [str(value) for value in table[key][:]]
