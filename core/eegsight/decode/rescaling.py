"""Predictions at the spread of real latents, as a picture decoder expects them."""

import numpy as np

from eegsight.models.spread import expected_variance, rescale
from eegsight.study.reader import Result


def rescaled_latents(
    result: Result, arm: str, space: str, alpha: float | None = None
) -> np.ndarray:
    """(pictures, width), by the run's `rescale` setting.

    `model` uses variances from development data, so that no picture depends on another. `batch`
    is Perceptogram's rule, which z-scores over the test set.
    """
    predicted, targets = result.latents(arm, space, alpha), result.targets(space)
    rule = result.method.settings.get("rescale", "none")
    if rule == "none" or targets.mean is None:
        return predicted
    if rule == "batch":
        own = predicted.mean(axis=0), predicted.std(axis=0)
    else:
        signal, noise = result.arrays[f"spread/{space}"]
        weights, repetitions = result.weights(arm, space, alpha), result.entry.repetitions or 1
        own = targets.mean, np.sqrt(expected_variance(signal, noise, weights, repetitions))
    return rescale(predicted, own, (targets.mean, targets.arrays["std"]))
