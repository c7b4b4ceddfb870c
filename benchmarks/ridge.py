"""The map from EEG to the VAE latent, at THINGS-EEG2's size."""

import numpy as np
import sklearn.linear_model

from benchmarks.timing import Row, peak_memory, row, timed
from eegsight.models.ridge import Ridge

N_TRAIN, N_TEST, N_FEATURES, N_OUTPUTS = 16_540, 200, 17 * 80, 4 * 96 * 96


def vae_map() -> list[Row]:
    rng = np.random.default_rng(0)
    eeg: np.ndarray = rng.standard_normal((N_TRAIN + N_TEST, N_FEATURES), np.float32)
    eeg[:, 1:] += 0.8 * eeg[:, :-1]  # Neighbouring samples correlate, as in EEG.
    inputs, queries = eeg[:N_TRAIN], eeg[N_TRAIN:]
    targets: np.ndarray = rng.standard_normal((N_TRAIN, N_OUTPUTS), np.float32)
    targets += 3 * inputs[:, :1] + 1

    with peak_memory() as our_peak:
        seconds, ours = timed(lambda: Ridge(inputs, penalty=0).predict(queries, targets), 3)

    inputs, queries, targets = (a.astype(np.float64) for a in (inputs, queries, targets))
    reference = sklearn.linear_model.Ridge(alpha=0, max_iter=50_000, fit_intercept=True)
    with peak_memory() as their_peak:
        baseline, theirs = timed(lambda: reference.fit(inputs, targets).predict(queries))
    error = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    if error > 1e-5:
        raise AssertionError(f"The predictions differ by {error:.1e} of the largest value.")
    extra = {"peak_gb": our_peak(), "baseline_peak_gb": their_peak(), "relative_error": error}
    return [row("ridge", seconds, "scikit-learn in float64", baseline, **extra)]
