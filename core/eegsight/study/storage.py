"""The files of a study: arrays that carry their picture ids, and packs of WebP pictures."""

import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from eegsight.cache import to_bytes
from eegsight.errors import EEGSightError
from eegsight.files import digest

MAX_PICTURE_BYTES = 16 << 20


def pack_arrays(arrays: Mapping[str, np.ndarray], picture_ids: Sequence[str]) -> bytes:
    return to_bytes(arrays, {"pictures": digest(list(picture_ids))})


def pack_pictures(pictures: Iterable[bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for row, picture in enumerate(pictures):
            archive.writestr(zipfile.ZipInfo(f"{row:05d}.webp"), picture)
    return packed.getvalue()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, zipfile.BadZipFile, KeyError, ValueError) as error:
        raise EEGSightError(
            f"The study's file {path} is missing or damaged ({error}). Restore it from a copy, "
            "or run the command again with a new --out."
        ) from None


class ArrayFile:
    """Reads one array, or part of one, at a time. Half precision comes back as float32."""

    def __init__(self, path: Path, picture_ids: Sequence[str]) -> None:
        self.path = path
        with reading(path), safe_open(path, "numpy") as file:
            self.names = list(file.keys())
            if (file.metadata() or {}).get("pictures") != digest(list(picture_ids)):
                raise ValueError("its rows belong to other pictures than the study's")

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> np.ndarray:
        return self.read(name)

    def get(self, name: str) -> np.ndarray | None:
        return self.read(name) if name in self else None

    def read(self, name: str, index: Any = None, widen: bool = True) -> np.ndarray:
        with reading(self.path), safe_open(self.path, "numpy") as file:
            array = file.get_tensor(name) if index is None else file.get_slice(name)[index]
        return array.astype(np.float32) if widen and array.dtype == np.float16 else array


class PicturePack:
    """WebP files by row."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __getitem__(self, row: int) -> bytes:
        with reading(self.path):
            member = self._archive.getinfo(f"{row:05d}.webp")
            if member.file_size > MAX_PICTURE_BYTES:
                raise ValueError(f"a picture is over {MAX_PICTURE_BYTES >> 20} MiB")
            return self._archive.read(member)

    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self.path.read_bytes()))
