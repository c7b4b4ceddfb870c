"""The official preprocessed THINGS-EEG2 layout: two pickled dictionaries per participant."""

from pathlib import Path

import numpy as np

from eegsight.data.dataset import Recording
from eegsight.data.pickles import DiskArray, read_numpy
from eegsight.errors import EEGSightError, listing

FILES = {"train": "preprocessed_eeg_training.npy", "test": "preprocessed_eeg_test.npy"}
DATA_KEY = "preprocessed_eeg_data"
SIMULATION_KEY = "eegsight_simulation"
TRIGGER_ROW = "stim"


def holds_participant(folder: Path) -> bool:
    return any((folder / name).exists() for name in FILES.values())


def read_participant(folder: Path) -> tuple[Recording, Recording]:
    return read_recording(folder / FILES["train"]), read_recording(folder / FILES["test"])


def read_recording(path: Path) -> Recording:
    def invalid(problem: str) -> EEGSightError:
        return EEGSightError(
            f"{path} {problem}. Expected a dictionary with {DATA_KEY} (conditions × repetitions × "
            "channels × times), ch_names, and times in seconds."
        )

    content = read_numpy(path)
    if not isinstance(content, dict):
        raise invalid("holds no dictionary")
    if missing := [key for key in (DATA_KEY, "ch_names", "times") if key not in content]:
        raise invalid(f"lacks {listing(missing)}")
    stored = content[DATA_KEY]
    if not isinstance(stored, np.ndarray | DiskArray) or stored.dtype.kind not in "fiu":
        raise invalid("holds no numeric array")
    if len(stored.shape) != 4 or 0 in stored.shape:
        raise invalid(f"holds an array of shape {stored.shape}")
    try:
        names = [name.strip() for name in np.asarray(content["ch_names"][:], str).tolist()]
        times = np.asarray(content["times"][:], float).ravel()
    except (TypeError, ValueError, AttributeError):
        raise invalid("has ch_names or times that are not plain lists") from None

    if len(names) != stored.shape[2]:
        raise invalid(f"names {len(names)} channels but stores {stored.shape[2]}")
    if len({name.casefold() for name in names}) < len(names):
        raise invalid("names a channel twice")
    rows = {name: row for row, name in enumerate(names) if name.casefold() != TRIGGER_ROW}
    if not rows:
        raise invalid("has no electrodes")

    n_times = stored.shape[3]
    if len(times) > n_times and abs(times[-n_times]) < 1e-6:
        times = times[-n_times:]  # The 250 Hz releases cut the baseline from the data alone.
    if len(times) != n_times or n_times < 2:
        raise invalid(f"lists {len(times)} times but stores {n_times} samples")
    step = (times[-1] - times[0]) / (n_times - 1)
    if not (step > 0 and np.allclose(np.diff(times), step, rtol=0.2)):
        raise invalid("has times that do not rise evenly")
    if step > 0.1:
        raise invalid(f"has times {step:g} apart, which cannot be seconds")
    sfreq, tmin = float(f"{1 / step:.6g}"), round(float(times[0]), 6)
    return Recording(path, stored, rows, sfreq, tmin, SIMULATION_KEY in content)
