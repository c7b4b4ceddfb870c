"""Epochs that a user brings in memory, as MNE objects or arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eegsight.data.montage import plain_name
from eegsight.data.recording import Trials
from eegsight.errors import EEGSightError, listing

VOLTS = {"v": 1.0, "mv": 1e-3, "uv": 1e-6, "μv": 1e-6}  # Case folding turns µ into μ.


def as_trials(
    data: Any,
    ch_names: Sequence[str] | None = None,
    sfreq: float | None = None,
    tmin: float | None = None,
    unit: str = "V",
    name: object = "The array",
) -> Trials:
    """`Trials` from `mne.Epochs`, `mne.Evoked`, or an array with its labels.

    An array is (channels, times), (trials, channels, times) or (pictures, repetitions, channels,
    times); `sfreq` is in Hz and `tmin`, the first sample's time from picture onset, in seconds.
    """
    if isinstance(data, Trials):
        return data
    if hasattr(data, "get_data"):
        if not hasattr(data, "tmin"):
            raise EEGSightError("A continuous recording needs events. Give them, or give epochs.")
        ch_names, sfreq, tmin, unit = data.ch_names, data.info["sfreq"], data.tmin, "V"
        data = _samples(data)
    if ch_names is None or sfreq is None or tmin is None:
        raise EEGSightError(
            f"{name} needs its channel names, its rate in Hz and its first sample's time in "
            "seconds. Give ch_names, sfreq and tmin."
        )
    array = labelled_array(data, ch_names, sfreq, (2, 3, 4), name)
    if not abs(tmin) <= 60:
        raise EEGSightError(f"{name} starts at {tmin:g}, which cannot be seconds. Check tmin.")
    array = array.reshape(len(array) if array.ndim > 2 else 1, -1, *array.shape[-2:])
    with np.errstate(over="ignore"):
        samples = (array * volts_per(unit)).astype(np.float32, copy=False)
    return Trials(samples, tuple(plain_name(str(c)) for c in ch_names), float(sfreq), float(tmin))


def _samples(epochs: Any) -> np.ndarray:
    import mne

    with mne.use_log_level("error"):
        return epochs.get_data(np.arange(len(epochs.ch_names)))  # By number, to keep bad ones.


def labelled_array(
    data: Any, ch_names: Sequence[str], sfreq: float, dimensions: Sequence[int], name: object
) -> np.ndarray:
    """`data` as an array, after checking that it fits its labels."""
    array = np.asarray(data)
    if array.dtype.kind not in "fiu" or array.ndim not in dimensions or 0 in array.shape:
        raise EEGSightError(
            f"{name} holds {array.dtype} values of shape {array.shape}. Expected numbers in "
            f"{listing(dimensions)} dimensions, the last two being channels and times."
        )
    if array.shape[-2] != len(ch_names):
        raise EEGSightError(
            f"{name} has shape {array.shape}, and {len(ch_names)} channels are named. "
            "Its last two axes must be channels and times: transpose it, or correct the names."
        )
    if not 10 <= sfreq <= 100_000:
        raise EEGSightError(f"{name} has a rate of {sfreq:g} Hz. Expected 10 to 100,000.")
    return array


def volts_per(unit: str) -> float:
    if unit.casefold() not in VOLTS:
        raise EEGSightError(f"There is no unit {unit!r}. Choose from: V, mV, uV.")
    return VOLTS[unit.casefold()]


def check_finite(data: np.ndarray, channels: Sequence[str], name: object) -> None:
    """`data` is (…, channels, times)."""
    with np.errstate(over="ignore", invalid="ignore"):
        intact = np.isfinite(data.sum(axis=-1)).reshape(-1, len(channels)).all(axis=0)
    if not intact.all():
        raise EEGSightError(
            f"{name} has non-finite samples (NaN or infinity) in "
            f"{listing(np.array(channels)[~intact])}. Repair them, or leave those channels out."
        )
