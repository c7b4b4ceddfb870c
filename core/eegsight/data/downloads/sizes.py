"""Counting bytes: limits, free space and progress."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.filesize import decimal as in_units

from eegsight.data.disk import free_bytes
from eegsight.errors import EEGSightError
from eegsight.progress import track

__all__ = ["MAX_FILE_BYTES", "check_space", "follow", "in_units"]

MAX_FILE_BYTES = 64 * 10**9
_STEP = 1 << 20


def check_space(folder: Path, needed: int) -> None:
    if (free := free_bytes(folder)) < needed:
        raise EEGSightError(
            f"The download needs another {in_units(needed)}, and the disk of {folder} has "
            f"{in_units(free)} free. Free some space, or choose fewer --subjects or another --out."
        )


def follow(work: Iterable[int], description: str, total: int | None) -> None:
    """Run `work`, which yields how many bytes each step handled, and show its progress."""

    def steps() -> Iterator[None]:
        pending = 0
        for size in work:
            whole, pending = divmod(pending + size, _STEP)
            yield from [None] * whole

    for _ in track(steps(), description, total // _STEP + 1) if total else steps():
        pass
