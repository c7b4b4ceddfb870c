"""What a decoder's output covaries with, and how alike participants' representations are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from eegsight.analysis.evoked import Evoked, has_evoked, read_evoked
from eegsight.analysis.geometry import MAX_RSM_PICTURES, directions, evenly
from eegsight.models.metrics import unit_rows
from eegsight.study.reader import Result


def activation_patterns(result: Result, evoked: Evoked) -> np.ndarray:
    """(channels, times): the length of the covariance between EEG and the predicted latent.

    This is Haufe et al.'s (2014) pattern, over the averaged test epochs, with the latent's
    dimensions taken as uncorrelated.
    """
    eeg, latents = evoked.data.reshape(len(evoked.data), -1), result.latents(result.method.main_arm)
    covariance = (eeg - eeg.mean(axis=0)).T @ (latents - latents.mean(axis=0)) / (len(eeg) - 1)
    return np.linalg.norm(covariance, axis=1).reshape(evoked.data.shape[1:])


@dataclass(frozen=True)
class Agreement:
    """Each participant's Spearman correlation with the pictures' RSM, and the noise ceiling."""

    correlations: np.ndarray
    lower: float
    upper: float


def noise_ceiling(matrices: np.ndarray, model: np.ndarray) -> Agreement:
    """For (participants, pairs): correlation with the others' mean ranks, and with everyone's."""
    ranked = rankdata(matrices, axis=1)
    own, total = _standardized(ranked), ranked.sum(axis=0)
    others, everyone, modelled = (
        _standardized(rankdata(m, axis=-1)) for m in (total - ranked, total, model)
    )
    return Agreement(
        own @ modelled, float((own * others).sum(1).mean()), float((own @ everyone).mean())
    )


def rsa(results: Sequence[Result]) -> dict[str, Agreement]:
    """For the decoded latents and, where the study has it, the EEG. Needs two participants."""
    first = results[0]
    rows = evenly(np.arange(len(first.study.test)), MAX_RSM_PICTURES)
    if len(results) < 2 or len(rows) < 3:
        return {}

    def pairs(vectors: np.ndarray) -> np.ndarray:
        flat = vectors[rows].reshape(len(rows), -1)
        unit = unit_rows(flat, flat.mean(axis=0))
        return (unit @ unit.T)[np.triu_indices(len(rows), 1)]

    kinds = {"Decoded latents": [directions(own, own.method.main_arm)[1] for own in results]}
    if all(has_evoked(own) for own in results):
        kinds["EEG"] = [
            read_evoked(own).pick(own.entry.channels, own.entry.window).data for own in results
        ]
    model = pairs(first.study.targets(first.method.spaces["clip"]).test)
    return {kind: noise_ceiling(np.array([*map(pairs, own)]), model) for kind, own in kinds.items()}


def _standardized(values: np.ndarray) -> np.ndarray:
    return unit_rows(values, values.mean(axis=-1, keepdims=True))
