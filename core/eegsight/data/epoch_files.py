"""Reading a file of epochs that a user brings for decoding. Nothing in it can run code."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from eegsight.data.bringing import as_trials
from eegsight.data.pickles import DiskArray, explaining, read_npz, read_numpy
from eegsight.data.readers import atm_meg, prepared, things_eeg2, ubp, zeiss
from eegsight.data.readers.arrays import Format
from eegsight.data.recording import Recording, Trials
from eegsight.errors import EEGSightError, listing

MAX_SAMPLES = 1 << 29  # 2 GiB as float32; THINGS-EEG2's largest test file has half as many.
SUFFIXES = (".fif", ".fif.gz", ".set", ".npy", ".npz", ".pkl", ".pt")
_ARRAY_KEYS = ("data", "epochs", "eeg", "X")


def read_epochs(
    path: str | Path,
    ch_names: Sequence[str] | None = None,
    sfreq: float | None = None,
    tmin: float | None = None,
    unit: str = "V",
) -> Trials:
    """Load FIF or EEGLAB epochs, an array, or one file of a layout.

    A layout's file comes marked as `preprocessed`. A bare array takes its labels from the
    arguments, as in `as_trials`. In an `.npz` file or a saved dictionary, `ch_names`, and `times`
    or `sfreq` and `tmin`, can stand beside `data`, and then count instead.
    """
    path = Path(path)
    name = path.name.lower()
    if not name.endswith(SUFFIXES):
        raise EEGSightError(
            f"{path} has an unknown file type. Save epochs as: {listing(SUFFIXES)}."
        )
    if name.endswith((".fif", ".fif.gz", ".set")):
        epochs = explaining(path, lambda: _read_mne(path))
        _check_size(path, (len(epochs), len(epochs.ch_names), len(epochs.times)))
        return explaining(path, lambda: as_trials(epochs))
    if name.endswith(".pt"):
        return _whole(ubp.read_recording(path))
    if path.name in prepared.FILES.values() and path.with_name(prepared.RECORD_FILE).exists():
        return _whole(prepared.read_recording(path))
    content = read_npz(path) if name.endswith(".npz") else read_numpy(path)
    if not isinstance(content, dict):
        if zeiss.DATA_FILE.fullmatch(path.name) and len(getattr(content, "shape", ())) == 5:
            return _whole(zeiss.read_recording(path))
        content = {"data": content}
    elif not name.endswith(".npz"):
        for reader in (things_eeg2, atm_meg):
            if reader.DATA_KEY in content:
                return _whole(reader.read_recording(path))
    given = {"ch_names": ch_names, "sfreq": sfreq, "tmin": tmin, "unit": unit}
    return _from_arrays(path, given | content)


def _read_mne(path: Path) -> Any:
    import mne

    if path.suffix.lower() == ".set":
        return mne.read_epochs_eeglab(path, verbose="error")
    try:
        return mne.read_epochs(path, preload=False, verbose="error")
    except ValueError:
        if (kind := mne.what(path)) == "unknown":
            raise
        raise EEGSightError(f"{path} holds {kind} data. Expected epochs: save those.") from None


def _from_arrays(path: Path, content: dict[str, Any]) -> Trials:
    arrays = {k: a for k, a in content.items() if isinstance(a, np.ndarray | DiskArray)}
    keys = [key for key in _ARRAY_KEYS if key in arrays]
    keys = keys or [key for key, array in arrays.items() if len(array.shape) > 1]
    if len(keys) != 1:
        raise EEGSightError(
            f"{path} holds the arrays {listing(arrays)}. Expected one of epochs, named data."
        )
    array = arrays[keys[0]]
    _check_size(path, array.shape)
    try:
        names, sfreq, tmin = content["ch_names"], content["sfreq"], content["tmin"]
        names = None if names is None else [str(name) for name in np.asarray(names, str)]
        if "times" in content:
            layout = Format(path, keys[0], ("trials", "channels", "times"))
            sfreq, tmin = layout.timing(np.asarray(content["times"], float), array.shape[-1])
        sfreq, tmin = (None if x is None else float(np.squeeze(x)) for x in (sfreq, tmin))
    except (TypeError, ValueError, IndexError):
        raise EEGSightError(
            f"{path} has labels that are not plain. Save ch_names as text, and times, sfreq and "
            "tmin as numbers."
        ) from None
    return as_trials(array[...], names, sfreq, tmin, str(content["unit"]), path)


def _whole(recording: Recording) -> Trials:
    _check_size(recording.path, (recording.trials.size, *recording.store.epoch_shape))
    return recording.read(recording.channels)


def _check_size(path: Path, shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_SAMPLES:
        raise EEGSightError(
            f"{path} holds {math.prod(shape):,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Save the epochs to decode by themselves."
        )
