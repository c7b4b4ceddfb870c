"""Resampling as a matrix, so that it costs one product however many epochs there are."""

from functools import lru_cache

import numpy as np

_LOBES = 10  # With the window below, the filter of `scipy.signal.resample_poly`.
_KAISER_BETA = 5.0


@lru_cache(maxsize=16)
def resampling_matrix(
    n_times: int, sfreq: float, tmin: float, new_n_times: int, new_sfreq: float, new_tmin: float
) -> np.ndarray:
    """Weights (times, new times) of a low-passed interpolation. Edge values continue outwards."""
    period = max(1.0, sfreq / new_sfreq)
    reach = int(np.ceil(_LOBES * period))
    centres = (new_tmin - tmin + np.arange(new_n_times) / new_sfreq) * sfreq
    samples = np.round(centres).astype(int) + np.arange(-reach, reach + 1)[:, None]
    distances = ((samples - centres) / period).clip(-_LOBES, _LOBES)
    weights = np.sinc(distances) * np.i0(_KAISER_BETA * np.sqrt(1 - (distances / _LOBES) ** 2))
    matrix = np.zeros((n_times, new_n_times))
    columns = np.arange(new_n_times)
    np.add.at(matrix, (samples.clip(0, n_times - 1), columns), weights / weights.sum(axis=0))
    return matrix


def along_time(epochs: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`epochs @ matrix` as one product; NumPy would make one per epoch."""
    flat = epochs.reshape(-1, epochs.shape[-1]) @ matrix.astype(epochs.dtype, copy=False)
    return flat.reshape(*epochs.shape[:-1], matrix.shape[1])
