"""Methods, or the cells of a sweep, side by side on the study's one split."""

from collections.abc import Mapping

import numpy as np

from eegsight.analysis.ablation import MetricByArm, by_metric
from eegsight.analysis.retrieval import picture_ranks
from eegsight.analysis.scores import Measure
from eegsight.study.reader import Study

Ranks = dict[str, np.ndarray]  # Per participant, the true picture's rank for each test picture.


def method_ranks(study: Study, method: str) -> Ranks:
    return {r.subject: picture_ranks(r, r.method.main_arm) for r in study.results(method)}


def by_protocol(study: Study) -> dict[str, list[str]]:
    """The methods that rank pictures, which imported reconstructions do not."""
    found: dict[str, list[str]] = {}
    for name, method in study.manifest.methods.items():
        if method.spaces:
            found.setdefault(method.protocol, []).append(name)
    return found


def accuracies(ranks: Mapping[str, Ranks], n_way: int, reference: str) -> dict[str, MetricByArm]:
    """Top-1 and top-5 of each contender, and its paired difference from the reference."""
    measured = {
        label: {
            subject: {f"top{k}": Measure(own <= k, min(1, k / n_way)) for k in (1, 5)}
            for subject, own in subjects.items()
        }
        for label, subjects in ranks.items()
    }
    return by_metric(measured, reference)
