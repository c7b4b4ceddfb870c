"""A method's arms side by side, over its participants."""

from dataclasses import dataclass

import numpy as np

from eegsight.analysis.scores import measures
from eegsight.analysis.statistics import Estimate, compare, estimate
from eegsight.study.reader import Study

REFERENCE_ARM = "anchor"


@dataclass(frozen=True)
class MetricByArm:
    """`means` are per participant. `differences` leaves out arms that equal the reference."""

    means: dict[str, np.ndarray]
    estimates: dict[str, Estimate]
    differences: dict[str, Estimate]
    chance: float | None


def ablation(study: Study, method: str) -> dict[str, MetricByArm]:
    """Per headline metric, every arm's estimate and its paired difference from the anchor."""
    arms = study.manifest.methods[method].arms
    found = {arm: [measures(result, arm) for result in study.results(method)] for arm in arms}
    table = {}
    for metric, first in next(iter(found.values()))[0].items():
        values = {arm: np.array([m[metric].values for m in found[arm]], float) for arm in arms}
        table[metric] = MetricByArm(
            means={arm: per_picture.mean(axis=1) for arm, per_picture in values.items()},
            estimates={arm: estimate(per_picture) for arm, per_picture in values.items()},
            differences=_differences(values),
            chance=first.chance,
        )
    return table


def _differences(values: dict[str, np.ndarray]) -> dict[str, Estimate]:
    if REFERENCE_ARM not in values:
        return {}
    # Arms that share this metric's latent are one hypothesis, and count once in the correction.
    first_alike = {
        arm: next(other for other in (REFERENCE_ARM, *values) if np.array_equal(v, values[other]))
        for arm, v in values.items()
    }
    distinct = {arm: values[arm] for arm in first_alike.values() if arm != REFERENCE_ARM}
    compared = compare(distinct, values[REFERENCE_ARM])
    return {arm: compared[alike] for arm, alike in first_alike.items() if alike in compared}
