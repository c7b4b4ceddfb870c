"""The training pictures whose CLIP latents lie nearest a prediction."""

import numpy as np

from eegsight.models.metrics import unit_rows
from eegsight.study.reader import Targets


def nearest_training_rows(targets: Targets, latents: np.ndarray, count: int = 1) -> np.ndarray:
    """Rows of the training gallery, (queries, count), best first; no columns if there is none."""
    if targets.train_directions is None:
        return np.empty((len(latents), 0), int)
    return best_columns(unit_rows(latents, targets.mean) @ targets.train_directions.T, count)


def best_columns(similarities: np.ndarray, count: int) -> np.ndarray:
    """Each row's `count` highest columns, best first."""
    count = min(count, similarities.shape[1])
    top = np.argpartition(similarities, -count, axis=1)[:, -count:]
    order = np.argsort(-np.take_along_axis(similarities, top, axis=1), axis=1)
    return np.take_along_axis(top, order, axis=1)
