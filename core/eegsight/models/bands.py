"""Frequency bands."""

from functools import cache

import numpy as np

BANDS = {"delta": (0.5, 4), "theta": (4, 8), "alpha": (8, 13), "beta": (13, 30), "gamma": (30, 45)}


@cache
def band_pass(band: tuple[float, float], sfreq: float, n_times: int) -> np.ndarray:
    """A zero-phase fourth-order Butterworth filter as a matrix: `epochs @ matrix`; `band` in Hz.

    Epochs are mirrored at both ends. The usual point reflection would add a step there, and so
    let fast activity into the slow bands.
    """
    from scipy.signal import butter, sosfiltfilt

    edges, kind = (band, "bandpass") if band[0] else (band[1], "lowpass")
    sections = butter(4, edges, kind, fs=sfreq, output="sos")
    return sosfiltfilt(sections, np.eye(n_times), padtype="even", padlen=n_times - 1).astype("f4")
