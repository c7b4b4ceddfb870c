"""Decoding moment by moment, its generalisation over time, and cluster permutation tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, stats

from eegsight.analysis.controls import N_PERMUTATIONS
from eegsight.analysis.statistics import MIN_PARTICIPANTS_TO_TEST
from eegsight.study.reader import Result

LEVEL = 0.05


@dataclass(frozen=True)
class Timecourse:
    """Pairwise accuracy (bins fitted, bins tested), whose chance is a half, and cluster p-values.

    The tests are `over` participants or, with fewer than six, pictures.
    """

    seconds: np.ndarray
    accuracy: np.ndarray
    p_matrix: np.ndarray
    p_diagonal: np.ndarray
    over: str
    n_participants: int


def timecourse(results: Sequence[Result]) -> Timecourse | None:
    """Of the participants whose epochs have the first one's times."""
    having = [result for result in results if "time/ranks" in result.trust]
    if not having:
        return None
    seconds, n_way = having[0].trust["time/seconds"], len(having[0].study.test)
    same = [own for own in having if np.array_equal(own.trust["time/seconds"], seconds)]
    accuracy = np.array(
        [(n_way - own.trust["time/ranks"].astype("f4")) / (n_way - 1) for own in same]
    )
    by_participant = len(same) >= MIN_PARTICIPANTS_TO_TEST
    gains = (accuracy.mean(-1) if by_participant else np.moveaxis(accuracy.mean(0), -1, 0)) - 0.5
    return Timecourse(
        seconds,
        gains.mean(axis=0) + 0.5,
        cluster_p(gains),
        cluster_p(gains.diagonal(axis1=1, axis2=2)),
        "participants" if by_participant else "pictures",
        len(same),
    )


def cluster_p(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """One-sided sign-flip test of (observations, …) against zero, by clusters' summed t.

    Each point gets its cluster's p, or 1 outside any cluster.
    """
    count, flat = len(values), values.reshape(len(values), -1).astype(np.float64)
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (N_PERMUTATIONS + 1, count))
    signs[0] = 1
    means = signs @ flat / count
    variances = (np.square(flat).mean(axis=0) - np.square(means)).clip(1e-24)
    t_values = (means / np.sqrt(variances / (count - 1))).reshape(-1, *values.shape[1:])
    threshold = stats.t.ppf(1 - LEVEL, count - 1)

    def clusters(t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels = ndimage.label(t > threshold)[0]
        masses = np.bincount(labels.ravel(), t.ravel())
        masses[0] = 0
        return labels, masses

    largest = np.array([clusters(t)[1].max() for t in t_values])
    labels, masses = clusters(t_values[0])
    return (largest >= masses[:, None] - 1e-9).mean(axis=1)[labels]
