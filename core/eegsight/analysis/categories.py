"""Test pictures grouped by category (MindAlign, figure 4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eegsight.analysis.geometry import MAX_RSM_PICTURES, directions, evenly
from eegsight.study.reader import Result, Study

PAPER_ORDER = ("animal", "food", "vehicle", "tool")
OTHER = "other"
MAX_CATEGORIES = 12


def category_rows(study: Study) -> dict[str, np.ndarray]:
    """The rows of each category. Beyond the twelve largest, the rest count as `other`."""
    labels = np.array(study.test.categories, object)
    names, counts = np.unique(labels, return_counts=True)
    labels[np.isin(labels, names[np.argsort(-counts, kind="stable")[MAX_CATEGORIES:]])] = OTHER
    ordered = dict.fromkeys([*PAPER_ORDER, *sorted(set(labels) - {OTHER}), OTHER])
    return {name: rows for name in ordered if (rows := np.flatnonzero(labels == name)).size}


@dataclass(frozen=True)
class CategorySimilarity:
    """Cosine similarities of EEG embeddings, averaged over participants.

    `matrix` is among the pictures in `rows`, which come category by category. `blocks` holds the
    mean between and within categories, without any picture's similarity to itself.
    """

    rows: dict[str, np.ndarray]
    matrix: np.ndarray
    blocks: np.ndarray


def category_similarity(results: Sequence[Result]) -> CategorySimilarity:
    groups = category_rows(results[0].study)
    count = len(results[0].study.test)
    shown = {n: evenly(r, -(-MAX_RSM_PICTURES * len(r) // count)) for n, r in groups.items()}
    rows, sizes = np.concatenate(list(shown.values())), np.array(list(map(len, groups.values())))
    matrices, sums = [], []
    for result in results:
        embedded = directions(result, result.method.main_arm)[1]
        matrices.append(embedded[rows] @ embedded[rows].T)
        totals = np.array([embedded[own].sum(axis=0) for own in groups.values()])
        selves = [np.square(embedded[own]).sum() for own in groups.values()]
        sums.append(totals @ totals.T - np.diag(selves))
    pairs = np.outer(sizes, sizes) - np.diag(sizes)
    blocks = np.mean(sums, axis=0) / np.where(pairs, pairs, np.nan)
    return CategorySimilarity(shown, np.mean(matrices, axis=0), blocks)
