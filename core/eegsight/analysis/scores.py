"""Scores of a study, each with its protocol, gallery, repetitions and chance level."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eegsight.analysis.retrieval import k_way_accuracy, picture_ranks, picture_similarities
from eegsight.decode.rescaling import depends_on_batch
from eegsight.decode.stored import DECODER_LABELS, decode_entry
from eegsight.image_metrics.catalogue import METRICS, PROTOCOLS
from eegsight.models.metrics import cosine, pcc
from eegsight.study.decodes import DecoderName
from eegsight.study.reader import Result, Study, open_study

SMALLER_GALLERIES = (2, 4, 10, 50, 100)
METRIC_LABELS = {"top1": "Top-1", "top5": "Top-5", "pcc_clip": "CLIP PCC", "pcc_vae": "VAE PCC"}
METRIC_LABELS |= {name: m.label + " ↓" * (not m.higher_is_better) for name, m in METRICS.items()}


@dataclass(frozen=True)
class Measure:
    """One value per test picture, and what a decoder that ignores the EEG would average."""

    values: np.ndarray
    chance: float | None
    from_copies: bool = False


class Scoring(NamedTuple):
    """One kind of pictures under one protocol of the image metrics."""

    decoder: DecoderName
    protocol: str

    @property
    def label(self) -> str:
        return f"{DECODER_LABELS[self.decoder]}, {PROTOCOLS[self.protocol].label} protocol"


def scorings(results: Iterable[Result]) -> list[Scoring]:
    """Those that any arm of these results has."""
    found = {
        Scoring(decoder, protocol)
        for result in results
        for arm in result.method.arms
        for decoder in DECODER_LABELS
        if (entry := decode_entry(result, arm, decoder))
        for protocol in entry.scores
    }
    return [s for d in DECODER_LABELS for p in PROTOCOLS if (s := Scoring(d, p)) in found]


def image_measures(result: Result, arm: str, scoring: Scoring) -> dict[str, Measure]:
    """The image metrics that the study holds for an arm's pictures."""
    entry = decode_entry(result, arm, scoring.decoder)
    if entry is None or (stored := entry.scores.get(scoring.protocol)) is None:
        return {}
    arrays = result.study.arrays(stored.arrays)
    return {
        name: Measure(arrays[name], metric.chance, name in stored.from_copies)
        for name, metric in METRICS.items()
        if name in arrays
    }


def measures(result: Result, arm: str) -> dict[str, Measure]:
    """The headline metrics of an arm at the frozen α, per picture."""
    if not result.method.spaces:
        return {}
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
    Rows of image metrics name their `decoder` and `image_protocol`.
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
            "decoder": None,
            "image_protocol": None,
            "from_copies": False,
            # Imported latents of this kind were rescaled before they were saved.
            "batch_rescaled": depends_on_batch(result) and result.method.protocol == "imported",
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
    for scoring in scorings([result]):
        for metric, measure in image_measures(result, arm, scoring).items():
            yield {
                "metric": metric,
                "value": float(measure.values.mean()),
                "chance": measure.chance,
                "decoder": scoring.decoder,
                "image_protocol": scoring.protocol,
                "from_copies": measure.from_copies,
                "batch_rescaled": depends_on_batch(result),
            }
    if not (everything and found):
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
