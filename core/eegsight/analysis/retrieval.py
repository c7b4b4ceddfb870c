"""Ranking the test pictures, or their captions, by a prediction."""

from collections.abc import Sequence

import numpy as np

from eegsight.decode.nearest import best_columns
from eegsight.models.metrics import ranks, similarity
from eegsight.study.reader import Result


def picture_similarities(result: Result, latents: np.ndarray, arm: str | None = None) -> np.ndarray:
    """(queries, test pictures). Ridge predictions are compared around the training mean."""
    targets = result.targets("clip", arm)
    return similarity(latents, targets.test, targets.mean)


def picture_ranks(result: Result, arm: str, alpha: float | None = None) -> np.ndarray:
    """The rank of the picture that was seen among all test pictures, from 1, per picture."""
    return ranks(picture_similarities(result, result.latents(arm, "clip", alpha), arm))


def distinct_captions(captions: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """A picture's row for each distinct caption, and each picture's place among those."""
    return np.unique(captions, return_index=True, return_inverse=True)[1:]


def rank_captions(
    predicted: np.ndarray, latents: np.ndarray, captions: Sequence[str]
) -> np.ndarray:
    """The rank of each picture's caption. Pictures with the same caption share one candidate."""
    rows, correct = distinct_captions(captions)
    return ranks(similarity(predicted, latents[rows], None), correct)


def caption_ranks(result: Result, arm: str) -> np.ndarray | None:
    """None for a method without captions."""
    captions, latents = result.method.captions, result.caption_latents
    if captions is None or latents is None:
        return None
    return rank_captions(result.latents(arm), latents, captions.test)


def nearest_captions(result: Result, rows: Sequence[int], count: int) -> list[list[str]]:
    """For the EEG of each of these rows, the nearest distinct test captions, best first."""
    captions, latents = result.method.captions, result.caption_latents
    assert captions is not None and latents is not None
    distinct, _ = distinct_captions(captions.test)
    scores = similarity(result.latents(result.method.main_arm)[list(rows)], latents[distinct], None)
    return [[captions.test[row] for row in distinct[best]] for best in best_columns(scores, count)]


def k_way_accuracy(true_ranks: np.ndarray, n_gallery: int, k: int) -> np.ndarray:
    """Per picture, the exact chance of ranking first against k − 1 randomly drawn distractors."""
    drawn = np.arange(k - 1)
    beaten = n_gallery - true_ranks[..., None]
    return np.prod((beaten - drawn).clip(0) / (n_gallery - 1 - drawn), axis=-1)
