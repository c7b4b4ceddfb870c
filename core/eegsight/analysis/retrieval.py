"""Ranking the test pictures by a prediction."""

import numpy as np

from eegsight.models.metrics import ranks, similarity
from eegsight.study.reader import Result


def picture_similarities(result: Result, latents: np.ndarray) -> np.ndarray:
    """(queries, test pictures). Ridge predictions are compared around the training mean."""
    targets = result.targets("clip")
    return similarity(latents, targets.test, targets.mean)


def picture_ranks(result: Result, arm: str, alpha: float | None = None) -> np.ndarray:
    """The rank of the picture that was seen among all test pictures, from 1, per picture."""
    return ranks(picture_similarities(result, result.latents(arm, "clip", alpha)))


def k_way_accuracy(true_ranks: np.ndarray, n_gallery: int, k: int) -> np.ndarray:
    """Per picture, the exact chance of ranking first against k − 1 randomly drawn distractors."""
    drawn = np.arange(k - 1)
    beaten = n_gallery - true_ranks[:, None]
    return np.prod((beaten - drawn).clip(0) / (n_gallery - 1 - drawn), axis=1)
