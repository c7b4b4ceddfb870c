"""The metrics of a result, for each test picture."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eegsight.analysis.retrieval import picture_ranks, picture_similarities
from eegsight.decode.stored import DECODER_LABELS, decode_entry
from eegsight.image_metrics.catalogue import METRICS, PROTOCOLS
from eegsight.models.metrics import cosine, pcc
from eegsight.study.decodes import DecodeEntry, DecoderName
from eegsight.study.reader import Result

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
    return _stored(result, decode_entry(result, arm, scoring.decoder), scoring)


def image_bounds(result: Result, scoring: Scoring) -> dict[str, dict[str, Measure]]:
    """The main arm's `floor`, from mismatched EEG, and the `ceiling`, from the true latents."""
    own = decode_entry(result, result.method.main_arm, scoring.decoder)
    best = result.method.ceilings.get(scoring.decoder)
    best = best if own and best and own.settings == best.settings else None
    return {
        "floor": _stored(result, own, scoring, "floor/"),
        "ceiling": _stored(result, best, scoring),
    }


def _stored(
    result: Result, entry: DecodeEntry | None, scoring: Scoring, prefix: str = ""
) -> dict[str, Measure]:
    if entry is None or (stored := entry.scores.get(scoring.protocol)) is None:
        return {}
    arrays = result.study.arrays(stored.arrays)
    return {
        name: Measure(arrays[prefix + name], metric.chance, name in stored.from_copies)
        for name, metric in METRICS.items()
        if prefix + name in arrays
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
    return picture_similarities(result, result.latents(arm, "clip", alpha), arm).diagonal()


def mean_only_pcc(result: Result, space: str) -> float | None:
    """The test PCC of always predicting the training mean; None for imported latents."""
    name = f"mean_only/{space}"
    return float(pcc(result.arrays[name], np.ones(1)).mean()) if name in result.arrays else None
