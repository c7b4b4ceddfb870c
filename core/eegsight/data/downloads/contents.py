"""Checking that a downloaded file is what was asked for."""

import re
import struct
from pathlib import Path, PurePosixPath

import numpy as np

from eegsight.data.downloads.catalogue import Remote
from eegsight.data.pickles import read_numpy
from eegsight.errors import EEGSightError

OPENING_BYTES = 64
_OPENINGS = {
    ".zip": rb"PK",
    ".npy": rb"\x93NUMPY|\x80",  # np.save, or a plain pickle
    ".fif": rb"\0\0\0\x64",  # The file-id tag
    ".csv": rb"[^<{\n]*,",
    ".txt": rb"\s*[^<{\s]",
}
_FIF_LAST_TAG = struct.pack(">4i", 108, 0, 0, -1)


class RejectedError(Exception):
    """A file that must not be used. The message completes a sentence that begins with its name."""


class DamagedError(RejectedError):
    """A fault that may have arisen on the way, so that a second download can help."""


def begins_like(name: str, opening: bytes) -> bool:
    """Tell a file from an error page that was sent in its place."""
    return re.match(_OPENINGS[PurePosixPath(name).suffix], opening) is not None


def check_content(path: Path, remote: Remote) -> None:
    if path.suffix == ".npy":
        _check_dictionary(path, remote)
    elif path.suffix == ".fif":
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - len(_FIF_LAST_TAG)))
            if file.read() != _FIF_LAST_TAG:
                raise DamagedError("is cut off")


def _check_dictionary(path: Path, remote: Remote) -> None:
    try:
        content = read_numpy(path)
    except EEGSightError as error:
        problem = str(error).replace(str(path), path.name).rstrip(".")
        # An archive's checksums have already ruled out damage on the way.
        kind = RejectedError if remote.is_archive else DamagedError
        raise kind(f"cannot be read ({problem})") from None
    if not isinstance(content, dict) or remote.key not in content:
        raise RejectedError(f"holds other data: {path.name} has no {remote.key}")
    if remote.electrodes is not None:
        names = content.get("ch_names")
        names = names if isinstance(names, list | tuple | np.ndarray) else ()
        found = sum(str(name) != "stim" for name in np.atleast_1d(np.asarray(names, object)))
        if found != remote.electrodes:
            raise RejectedError(f"holds {found} electrodes, not {remote.electrodes}")
