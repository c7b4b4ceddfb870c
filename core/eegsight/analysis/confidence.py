"""How a result depends on the trials: fewer of them, other draws of them, and a shortlist."""

import math
from dataclasses import dataclass

import numpy as np

from eegsight.analysis.retrieval import picture_ranks, picture_similarities
from eegsight.models.metrics import FROZEN_ALPHAS
from eegsight.models.spread import coarse
from eegsight.study.reader import Result


def at_frozen_alpha(result: Result, name: str) -> np.ndarray | None:
    """A stored array whose first axis has every candidate α, or one entry if nothing is fused."""
    if (array := result.trust.get(name)) is None:
        return None
    fusion = result.method.fusion.get("clip")
    return array[int(np.abs(FROZEN_ALPHAS - fusion.alpha).argmin()) if fusion else 0]


def ranks_by_repetitions(result: Result) -> dict[int, np.ndarray]:
    """Per number of averaged repetitions, the ranks (disjoint groups of trials, pictures)."""
    found = {}
    if (drawn := at_frozen_alpha(result, "repetitions/ranks")) is not None:
        levels = result.trust["repetitions/levels"].tolist()
        found = {r: own[own.all(axis=1)].astype(int) for r, own in zip(levels, drawn, strict=True)}
    everything = picture_ranks(result, result.method.main_arm)[None]
    return found | {result.entry.repetitions: everything} if result.entry.repetitions else found


def stability_map(result: Result, row: int) -> np.ndarray | None:
    """Per region of the picture, d² / (d² + v), from 0 to 1.

    d is the predicted VAE latent's departure from the mean picture's, and v its variance over
    resampled trials. Near 1, what the reconstruction shows there would recur with other trials.
    """
    if "resampled/vae" not in result.trust:
        return None
    arm, targets = result.method.main_arm, result.targets("vae")
    streams = result.method.streams("vae")
    shares = result.weights(arm, "vae")[
        [*map(streams.index, result.method.arms[arm].streams["vae"])]
    ]
    variance = np.einsum("a,abhw,b->hw", shares, result.trust["resampled/vae"][:, :, row], shares)
    departure = (result.latents(arm, "vae", row=row) - targets.mean).reshape(targets.shape)
    signal = coarse(np.square(departure).sum(axis=0))
    return signal / (signal + variance.clip(np.finfo("f4").tiny))


def conformal_margin(margins: np.ndarray, rate: float) -> float:
    """From calibration margins (rounds, concepts); infinite if the concepts are too few.

    A concept's pictures resemble each other, so the finite-sample correction counts concepts.
    """
    n_rounds, n_concepts = margins.shape
    needed = math.ceil(rate * n_rounds * (n_concepts + 1) - 1e-9)
    return float(np.sort(margins, axis=None)[needed - 1]) if needed <= margins.size else math.inf


@dataclass(frozen=True)
class Shortlists:
    """`members` (queries, pictures) marks each shortlist. `caveat` is why no rate is promised."""

    cosines: np.ndarray
    members: np.ndarray
    caveat: str | None

    @property
    def coverage(self) -> float:
        return float(self.members.diagonal().mean())

    def of(self, row: int) -> np.ndarray:
        """The pictures on this query's shortlist, best first."""
        return np.argsort(-self.cosines[row], kind="stable")[: self.members[row].sum()]


def shortlist_levels(result: Result) -> list[int]:
    """The numbers of repetitions that a shortlist exists for."""
    if "shortlist/levels" not in result.trust:
        return []
    return sorted({*result.trust["shortlist/levels"].tolist(), result.entry.repetitions or 1})


def shortlists(result: Result, rate: float = 0.9, repetitions: int | None = None) -> Shortlists:
    """The pictures within the calibrated margin of the best, for one of `shortlist_levels`."""
    margins, cosines = (at_frozen_alpha(result, f"shortlist/{a}") for a in ("margins", "cosines"))
    assert margins is not None and cosines is not None
    levels, caveat = result.trust["shortlist/levels"].tolist(), None
    if (repetitions := repetitions or levels[-1]) in levels:
        margin, scores = margins[levels.index(repetitions)], cosines[levels.index(repetitions)]
    else:
        margin, scores = (
            margins[-1],
            picture_similarities(result, result.latents(result.method.main_arm)),
        )
        caveat = f"it was calibrated with {levels[-1]} repetitions, all that training pictures have"
    test, train = result.study.test, result.study.train
    if len(set(test.concepts).difference(train.concepts if train else ())) < len(test):
        caveat = "it was calibrated with one picture per new concept, and the test set differs"
    gaps = scores.max(axis=1, keepdims=True) - scores
    return Shortlists(scores, gaps <= conformal_margin(margin, rate), caveat)
