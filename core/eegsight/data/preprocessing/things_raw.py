"""THINGS-EEG2's raw files: per session, one dictionary for training and one for testing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mne
import numpy as np

from eegsight.data.dataset import participant_name
from eegsight.data.pickles import DiskArray, read_numpy
from eegsight.data.preprocessing.sources import SEARCH_DEPTH, Source
from eegsight.data.readers.things_eeg2 import TRIGGER_ROW
from eegsight.data.searching import THINGS_RAW_FILES, walk
from eegsight.errors import EEGSightError

DATA_KEY = "raw_eeg_data"
TARGET_EVENT = 99_999
SEED = 20200220
REPETITIONS = {"train": 2, "test": 20}  # Kept per picture and session.


@dataclass(frozen=True)
class Unread:
    info: Any
    array: np.ndarray | DiskArray


@dataclass(frozen=True)
class ThingsSource(Source):
    """`name` is the session, which both of its files share."""

    @property
    def split(self) -> str:
        assert self.path is not None
        return THINGS_RAW_FILES[self.path.name]

    def load(self, rows: Sequence[int]) -> Any:
        samples = np.empty((len(rows), self.data.array.shape[1]))
        for target, row in zip(samples, rows, strict=True):
            target[:] = self.data.array[row]
        return mne.io.RawArray(samples, mne.pick_info(self.info, rows), verbose="error")

    def signature(self) -> Any:
        assert self.path is not None
        return self.name, self.path.stat().st_size, self.path.stat().st_mtime_ns

    def find_trials(self) -> tuple[np.ndarray, list[str]]:
        """Each trial's sample and picture number, without the target trials."""
        triggers = self.load([self.info["ch_names"].index(TRIGGER_ROW)])
        events = self.reading(lambda: mne.find_events(triggers, TRIGGER_ROW, shortest_event=1))
        events = events[events[:, 2] != TARGET_EVENT]
        return events[:, 0], [str(number) for number in events[:, 2]]


def find_sessions(place: Path) -> list[Source]:
    sources: list[Source] = []
    for folder, names in walk(place if place.is_dir() else place.parent, SEARCH_DEPTH):
        if place.is_file() and (place.name not in THINGS_RAW_FILES or folder != place.parent):
            break
        files = {
            THINGS_RAW_FILES[name]: folder / name for name in names if name in THINGS_RAW_FILES
        }
        if len(files) == 1:
            raise EEGSightError(
                f"{folder} lacks raw_eeg_training.npy or raw_eeg_test.npy. Download it again."
            )
        sources += [_open(files[split]) for split in REPETITIONS if files]
    return sources


def _open(path: Path) -> ThingsSource:
    content = read_numpy(path)
    try:
        array, names = content[DATA_KEY], [str(name) for name in content["ch_names"][:]]
        kinds = ["stim" if name == TRIGGER_ROW else "eeg" for name in names]
        info = mne.create_info(names, float(content["sfreq"]), kinds, verbose="error")
        n_rows, _ = array.shape
        is_valid = n_rows == len(names) and "stim" in kinds and array.dtype.kind in "fiu"
    except (TypeError, KeyError, ValueError, AttributeError, IndexError):
        is_valid = False
    if not is_valid:
        found = ", ".join(content) if isinstance(content, dict) else "no dictionary"
        raise EEGSightError(
            f"{path} holds {found}. Expected {DATA_KEY} (channels × samples), sfreq, and ch_names "
            f"with one name per row, {TRIGGER_ROW} among them. Download it again."
        )
    session = path.resolve().parent if path.parent.name in ("", "..") else path.absolute().parent
    owner = session.parent if session.name.startswith("ses") else session
    return ThingsSource(participant_name(owner.name), session.name, Unread(info, array), path)


def as_published(pictures: Sequence[str], split: str) -> list[int]:
    """The trials of one session that the authors' random draw keeps, in their order."""
    by_picture = defaultdict(list)
    for trial, picture in enumerate(pictures):
        by_picture[picture].append(trial)
    orders = {n: shuffled(range(n)) for n in set(map(len, by_picture.values()))}
    return [
        trials[n]
        for trials in by_picture.values()
        for n in orders[len(trials)][: REPETITIONS[split]]
    ]


def shuffled(items: Sequence[int]) -> list[int]:
    """The order of `sklearn.utils.shuffle` with the authors' seed."""
    return np.random.RandomState(SEED).permutation(items).tolist()
