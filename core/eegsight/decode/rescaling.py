"""Predictions at the spread of real latents, as a picture decoder expects them."""

from collections.abc import Callable

import numpy as np

from eegsight.models.spread import expected_variance, rescale
from eegsight.study.reader import Result

BATCH_CAVEAT = "rescaled over the test set, so each picture depends on the other test pictures."


def depends_on_batch(result: Result) -> bool:
    return result.method.settings.get("rescale") == "batch"


def rescaler(
    result: Result, arm: str, space: str, alpha: float | None = None, repetitions: int | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """A function on latents (..., width), by the run's `rescale` setting.

    `model` uses variances from development data, so that no picture depends on another. `batch`
    is Perceptogram's rule, which z-scores over the test set. New data gives its `repetitions`, and
    never takes that rule.
    """
    targets, rule = result.targets(space), result.method.settings.get("rescale", "none")
    if rule == "none" or targets.mean is None:
        return lambda latents: latents
    if rule == "batch" and repetitions is None:
        predicted = result.latents(arm, space, alpha)
        own = predicted.mean(axis=0), predicted.std(axis=0)
    else:
        signal, noise = result.arrays[f"spread/{space}"]
        weights = result.weights(arm, space, alpha)
        repetitions = repetitions or result.entry.repetitions or 1
        own = targets.mean, np.sqrt(expected_variance(signal, noise, weights, repetitions))
    real = targets.mean, targets.arrays["std"]
    return lambda latents: rescale(latents, own, real)
