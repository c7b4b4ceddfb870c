"""UBP's `train.pt` and `test.pt`, for THINGS-EEG2 and for THINGS-MEG."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from eegsight.data.dataset import Participant
from eegsight.data.pickles import read_torch
from eegsight.data.readers.arrays import Format, folder_with
from eegsight.data.recording import Recording
from eegsight.errors import EEGSightError

FILES = ("train.pt", "test.pt")
MEG_TIMES = np.arange(201) / 200


def find_participants(folder: Path, names: Collection[str]) -> dict[str, Path]:
    found = folder_with(FILES, folder, names)
    # Feature and checkpoint folders hold files of these names too.
    return {name: path for name, path in found.items() if _has_epochs(name, names)}


def _has_epochs(participant: str, names: Collection[str]) -> bool:
    return participant.startswith("sub-") or all(file in names for file in FILES)


def read_participant(name: str, folder: Path) -> Participant:
    return Participant(name, read_recording(folder / FILES[0]), read_recording(folder / FILES[1]))


def read_recording(path: Path) -> Recording:
    content = read_torch(path)
    layout = Format(path, "eeg", ("pictures", "repetitions", "channels", "times"))
    n_pictures, _, n_channels, n_times = layout.array(content).shape
    if "times" not in content and n_times == len(MEG_TIMES):  # The MEG files have no labels.
        names = [f"MEG{number:03d}" for number in range(1, n_channels + 1)]
        content = {"ch_names": names, "times": MEG_TIMES} | content
    recording = layout.recording(content)
    if "img" not in content:
        return recording
    try:
        named = np.asarray(content["img"][:], str).reshape(n_pictures, -1)
    except (TypeError, ValueError, IndexError, KeyError):
        raise layout.invalid(f"has an img that does not name its {n_pictures} pictures") from None
    pictures = tuple(named[:, 0].tolist())
    if (named != named[:, :1]).any() or len(set(pictures)) < n_pictures:
        raise EEGSightError(
            f"{path} has an img that does not give each row one picture of its own. "
            "Group the repetitions of each picture in one row."
        )
    return replace(recording, pictures=pictures)
