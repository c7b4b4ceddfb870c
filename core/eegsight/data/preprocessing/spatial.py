"""The steps across channels, fitted on training trials: repair, reference, rejection, whitening."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eegsight.data.montage import MIN_POSITIONS, measured_directions
from eegsight.data.preprocessing.settings import PreprocessingSettings
from eegsight.data.recording import find_rows, sensor_directions
from eegsight.errors import EEGSightError

MIN_FOR_AVERAGE = 16  # Electrodes. The average of fewer holds too much of the response itself.
FLAT_SHARE, NOISY_FACTOR = 1e-3, 5.0  # Of the median channel's amplitude.
HEAD_RADIUS = 0.095
_TRIALS_PER_CHUNK = 512


@dataclass(frozen=True)
class Cleaning:
    """`repair` and `whitener` are (channels, channels), and apply in that order.

    A trial is too large if, after `repair`, a channel's peak-to-peak amplitude passes its limit.
    """

    bads: list[str]
    repair: np.ndarray
    limits: np.ndarray
    whitener: np.ndarray

    def excess(self, epochs: np.ndarray) -> np.ndarray:
        """Each trial's largest amplitude as a multiple of its limit."""
        return (_amplitudes(epochs, self.repair) / self.limits).max(axis=1)


def fit_cleaning(
    epochs: np.ndarray,
    pictures: np.ndarray,
    info: Any,
    marked: Collection[str],
    settings: PreprocessingSettings,
    name: str,
) -> Cleaning:
    """Fit on training `epochs` (trials, channels, times), given each one's picture.

    `info` is their `mne.Info`, and `marked` names the channels known to be bad.
    """
    channels = info["ch_names"]
    is_bad = np.isin(channels, list(marked))
    if settings.bads == "auto":
        is_bad |= _find_bads(epochs)
    if is_bad.all() or not epochs.any():
        raise EEGSightError(f"Every channel of {name} is flat or marked bad. Check the recording.")
    repair = _referencing(info, settings, name) @ _interpolation(info, is_bad)
    amplitudes = _amplitudes(epochs, repair)
    limits = _limits(amplitudes, settings, info)
    kept = np.flatnonzero((amplitudes <= limits).all(axis=1))
    if len(kept) < 2:
        raise EEGSightError(
            f"In {name}, {len(kept)} of {len(epochs)} training trials stay under {settings.reject} "
            f"µV; the median trial spans {np.median(amplitudes.max(axis=1)) * 1e6:.3g} µV. "
            "Raise --reject, or check that the data is in the unit it declares."
        )
    whitener = np.eye(len(channels))
    if settings.whiten:
        whitener = _inverse_root(_noise(epochs, kept, pictures[kept], repair, settings.published))
    return Cleaning([str(c) for c in np.array(channels)[is_bad]], repair, limits, whitener)


def _is_meg(info: Any) -> bool:
    return info.get_channel_types()[0] in ("mag", "grad")


