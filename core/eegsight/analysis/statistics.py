"""Intervals and paired tests. Every input is (participants, pictures)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

MIN_PARTICIPANTS_TO_TEST = 6  # With fewer, Wilcoxon's test cannot reach p < 0.05.
N_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95 % interval, which is `over` participants or pictures."""

    mean: float
    sd: float | None
    low: float
    high: float
    over: str
    p: float | None = None


def estimate(values: np.ndarray) -> Estimate:
    """Student's interval over participants; for one participant, a bootstrap over pictures."""
    if len(values) == 1:
        return _bootstrap(values)
    means = values.mean(axis=1)
    sd = float(means.std(ddof=1))
    margin = float(stats.t.ppf(0.975, len(means) - 1)) * sd / len(means) ** 0.5
    mean = float(means.mean())
    return Estimate(mean, sd, mean - margin, mean + margin, "participants")


def compare(candidates: Mapping[str, np.ndarray], reference: np.ndarray) -> dict[str, Estimate]:
    """Each candidate's paired difference from the reference.

    From six participants on, with Wilcoxon's p, Holm-corrected over the candidates. Below that,
    a bootstrap over pictures, which speaks for these participants only.
    """
    differences = {name: np.subtract(v, reference, dtype=float) for name, v in candidates.items()}
    if len(reference) < MIN_PARTICIPANTS_TO_TEST:
        return {name: _bootstrap(values) for name, values in differences.items()}
    corrected = holm(np.array([_wilcoxon(values.mean(axis=1)) for values in differences.values()]))
    return {
        name: replace(estimate(values), p=float(p))
        for (name, values), p in zip(differences.items(), corrected, strict=True)
    }


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)


def _wilcoxon(differences: np.ndarray) -> float:
    differences = differences.round(12)  # So that equal accuracies tie.
    differences = differences[differences != 0]
    if not differences.size:
        return 1.0
    if len(differences) > 16:
        return float(stats.wilcoxon(differences).pvalue)
    # SciPy enumerates the signs too when there are ties, but takes up to a second for it.
    sizes = stats.rankdata(np.abs(differences))
    sums = np.zeros(1)
    for size in sizes:
        sums = np.concatenate([sums - size, sums + size])
    return float(np.mean(np.abs(sums) >= abs(sizes @ np.sign(differences))))


def _bootstrap(values: np.ndarray) -> Estimate:
    per_picture = values.mean(axis=0)
    draws = np.random.default_rng(0).integers(
        len(per_picture), size=(N_RESAMPLES, len(per_picture))
    )
    low, high = np.quantile(per_picture[draws].mean(axis=1), [0.025, 0.975])
    return Estimate(float(per_picture.mean()), None, float(low), float(high), "pictures")
