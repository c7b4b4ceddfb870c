"""Scores of a study, each with its protocol, gallery, repetitions and chance level."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eegsight.analysis.retrieval import k_way_accuracy, picture_ranks, picture_similarities
from eegsight.models.metrics import cosine, pcc
from eegsight.study.reader import Result, Study, open_study

SMALLER_GALLERIES = (2, 4, 10, 50, 100)
METRIC_LABELS = {"top1": "Top-1", "top5": "Top-5", "pcc_clip": "CLIP PCC", "pcc_vae": "VAE PCC"}


@dataclass(frozen=True)
class Measure:
    """One value per test picture, and what a decoder that ignores the EEG would average."""

    values: np.ndarray
    chance: float | None


def measures(result: Result, arm: str) -> dict[str, Measure]:
    """The headline metrics of an arm at the frozen α, per picture."""
    true_ranks = picture_ranks(result, arm)
    found = {f"top{k}": Measure(true_ranks <= k, min(1, k / len(true_ranks))) for k in (1, 5)}
    for space in pcc_spaces(result):
        values = pcc(result.products(space), result.weights(arm, space))
        found[f"pcc_{space}"] = Measure(values, mean_only_pcc(result, space))
    return found


def pcc_spaces(result: Result) -> list[str]:
    """The spaces whose true latents the method predicts. A learned space has no PCC."""
    return [space for space in result.method.spaces if f"products/{space}" in result.arrays]


def agreement(result: Result, arm: str, alpha: float | None = None) -> np.ndarray:
    """Per picture, the cosine between the predicted and the true CLIP latent."""
    if "clip" in pcc_spaces(result):
        return cosine(result.products("clip"), result.weights(arm, "clip", alpha))
    return picture_similarities(result, result.latents(arm, "clip", alpha)).diagonal()


def mean_only_pcc(result: Result, space: str) -> float | None:
    """The test PCC of always predicting the training mean; None for imported latents."""
    name = f"mean_only/{space}"
    return float(pcc(result.arrays[name], np.ones(1)).mean()) if name in result.arrays else None


def score(study: str | Path | Study, *, everything: bool = False) -> list[dict[str, Any]]:
    """One row per method, arm, participant and metric, ready for `pandas.DataFrame`.

    `top1` and `top5` are fractions; `pcc_clip` and `pcc_vae` are mean correlations, whose `chance`
    is the mean-only level. `everything` adds the median rank, smaller galleries and controls.
    """
    study = open_study(study)
    return [
        {
            "method": method,
            "arm": arm,
            "subject": result.subject,
            "metric": None,
            "value": None,
            "chance": None,
            "protocol": result.method.protocol,
            "gallery": "test pictures",
            "n_way": len(study.test),
            "repetitions": result.entry.repetitions,
            "control": None,
            "origin": study.manifest.origin,
        }
        | row
        for method in study.methods
        for result in study.results(method)
        for arm in result.method.arms
        for row in _rows(result, arm, everything)
    ]


def _rows(result: Result, arm: str, everything: bool) -> Iterator[dict[str, Any]]:
    found = measures(result, arm)
    for metric, measure in found.items():
        yield {"metric": metric, "value": float(measure.values.mean()), "chance": measure.chance}
    if not everything:
        return
    true_ranks = picture_ranks(result, arm)
    n_gallery = len(true_ranks)
    yield {
        "metric": "median_rank",
        "value": float(np.median(true_ranks)),
        "chance": (n_gallery + 1) / 2,
    }
    for k in (k for k in SMALLER_GALLERIES if k < n_gallery):
        value = float(k_way_accuracy(true_ranks, n_gallery, k).mean())
        yield {"metric": "top1", "value": value, "chance": 1 / k, "n_way": k}
    for metric, measure in found.items():
        if metric.startswith("pcc") and measure.chance is not None:
            level = measure.chance
            yield {"metric": metric, "value": level, "chance": level, "control": "mean-only"}
