"""THINGS-EEG2 as its authors, NICE and ATM store it: two pickled dictionaries per participant."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from eegsight.data.dataset import Participant
from eegsight.data.pickles import read_numpy
from eegsight.data.readers.arrays import Format, folder_with
from eegsight.data.recording import Recording

FILES = {"train": "preprocessed_eeg_training.npy", "test": "preprocessed_eeg_test.npy"}
DATA_KEY = "preprocessed_eeg_data"
SIMULATION_KEY = "eegsight_simulation"
TRIGGER_ROW = "stim"
WHITENED_WITH_TEST = (
    "These files have the format of the official THINGS-EEG2 release, which was noise-normalised "
    "with covariances from both training and test data."
)


def find_participants(folder: Path, names: Collection[str]) -> dict[str, Path]:
    is_zeiss = "img_conditions_training.npy" in names  # Its first version shares these names.
    return {} if is_zeiss else folder_with(FILES.values(), folder, names)


def read_participant(name: str, folder: Path) -> Participant:
    train, test = (read_recording(folder / file) for file in FILES.values())
    with train.path.open("rb") as file:  # NICE and ATM write plain pickles.
        official = file.read(6) == np.lib.format.MAGIC_PREFIX and not train.simulated
    return Participant(name, train, test, notes=(WHITENED_WITH_TEST,) if official else ())


def read_recording(path: Path) -> Recording:
    content = read_numpy(path)
    layout = Format(path, DATA_KEY, ("conditions", "repetitions", "channels", "times"))
    return replace(layout.recording(content), simulated=SIMULATION_KEY in content)
