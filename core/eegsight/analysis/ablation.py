"""Arms or methods side by side, over their participants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eegsight.analysis.scores import (
    METRIC_LABELS,
    Measure,
    Scoring,
    image_measures,
    measures,
    scorings,
)
from eegsight.analysis.statistics import Estimate, compare, estimate, holm
from eegsight.decode.stored import DECODER_LABELS
from eegsight.study.reader import Result, Study

REFERENCE_ARM = "anchor"
BySubject = dict[str, np.ndarray]  # One value per picture for each participant.


@dataclass(frozen=True)
class MetricByArm:
    """One metric, for the arms that have it. `means` are per participant, as in `subjects`.

    `differences` leaves out the arms that are the `same` as the reference.
    """

    subjects: dict[str, list[str]]
    means: dict[str, np.ndarray]
    estimates: dict[str, Estimate]
    differences: dict[str, Estimate]
    same: set[str]
    chance: float | None
    from_copies: bool


@dataclass(frozen=True)
class Contender:
    """A method's arm, for the results that have pictures of `scoring`."""

    results: list[Result]
    arm: str
    scoring: Scoring


def ablation(study: Study, method: str, scoring: Scoring | None = None) -> dict[str, MetricByArm]:
    """Per metric, every arm's estimate and its paired difference from the anchor.

    The metrics are those of the latents, or with `scoring` those of the pictures.
    """
    found = {
        arm: {
            result.subject: image_measures(result, arm, scoring)
            if scoring
            else measures(result, arm)
            for result in study.results(method)
        }
        for arm in study.manifest.methods[method].arms
    }
    return by_metric(found, REFERENCE_ARM)


def comparable_scorings(study: Study) -> list[Scoring]:
    """Imported pictures join every decoder's comparison, so they need their own only if alone."""
    found = scorings(result for method in study.methods for result in study.results(method))
    decoded = {scoring.protocol for scoring in found if scoring.decoder != "imported"}
    kept = (s for s in found if s.decoder != "imported" or s.protocol not in decoded)
    return [scoring for scoring in kept if contenders(study, scoring)]


def contenders(study: Study, scoring: Scoring) -> dict[str, Contender]:
    """Each method proper, and its baseline if it has one, by a label."""
    found = {}
    for name, method in study.manifest.methods.items():
        own = scoring if method.spaces else scoring._replace(decoder="imported")
        for arm in (arm for arm in method.arms if arm in ("baseline", method.main_arm)):
            label = name if arm == method.main_arm else f"{name}: {method.arms[arm].label}"
            if own != scoring:
                label += f" ({DECODER_LABELS[own.decoder].lower()})"
            if results := [r for r in study.results(name) if image_measures(r, arm, own)]:
                found[label] = Contender(results, arm, own)
    return found


def contest(entrants: Mapping[str, Contender], reference: str) -> dict[str, MetricByArm]:
    """As `ablation`, across methods."""
    found = {
        label: {r.subject: image_measures(r, entrant.arm, entrant.scoring) for r in entrant.results}
        for label, entrant in entrants.items()
    }
    return by_metric(found, reference)


def by_metric(
    found: Mapping[str, Mapping[str, Mapping[str, Measure]]], reference: str
) -> dict[str, MetricByArm]:
    """From measures by arm, participant and metric, any of which may be lacking."""
    table = {}
    for metric in METRIC_LABELS:
        values: dict[str, BySubject] = {}
        used = []
        for arm, subjects in found.items():
            for subject, measured in subjects.items():
                if metric in measured:
                    values.setdefault(arm, {})[subject] = measured[metric].values.astype(float)
                    used.append(measured[metric])
        if used:
            stacked = {arm: _stack(own, list(own)) for arm, own in values.items()}
            table[metric] = MetricByArm(
                {arm: list(own) for arm, own in values.items()},
                {arm: per_picture.mean(axis=1) for arm, per_picture in stacked.items()},
                {arm: estimate(per_picture) for arm, per_picture in stacked.items()},
                *_differences(values, reference),
                used[0].chance,
                any(measure.from_copies for measure in used),
            )
    return table


def _differences(
    values: Mapping[str, BySubject], reference: str
) -> tuple[dict[str, Estimate], set[str]]:
    """Each over the participants that an arm shares with the reference; and the equal arms."""
    base = values.get(reference, {})
    gaps = {
        arm: _stack(own, shared) - _stack(base, shared)
        for arm, own in values.items()
        if (shared := [subject for subject in own if subject in base])
    }
    same = {arm for arm, gap in gaps.items() if not gap.any()}
    # Arms that share this metric's latent are one hypothesis, and count once in the correction.
    first_alike = {
        arm: next(other for other in gaps if np.array_equal(gap, gaps[other]))
        for arm, gap in gaps.items()
        if arm not in same
    }
    compared = {
        arm: compare({arm: gaps[arm]}, np.zeros_like(gaps[arm]))[arm]
        for arm in dict.fromkeys(first_alike.values())
    }
    tested = {arm: found.p for arm, found in compared.items() if found.p is not None}
    for arm, p in zip(tested, holm(np.array(list(tested.values()))), strict=True):
        compared[arm] = replace(compared[arm], p=float(p))
    return {arm: compared[alike] for arm, alike in first_alike.items()}, same


def _stack(values: BySubject, subjects: Sequence[str]) -> np.ndarray:
    return np.array([values[subject] for subject in subjects])
