"""The map from EEG to the VAE latent, at THINGS-EEG2's size."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import sklearn.linear_model

from benchmarks.timing import Row, check_equal, peak_memory, row, timed
from eegsight.models.ridge import Ridge

N_TRAIN, N_TEST, N_FEATURES, N_OUTPUTS = 16_540, 200, 17 * 80, 4 * 96 * 96


def reference(penalty: float) -> sklearn.linear_model.Ridge:
    """As Perceptogram calls it."""
    return sklearn.linear_model.Ridge(alpha=penalty, max_iter=50_000, fit_intercept=True)


def vae_map() -> list[Row]:
    rng = np.random.default_rng(0)
    eeg: np.ndarray = rng.standard_normal((N_TRAIN + N_TEST, N_FEATURES), np.float32)
    eeg[:, 1:] += 0.8 * eeg[:, :-1]  # Neighbouring samples correlate, as in EEG.
    inputs, queries = eeg[:N_TRAIN], eeg[N_TRAIN:]
    targets: np.ndarray = rng.standard_normal((N_TRAIN, N_OUTPUTS), np.float32)
    targets += 3 * inputs[:, :1] + 1

    def with_weights() -> np.ndarray:
        weight, bias = Ridge(inputs, penalty=0).weights(targets)
        return queries @ weight + bias

    ways: dict[str, Callable[[], np.ndarray]] = {
        "ridge": lambda: Ridge(inputs, penalty=0).predict(queries, targets),
        "ridge-weights": with_weights,
    }
    ours = {}
    for name, way in ways.items():
        with peak_memory() as peak:
            ours[name] = *timed(way, 3), peak()
    peers = {
        "float32_seconds": timed(lambda: reference(0).fit(inputs, targets).predict(queries))[0]
    }
    if find_spec("himalaya"):
        from himalaya.ridge import Ridge as Himalaya

        model = Himalaya(1e-9, fit_intercept=True, solver_params={"n_targets_batch": 4096})
        peers["himalaya_seconds"] = timed(lambda: model.fit(inputs, targets).predict(queries))[0]

    inputs, queries, targets = (a.astype(np.float64) for a in (inputs, queries, targets))
    with peak_memory() as their_peak:
        baseline, theirs = timed(lambda: reference(0).fit(inputs, targets).predict(queries))
    return [
        row(
            name,
            seconds,
            "scikit-learn in float64",
            baseline,
            **peers,
            peak_gb=peak_gb,
            baseline_peak_gb=their_peak(),
            relative_error=check_equal(predicted, theirs),
        )
        for name, (seconds, predicted, peak_gb) in ours.items()
    ]
