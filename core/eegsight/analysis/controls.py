"""What a score would be without the response to the picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eegsight.analysis.retrieval import picture_similarities
from eegsight.models.metrics import ranks, similarity, unit_rows
from eegsight.study.reader import Result

N_PERMUTATIONS = 1000


@dataclass(frozen=True)
class Controls:
    """One metric. `permuted` holds its value under each random pairing of EEG and pictures."""

    value: float
    permuted: np.ndarray
    mean_only: float
    prestimulus: float | None

    @property
    def p(self) -> float:
        """The true pairing counts as one of the permutations, so that the test keeps its level."""
        return float((1 + np.sum(self.permuted >= self.value - 1e-9)) / (1 + len(self.permuted)))


def hits(similarities: np.ndarray, k: int) -> np.ndarray:
    """Whether each column would rank within the top k of its row, with ties against it."""
    if k >= similarities.shape[1]:
        return np.ones(similarities.shape, bool)
    return similarities > np.partition(similarities, -k - 1, axis=1)[:, -k - 1, None]


def permuted_means(scores: np.ndarray, seed: int = 0) -> np.ndarray:
    """The mean of a (queries, pictures) score over each random pairing. No model is run."""
    rows = np.arange(len(scores))
    pairings = np.random.default_rng(seed).permuted(np.tile(rows, (N_PERMUTATIONS, 1)), axis=1)
    return scores[rows, pairings].mean(axis=1, dtype=np.float64)


def controls(result: Result, arm: str) -> dict[str, Controls]:
    """For top-1, top-5 and each PCC, at the frozen α."""
    predicted, targets, found = result.latents(arm), result.targets("clip", arm), {}
    scores = picture_similarities(result, predicted, arm)
    constant = predicted.mean(axis=0) if targets.mean is None else targets.mean
    unmoved = ranks(np.broadcast_to(similarity(constant[None], targets.test, None), scores.shape))
    before = result.trust.get("prestimulus/ranks")
    for k in (1, 5):
        early = None if before is None else float((before <= k).mean())
        found[f"top{k}"] = _controls(hits(scores, k), float((unmoved <= k).mean()), early)
    for space in (s for s in result.method.spaces if f"products/{s}" in result.arrays):
        before = result.trust.get(f"prestimulus/pcc_{space}")
        early = None if before is None else float(before.mean())
        # A shared study holds these in place of true latents that would reproduce its pictures.
        if (kept := result.arrays.get(f"controls/{space}/{arm}")) is not None:
            found[f"pcc_{space}"] = Controls(float(kept[0]), kept[2:], float(kept[1]), early)
            continue
        own, latents = result.targets(space), result.latents(arm, space)
        truth, mean = (
            _standardized(own.test),
            latents.mean(axis=0) if own.mean is None else own.mean,
        )
        found[f"pcc_{space}"] = _controls(
            _standardized(latents) @ truth.T, float((truth @ _standardized(mean)).mean()), early
        )
    return found


def pooled(each: Sequence[Controls]) -> Controls:
    """Participants' mean. They saw the same pictures, and so share each permutation."""
    before = [own.prestimulus for own in each if own.prestimulus is not None]
    return Controls(
        float(np.mean([own.value for own in each])),
        np.mean([own.permuted for own in each], axis=0),
        float(np.mean([own.mean_only for own in each])),
        float(np.mean(before)) if len(before) == len(each) else None,
    )


def _controls(scores: np.ndarray, mean_only: float, prestimulus: float | None) -> Controls:
    value = float(scores.diagonal().mean(dtype=np.float64))
    return Controls(value, permuted_means(scores), mean_only, prestimulus)


def _standardized(latents: np.ndarray) -> np.ndarray:
    return unit_rows(latents, latents.mean(axis=-1, keepdims=True))
