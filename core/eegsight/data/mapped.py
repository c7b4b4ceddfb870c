"""Large float32 arrays as `.npy` files that are written in pieces and mapped when read."""

import math
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from eegsight.cache import Cache
from eegsight.files import replacing

MAX_CACHE_BYTES = 32 << 30


@contextmanager
def growing_array(path: Path, row_shape: tuple[int, ...]) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends rows to a new file."""
    n_rows = 0

    def write_header() -> None:  # NumPy pads it, so its length does not depend on the count.
        header = {"descr": "<f4", "fortran_order": False, "shape": (n_rows, *row_shape)}
        np.lib.format.write_array_header_1_0(file, header)

    def append(rows: np.ndarray) -> None:
        nonlocal n_rows
        np.ascontiguousarray(rows, "<f4").tofile(file)
        n_rows += len(rows)

    with path.open("wb") as file:
        write_header()
        yield append
        file.seek(0)
        write_header()


def remember_mapped(
    key: str, shape: tuple[int, ...], pieces: Iterable[np.ndarray]
) -> np.ndarray | None:
    """The cached array under `key`, made from `pieces` if need be; None if there is no room.

    Changing the array leaves the cache as it is.
    """
    path = Cache("epochs").folder / f"{key}.npy"
    with suppress(FileNotFoundError, ValueError, EOFError):  # Absent, or cut off by a crash.
        os.utime(path)
        return np.asarray(np.load(path, mmap_mode="c"))
    if not _make_room(path.parent, 4 * math.prod(shape)):
        return None
    with replacing(path, durable=False) as partial, growing_array(partial, shape[1:]) as append:
        for piece in pieces:
            append(piece)
    return np.asarray(np.load(path, mmap_mode="c"))


def _make_room(folder: Path, needed: int) -> bool:
    """Delete the entries used longest ago, so that the rest take at most half the free disk."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    for path in folder.glob("*.npy"):
        with suppress(FileNotFoundError):  # Another process is making room too.
            stat = path.stat()
            entries.append((stat.st_mtime_ns, stat.st_size, path))
    used = sum(size for _, size, _ in entries)
    limit = min(MAX_CACHE_BYTES, (used + shutil.disk_usage(folder).free) // 2)
    if needed > limit:
        return False
    for _, size, path in sorted(entries):
        if used + needed <= limit:
            break
        with suppress(OSError):  # Windows keeps a file that is mapped.
            path.unlink()
            used -= size
    return used + needed <= limit
