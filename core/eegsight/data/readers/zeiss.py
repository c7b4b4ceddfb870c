"""THINGS-EEG2 as the ZEISS package stores it: plain arrays by session, with picture numbers."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from eegsight.data.dataset import Participant, participant_name
from eegsight.data.pickles import DiskArray, explaining, read_numpy
from eegsight.data.readers.arrays import Format
from eegsight.data.recording import Recording, padded
from eegsight.errors import EEGSightError

DATA_FILE = re.compile(r"preprocessed_eeg_(training|test)(_(sub-\w+))?\.npy")


def find_participants(folder: Path, names: Collection[str]) -> dict[str, Path]:
    found = {}
    for match in filter(None, map(DATA_FILE.fullmatch, names)):
        if match[2] or "img_conditions_training.npy" in names:
            training = folder / f"preprocessed_eeg_training{match[2] or ''}.npy"
            found[participant_name(match[3] or folder.resolve().name)] = training
    return found


def read_participant(name: str, training: Path) -> Participant:
    test = training.with_name(training.name.replace("training", "test"))
    return Participant(name, read_recording(training), read_recording(test))


def read_recording(path: Path) -> Recording:
    meta = path.with_name(DATA_FILE.sub(r"meta\2.json", path.name))
    labels = explaining(meta, lambda: dict(json.loads(meta.read_bytes())))
    layout = Format(path, "an array", ("sessions", "pictures", "repetitions", "channels", "times"))
    content = labels | {layout.key: read_numpy(path)}
    recording = layout.recording(content)

    listed = path.with_name(path.name.replace("preprocessed_eeg", "img_conditions"))
    numbers, shape = read_numpy(listed), layout.array(content).shape[:2]
    is_array = isinstance(numbers, np.ndarray | DiskArray)
    if not is_array or numbers.shape != shape or numbers.dtype.kind not in "iuf":
        raise EEGSightError(
            f"{listed} holds no array of {shape[0]} × {shape[1]} picture numbers, one for each "
            f"session and picture of {path.name}. Copy both files again."
        )
    values, pictures = np.unique(numbers[...].ravel(), return_inverse=True)
    if not np.array_equal(values, np.arange(1, len(values) + 1)):
        raise EEGSightError(
            f"{listed} has {len(values)} picture numbers from {values[0]:g} to {values[-1]:g}. "
            "Expected every number from 1 up: process all sessions."
        )
    groups: list[list[int]] = [[] for _ in values]
    for picture, trials in zip(pictures.tolist(), recording.trials.tolist(), strict=True):
        groups[picture] += trials
    return replace(recording, trials=padded(groups))
