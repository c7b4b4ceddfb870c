"""Finding each original's reconstruction in a folder."""

import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from eegsight.data.pictures import PictureSet, find_pictures
from eegsight.errors import EEGSightError, listing

# For each file, the rows of the originals that it could reconstruct.
Claims = dict[str, list[int]]


def pair_pictures(folder: Path, originals: PictureSet) -> PictureSet:
    """The pictures in `folder`, in the originals' row order.

    Files go by picture id, or by row number from 0. One rule serves the whole folder: the one
    that fits more of it, and ids where both fit.
    """
    files = find_pictures(folder)
    by_id, by_row = _claims_by_id(files, originals), _claims_by_row(files, len(originals))
    claims = max(by_id, by_row, key=lambda rule: sum(map(bool, rule.values())))
    names = list(originals.ids)
    if claims is by_row:
        names = [f"row {row} ({name})" for row, name in enumerate(names)]

    found: list[list[str]] = [[] for _ in names]
    for file, rows in claims.items():
        if len(rows) > 1:
            raise EEGSightError(
                f"{file} in {folder} is ambiguous: it fits {listing((names[r] for r in rows), 3)}. "
                "Give it its original's whole path."
            )
        if rows:
            found[rows[0]].append(file)
    for name, candidates in zip(names, found, strict=True):
        if len(candidates) > 1:
            raise EEGSightError(
                f"The reconstruction of {name} in {folder} is ambiguous: "
                f"{listing(candidates, 3)} all fit. Keep one."
            )

    problems = []
    if missing := [name for name, candidates in zip(names, found, strict=True) if not candidates]:
        problems.append(f"lacks a reconstruction of {listing(missing, 3)}")
    if extra := [file for file, rows in claims.items() if not rows]:
        problems.append(f"holds pictures that fit no original: {listing(extra, 3)}")
    if problems:
        raise EEGSightError(
            f"{folder} {', and '.join(problems)}. It needs one picture per original, named as "
            f"the original or by its row, from 0.png to {len(originals) - 1}.png."
        )
    return PictureSet(folder, tuple(file for (file,) in found))


def may_go_by_row(folder: Path) -> bool:
    """Whether pairing these reconstructions could rest on the originals' order."""
    return any(_stem(file).isdecimal() for file in find_pictures(folder))


def _claims_by_id(files: list[str], originals: PictureSet) -> Claims:
    """By the closest of: the very same path, the path without suffix, the stem."""
    claims: Claims = {file: [] for file in files}
    for key in (str, _path, _stem):
        rows = defaultdict(list)
        for row, picture in enumerate(originals.ids):
            rows[key(picture)].append(row)
        claims = {file: closer or rows[key(file)] for file, closer in claims.items()}
    return claims


def _claims_by_row(files: list[str], count: int) -> Claims:
    rows = {str(row): [row] for row in range(count)}
    return {file: rows.get(_stem(file), []) for file in files}


def _path(picture: str) -> str:
    """Without suffix or letter case, and with accents spelt one way: macOS decomposes them."""
    return unicodedata.normalize("NFC", str(PurePosixPath(picture).with_suffix(""))).casefold()


def _stem(picture: str) -> str:
    stem = _path(picture).rpartition("/")[2]
    return str(int(stem)) if stem.isdecimal() else stem
