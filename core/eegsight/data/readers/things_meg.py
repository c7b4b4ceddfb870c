"""THINGS-MEG as its authors release it: one set of FIF epochs per participant."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from eegsight.data.dataset import Participant, participant_name
from eegsight.data.montage import measured_directions
from eegsight.data.pickles import explaining
from eegsight.data.recording import Recording, electrode_rows, padded
from eegsight.errors import EEGSightError

FILE = re.compile(r"preprocessed_P(\d+)-epo(-\d+)?\.fif")
CATCH_EVENT = 999_999


@dataclass(frozen=True)
class FifStore:
    epochs: Any
    files: Sequence[Path]

    @property
    def epoch_shape(self) -> tuple[int, ...]:
        return len(self.epochs.ch_names), len(self.epochs.times)

    def take(self, trials: np.ndarray, rows: Sequence[int], samples: slice) -> np.ndarray:
        read = explaining(self.files[0], lambda: self.epochs.get_data(item=trials, verbose="error"))
        return read[:, rows, samples]


def find_participants(folder: Path, names: Collection[str]) -> dict[str, Path]:
    numbers = {match[1] for match in map(FILE.fullmatch, names) if match}
    return {participant_name(n): folder / f"preprocessed_P{n}-epo.fif" for n in numbers}


def read_participant(name: str, path: Path) -> Participant:
    """Pictures shown many times are for testing, and their concepts are left out of training."""
    import mne

    epochs = explaining(path, lambda: mne.read_epochs(path, preload=False, verbose="error"))
    groups = defaultdict(list)
    for trial, event in enumerate(epochs.events[:, 2].tolist()):
        if event != CATCH_EVENT:
            groups[event].append(trial)
    counts = [len(trials) for trials in groups.values()]
    if len(set(counts)) < 2:
        raise EEGSightError(
            f"{path} shows all its pictures equally often. Expected THINGS-MEG, whose test "
            "pictures are repeated; for other epochs, use eegsight preprocess."
        )
    middle = (min(counts) + max(counts)) / 2
    test = sorted(event for event, trials in groups.items() if len(trials) > middle)
    train = sorted(groups.keys() - test)

    files = None
    notes: tuple[str, ...] = ()
    if epochs.metadata is not None and "image_path" in epochs.metadata:
        paths = epochs.metadata["image_path"].astype(str).tolist()
        files = {event: PurePosixPath(paths[trials[0]]).name for event, trials in groups.items()}
        concepts = {event: file.rpartition("_")[0] or file for event, file in files.items()}
        held_out = {concepts[event] for event in test}
        train = [event for event in train if concepts[event] not in held_out]
    else:
        notes = ("The epochs name no pictures, so test concepts were not removed from training.",)

    store = FifStore(epochs, [path, *sorted(path.parent.glob(f"{path.stem}-*.fif"))])
    kinds = dict(enumerate(epochs.get_channel_types()))
    rows = electrode_rows(epochs.ch_names, path)
    sensors = {
        channel: row for channel, row in rows.items() if kinds[row] in ("mag", "grad", "eeg")
    }

    def recording(events: list[int]) -> Recording:
        return Recording(
            path,
            store,
            padded([groups[event] for event in events]),
            sensors,
            float(epochs.info["sfreq"]),
            round(float(epochs.tmin), 6),
            pictures=tuple(files[event] for event in events) if files else None,
            positions=measured_directions(epochs.info),
        )

    return Participant(name, recording(train), recording(test), notes=notes)