def _amplitudes(epochs: np.ndarray, repair: np.ndarray) -> np.ndarray:
    chunks = np.array_split(epochs, len(epochs) // _TRIALS_PER_CHUNK + 1)
    return np.concatenate([np.ptp(repair.astype(np.float32) @ chunk, axis=2) for chunk in chunks])


def _find_bads(epochs: np.ndarray) -> np.ndarray:
    """Channels that are flat or far noisier than the rest, in the median trial."""
    sample = epochs[:: len(epochs) // _TRIALS_PER_CHUNK + 1].astype(np.float64)
    amplitudes = np.median(sample.std(axis=2), axis=0)
    # Unconnected inputs may be the majority, and must not set the standard.
    typical = np.median(amplitudes[amplitudes >= 1e-6 * amplitudes.max()])
    noisy = (amplitudes > NOISY_FACTOR * typical) & (len(amplitudes) >= MIN_POSITIONS)
    return noisy | (amplitudes <= FLAT_SHARE * typical)


def _interpolation(info: Any, is_bad: np.ndarray) -> np.ndarray:
    """MNE's interpolation as a matrix. Without positions, the mean of the good channels."""
    import mne

    matrix = np.eye(len(is_bad))
    if not is_bad.any():
        return matrix
    matrix[is_bad] = ~is_bad / (~is_bad).sum()
    directions = sensor_directions(info["ch_names"], measured_directions(info))
    located = np.isfinite(directions).all(axis=1)
    if not (located & is_bad).any() or (located & ~is_bad).sum() < MIN_POSITIONS:
        return matrix
    names = [name for name, known in zip(info["ch_names"], located, strict=True) if known]
    if not _is_meg(info):
        places = dict(zip(names, HEAD_RADIUS * directions[located], strict=True))
        sensors, origin = mne.create_info(names, info["sfreq"], "eeg"), (0.0, 0.0, 0.0)
        sensors.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"))
    else:
        sensors, origin = mne.pick_info(info, np.flatnonzero(located)), (0.0, 0.0, 0.04)
    sensors["bads"] = [name for name, bad in zip(names, is_bad[located], strict=True) if bad]
    probe = mne.io.RawArray(np.eye(len(is_bad))[located], sensors, verbose="error")
    matrix[located] = probe.interpolate_bads(origin=origin, verbose="error").get_data()
    return matrix


def _referencing(info: Any, settings: PreprocessingSettings, name: str) -> np.ndarray:
    channels, reference = info["ch_names"], settings.reference
    if reference == "auto":
        many = len(channels) >= MIN_FOR_AVERAGE and not _is_meg(info)
        reference = "average" if many else None
    matrix = np.eye(len(channels))
    if reference is not None:
        names: Sequence[str] = channels if reference == "average" else reference
        rows = find_rows({c: row for row, c in enumerate(channels)}, names, name, "--reference")
        matrix[:, rows] -= 1 / len(rows)
    return matrix


def _limits(amplitudes: np.ndarray, settings: PreprocessingSettings, info: Any) -> np.ndarray:
    if settings.reject is None:
        return np.full(amplitudes.shape[1], np.inf)
    if settings.reject != "auto":
        if _is_meg(info):
            raise EEGSightError("--reject is in µV, and this is MEG. Use auto or none.")
        return np.full(amplitudes.shape[1], settings.reject * 1e-6)
    # Tukey's fence over trials, of the channel that stands out most from its own median.
    typical = np.median(amplitudes, axis=0).astype(np.float64)
    typical[typical <= FLAT_SHARE * typical.max()] = np.inf
    lower, upper = np.percentile((amplitudes / typical).max(axis=1), [25, 75])
    return typical * max(upper + 1.5 * (upper - lower), 2)


def _noise(
    epochs: np.ndarray, kept: np.ndarray, pictures: np.ndarray, repair: np.ndarray, published: bool
) -> np.ndarray:
    """The covariance between channels of the trials' deviations from their picture's mean.

    Where under a quarter of the trials are repeats, deviations from the overall mean stand in.
    """
    from sklearn.covariance import ledoit_wolf_shrinkage

    _, labels = np.unique(pictures, return_inverse=True)
    n_means = labels.max() + 1
    if n_means > 0.75 * len(kept):
        labels, n_means = 0 * labels, 1
    means = np.zeros((n_means, *epochs.shape[1:]), np.float32)
    for label, trial in zip(labels, kept, strict=True):
        means[label] += epochs[trial]
    counts = np.bincount(labels)
    means /= counts[:, None, None].astype(np.float32)

    def deviations(part: np.ndarray) -> np.ndarray:
        repaired = repair @ (epochs[kept[part]] - means[labels[part]])
        return repaired.transpose(0, 2, 1).reshape(-1, len(repair))

    repeats = np.flatnonzero(counts[labels] > 1)
    parts = np.array_split(repeats, len(repeats) // _TRIALS_PER_CHUNK + 1)
    scatter = sum((d.T @ d for d in map(deviations, parts)), np.zeros_like(repair))
    if published:  # For two repetitions, the authors' Ledoit-Wolf estimate does not shrink.
        return scatter / (len(repeats) * epochs.shape[2])
    covariance = scatter / ((len(kept) - n_means) * epochs.shape[2])
    scale = np.sqrt(np.diag(covariance))
    live = scale > 1e-6 * scale.max()
    if live.sum() < 2:
        return covariance
    sample = deviations(repeats[:: len(parts)])[:, live] / scale[live]
    shrinkage = ledoit_wolf_shrinkage(sample, assume_centered=True)
    return (1 - shrinkage) * covariance + shrinkage * np.diag(scale**2)


def _inverse_root(covariance: np.ndarray) -> np.ndarray:
    """Σ^(−1/2). Directions that referencing or interpolation emptied stay empty."""
    values, vectors = np.linalg.eigh(covariance)
    live = values > 1e-9 * values.max()
    if not live.any():
        raise EEGSightError("The repetitions are identical: there is no noise. Use --no-whiten.")
    return vectors[:, live] / np.sqrt(values[live]) @ vectors[:, live].T
