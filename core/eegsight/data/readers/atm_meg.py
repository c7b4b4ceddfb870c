"""THINGS-MEG as ATM stores it: two pickled dictionaries per participant."""

from collections.abc import Collection
from pathlib import Path

from eegsight.data.dataset import Participant
from eegsight.data.pickles import read_numpy
from eegsight.data.readers.arrays import Format, folder_with
from eegsight.data.recording import Recording

FILES = ("preprocessed_meg_training.pkl", "preprocessed_meg_zs_test.pkl")
DATA_KEY = "meg_data"


def find_participants(folder: Path, names: Collection[str]) -> dict[str, Path]:
    return folder_with(FILES, folder, names)


def read_participant(name: str, folder: Path) -> Participant:
    return Participant(name, read_recording(folder / FILES[0]), read_recording(folder / FILES[1]))


def read_recording(path: Path) -> Recording:
    axes = ("concepts", "pictures", "repetitions", "channels", "times")
    return Format(path, DATA_KEY, axes).recording(read_numpy(path))
