"""Sets of pictures whose order is the order of the EEG rows."""

import io
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import TypeVar

from PIL import Image, ImageOps

from eegsight.errors import EEGSightError, listing
from eegsight.files import digest, file_digest

T = TypeVar("T")
SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"}
MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")  # Not EPS: opening it runs Ghostscript.


@dataclass(frozen=True)
class PictureSet:
    """Pictures under `folder`. An id is a relative path: `00002_antelope/antelope_01b.jpg`.

    `named_concepts` holds, by id, the concepts that a table gave in place of the folder's name.
    """

    folder: Path
    ids: tuple[str, ...]
    named_concepts: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def concepts(self) -> list[str]:
        return [self.named_concepts.get(picture) or concept_of(picture) for picture in self.ids]

    @cached_property
    def digests(self) -> list[str]:
        """One digest of the file's content per picture."""
        return [file_digest(self.folder / picture) for picture in self.ids]

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.digests)

    def map(
        self,
        function: Callable[[Image.Image], T],
        rows: Sequence[int] | None = None,
        *,
        at_least: int | None = None,
    ) -> Iterator[T]:
        """Apply `function` to each picture, in order, decoding on several threads."""
        rows = range(len(self)) if rows is None else rows

        def apply(row: int) -> T:
            return function(open_picture(self.folder / self.ids[row], at_least))

        with ThreadPoolExecutor() as pool:
            for start in range(0, len(rows), 64):  # In chunks, so that an error stops the work.
                yield from pool.map(apply, rows[start : start + 64])


def concept_of(picture_id: str) -> str:
    """The picture's folder without its number, or its own name when it has no folder."""
    path = PurePosixPath(picture_id)
    return re.sub(r"^\d+_(?=.)", "", path.parent.name or path.stem).replace("_", " ")


def find_pictures(folder: Path) -> list[str]:
    """Ids of all pictures under `folder`, sorted by folder and then by file."""
    if not folder.is_dir():
        raise EEGSightError(f"The picture folder {folder} is missing. Check the path.")
    ids = ["/".join(parts) for parts in sorted(_walk(str(folder), ()))]
    if not ids:
        raise EEGSightError(f"{folder} holds no pictures. Expected JPEG, PNG or similar files.")
    return ids


def _walk(folder: str, parents: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith((".", "__MACOSX")):
                continue
            # Concept folders may be symbolic links; following deeper ones could loop.
            if entry.is_dir(follow_symlinks=not parents):
                yield from _walk(entry.path, (*parents, entry.name))
            elif entry.name.lower().endswith(tuple(SUFFIXES)):
                yield (*parents, entry.name)


class PictureFinder:
    """Finds the picture that a table or a recording names.

    Letter case, the kind of slash, leading folders and a missing extension do not matter.
    """

    def __init__(self, folder: Path, ids: Iterable[str]) -> None:
        self.folder = folder
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        for picture in ids:
            *folders, name = _parts(picture)
            self._folders.update(folders)
            self._by_name[name].append(picture)
            self._by_name[name.rpartition(".")[0]].append(picture)

    def find(self, names: Iterable[str], named_by: object) -> dict[str, str]:
        """The id for each name; `named_by` is the file to blame."""
        found = {name: self._candidates(name) for name in dict.fromkeys(names)}
        if missing := [name for name, ids in found.items() if not ids]:
            raise EEGSightError(
                f"{named_by} names pictures that are missing from {self.folder}: "
                f"{listing(missing, 3)}. Copy them there, or give their folder with --images."
            )
        for name, ids in found.items():
            if len(ids) > 1:
                raise EEGSightError(
                    f"{named_by} names the picture {name}, and {self.folder} has several: "
                    f"{listing(ids, 3)}. Write its folder too, or narrow --images."
                )
        return {name: ids[0] for name, ids in found.items()}

    def _candidates(self, name: str) -> list[str]:
        *folders, file = _parts(name)
        ids = self._by_name.get(file, [])
        if name in ids:
            return [name]

        def agreement(picture: str) -> tuple[int, bool]:
            own = _parts(picture)[:-1]
            pairs = zip(reversed(folders), reversed(own), strict=False)
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            return shared, bool(folders) and shared == len(own)

        best = max(map(agreement, ids), default=(0, False))
        if folders and not best[0] and folders[-1] in self._folders:
            return []  # `dog/1.jpg` is not `cat/1.jpg`.
        return [picture for picture in ids if agreement(picture) == best]


def _parts(name: str) -> list[str]:
    return unicodedata.normalize("NFKC", name).casefold().replace("\\", "/").split("/")


def pictures_in_folder_order(folder: Path, *, any_order: bool = False) -> PictureSet:
    """Sorted folders, then sorted files. Names that are bare numbers count as row numbers.

    An ambiguous order is refused, unless the caller goes by id and takes `any_order`.
    """
    ids = find_pictures(folder)
    by_number = sorted(ids, key=_numbers_as_values)
    if all(re.fullmatch(r"\d+\.\w+", picture) for picture in ids):
        return PictureSet(folder, tuple(by_number))
    for as_text, as_number in zip(ids, by_number, strict=True):
        if as_text != as_number and not any_order:
            raise EEGSightError(
                f"The order of the pictures in {folder} is ambiguous: {as_text} comes first as "
                f"text, {as_number} by number. Pad the numbers with zeros, or give the order in "
                "image_metadata.npy."
            )
    return PictureSet(folder, tuple(ids))


def _numbers_as_values(picture_id: str) -> list[str]:
    return re.sub(r"\d+", lambda number: number[0].zfill(24), picture_id).split("/")


def open_picture(path: Path, at_least: int | None = None) -> Image.Image:
    """Read a picture as upright RGB, with transparency laid on white.

    `at_least` lets a JPEG decode at a reduced size of at least that many pixels a side.
    """
    try:
        with Image.open(path, formats=_FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            if at_least:
                stored.draft("RGB", (at_least, at_least))
            picture = ImageOps.exif_transpose(stored)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise EEGSightError(
            f"The picture {path} is unreadable ({error}). Replace it with an intact copy."
        ) from None
    if picture.mode.startswith("I;16"):  # Converting would clip 16-bit grey to white.
        picture = picture.convert("I").point(lambda value: value / 257)
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def to_webp(picture: Image.Image, side: int, quality: int = 75) -> bytes:
    """Encode with the longer side at most `side` pixels."""
    if max(picture.size) > side:
        picture = ImageOps.contain(picture, (side, side))
    encoded = io.BytesIO()
    picture.save(encoded, "WEBP", quality=quality, method=2)
    return encoded.getvalue()
