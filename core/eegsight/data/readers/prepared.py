"""What `preprocess` writes: plain arrays of single trials, and a record of whose they are."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Literal

import safetensors.numpy
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat

from eegsight.data.dataset import Participant, left_out
from eegsight.data.pickles import explaining, read_numpy
from eegsight.data.preprocessing.fitted import Preprocessing
from eegsight.data.readers.arrays import Format, folder_with
from eegsight.data.recording import ArrayStore, Recording, electrode_rows, padded
from eegsight.data.stimuli import read_catalogue, read_json
from eegsight.errors import EEGSightError

FILES = {"train": "epochs_training.npy", "test": "epochs_test.npy"}
RECORD_FILE = "epochs.json"
PREPROCESSING_FILE = "preprocessing.safetensors"


class Report(BaseModel):
    """What became of one recording's trials and channels. `dropped` counts trials by reason."""

    recording: str
    found: int
    kept: int
    dropped: dict[str, int]
    bad_channels: list[str]


class Record(BaseModel):
    """`trials` has, by split and picture, the rows of that split's array.

    With `numbered`, the pictures are rows 1, 2, … of their folder and have no names of their own.
    `key` stands for the input and the settings.
    """

    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    key: str
    channels: list[str]
    sfreq: PositiveFloat
    tmin: float
    simulated: bool
    numbered: bool
    positions: dict[str, tuple[float, float, float]]
    trials: dict[str, dict[str, list[NonNegativeInt]]]
    reports: list[Report]
    notes: list[str]


def find_participants(folder: Path, names: Collection[str]) -> dict[str, Path]:
    return folder_with(FILES.values(), folder, names)


def read_record(folder: Path) -> Record:
    return explaining(folder / RECORD_FILE, lambda: read_json(folder / RECORD_FILE, Record))


def read_participant(name: str, folder: Path) -> Participant:
    record, path = read_record(folder), folder / PREPROCESSING_FILE
    fitted = explaining(path, lambda: Preprocessing.from_arrays(safetensors.numpy.load_file(path)))
    recordings = {split: _recording(folder, split, record) for split in FILES}
    notes = list(record.notes)
    # The folder's list, so that it does not depend on which participants are chosen.
    catalogue = read_catalogue(folder.resolve().parent)
    if catalogue.used and not record.numbered:
        recordings = {s: r.for_pictures(catalogue.used[s]) for s, r in recordings.items()}
        for split in FILES:
            listed = {picture for picture, own in catalogue.splits.items() if own == split}
            notes += left_out(split, listed.difference(catalogue.used[split]))
    return Participant(name, recordings["train"], recordings["test"], fitted, tuple(notes))


def read_recording(path: Path) -> Recording:
    (split,) = (split for split, name in FILES.items() if name == path.name)
    return _recording(path.parent, split, read_record(path.parent))


def _recording(folder: Path, split: str, record: Record) -> Recording:
    path = folder / FILES[split]
    layout = Format(path, "an array", ("trials", "channels", "times"))
    stored = layout.array({layout.key: read_numpy(path)})
    groups = record.trials.get(split, {})
    trials = padded(list(groups.values()))
    if trials.max(initial=-1) + 1 != stored.shape[0] or len(record.channels) != stored.shape[1]:
        raise EEGSightError(
            f"{path} has shape {stored.shape}, which does not fit the trials and channels of "
            f"{RECORD_FILE}. Run preprocess again with --overwrite."
        )
    rows = electrode_rows(record.channels, path)
    recording = Recording(path, ArrayStore(stored, [path]), trials, rows, record.sfreq, record.tmin)
    pictures = None if record.numbered else tuple(groups)
    return replace(
        recording, simulated=record.simulated, pictures=pictures, positions=record.positions
    )
