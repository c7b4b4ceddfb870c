"""Scores at every α, from stored inner products."""

from collections.abc import Iterator

import numpy as np

from eegsight.models.metrics import ALPHAS, pcc, ranks, unit_rows
from eegsight.study.reader import Result, Study


def development_curves(study: Study, method: str, space: str) -> np.ndarray:
    """Mean development PCC, (participants, alphas). Their mean chose the frozen α."""
    entry = study.manifest.methods[method]
    name = f"development/{space}/{entry.arms[entry.main_arm].streams[space][1]}"
    return np.array([result.arrays[name] for result in study.results(method)])


def pcc_by_alpha(result: Result, space: str) -> np.ndarray:
    """Test PCC of the method's main arm, (alphas, pictures)."""
    return pcc(result.products(space), result.weights(result.method.main_arm, space, ALPHAS))


def ranks_by_alpha(result: Result) -> np.ndarray:
    """Rank of the picture that was seen, (alphas, pictures)."""
    targets = result.targets("clip")
    gallery = unit_rows(targets.test, targets.mean)
    return np.array([ranks(scores) for scores in scores_by_alpha(result, gallery)])


def scores_by_alpha(
    result: Result, gallery: np.ndarray, row: int | None = None
) -> Iterator[np.ndarray]:
    """For each α, scores against unit-length `gallery` rows, in the order that cosine gives them.

    A query's length does not change its order, so the scores are linear in α.
    """
    mean = result.targets("clip").mean
    streams = (result.stream("clip", name, row) for name in result.method.streams("clip"))
    scores = np.stack([(s if mean is None else s - mean) @ gallery.T for s in streams])
    for weights in result.weights(result.method.main_arm, "clip", ALPHAS).astype(np.float32):
        yield np.tensordot(weights, scores, 1)
