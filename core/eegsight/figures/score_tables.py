"""A study's scores as tables (TDE-Net, tables 2 to 4), and the paper's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eegsight.analysis.ablation import REFERENCE_ARM, MetricByArm, ablation, contenders, contest
from eegsight.analysis.published import TDENET_ALPHAS, PublishedTable
from eegsight.analysis.scores import METRIC_LABELS, Scoring
from eegsight.analysis.statistics import MIN_PARTICIPANTS_TO_TEST, Estimate
from eegsight.figures.provenance import batch_mark
from eegsight.figures.tables import Table
from eegsight.image_metrics.catalogue import METRICS
from eegsight.study.reader import Result, Study

LACKING = "–"
PUBLISHED_SOURCE = "Published, not from this study."


@dataclass(frozen=True)
class Standings:
    """Arms or methods on every metric. `about` says what was scored, with any caveat."""

    kind: str
    metrics: Mapping[str, MetricByArm]
    labels: Mapping[str, str]  # Of those that have scores.
    reference: str
    about: str

    @property
    def has_differences(self) -> bool:
        return self.reference in self.labels and len(self.labels) > 1

    def summary(self) -> Table:
        rows = [
            [label, len(self._subjects(key))]
            + [_spread(metric.estimates.get(key)) for metric in self.metrics.values()]
            for key, label in self.labels.items()
        ]
        aid = (
            "Mean ± SD and 95 % interval over the n participants; for one participant, a "
            f"bootstrap interval over pictures. {self.about}"
        )
        return Table([self.kind, "n", *self._headings], [*rows, ["Chance", "", *self._chance]], aid)

    def differences(self) -> Table:
        rows = [
            [label, *(_difference(metric, key) for metric in self.metrics.values())]
            for key, label in self.labels.items()
            if key != self.reference
        ]
        aid = (
            f"Paired differences from {self.labels[self.reference]}, on shared participants, with "
            f"95 % intervals. From {MIN_PARTICIPANTS_TO_TEST} participants on, these are over "
            "participants, with Wilcoxon's p, Holm-corrected within each metric. With fewer, they "
            f"are bootstrap intervals over pictures, and speak for these people only. {self.about}"
        )
        return Table([self.kind, *self._headings], rows, aid)

    def participants(self, key: str) -> Table:
        means = [
            dict(zip(m.subjects.get(key, ()), m.means.get(key, ()), strict=True))
            for m in self.metrics.values()
        ]
        rows = [[s, *(_number(own.get(s)) for own in means)] for s in self._subjects(key)]
        estimates = [metric.estimates.get(key) for metric in self.metrics.values()]
        if several := len(rows) > 1:
            rows.append(["Mean", *(_number(e.mean if e else None) for e in estimates)])
            rows.append(["SD", *(_number(e.sd if e else None) for e in estimates)])
        rows.append(["Interval, 95 %", *(_interval(e) if e else LACKING for e in estimates)])
        over = "participants" if several else "pictures"
        aid = f"{self.labels[key]}. The interval is over {over}. {self.about}"
        return Table(["Participant", *self._headings], [*rows, ["Chance", *self._chance]], aid)

    @property
    def _headings(self) -> list[str]:
        return [METRIC_LABELS[metric] for metric in self.metrics]

    @property
    def _chance(self) -> list[str]:
        return [_number(metric.chance) for metric in self.metrics.values()]

    def _subjects(self, key: str) -> list[str]:
        return sorted({s for metric in self.metrics.values() for s in metric.subjects.get(key, ())})


def arm_standings(study: Study, method: str, scoring: Scoring | None) -> Standings:
    """A method's arms, by their pictures or, without `scoring`, by their latents."""
    metrics, results = ablation(study, method, scoring), study.results(method)
    labels = {
        name: arm.label
        for name, arm in study.manifest.methods[method].arms.items()
        if any(name in metric.means for metric in metrics.values())
    }
    return Standings("Arm", metrics, labels, REFERENCE_ARM, _about(results, metrics, scoring))


def method_standings(study: Study, method: str, scoring: Scoring) -> Standings:
    """Every method's pictures, compared with those of `method` if it has any."""
    entrants = contenders(study, scoring)
    own = [label for label, entrant in entrants.items() if entrant.results[0].name == method]
    reference = (own or list(entrants))[-1]
    metrics = contest(entrants, reference)
    about = _about([entrant.results[0] for entrant in entrants.values()], metrics, scoring)
    return Standings("Method", metrics, {label: label for label in entrants}, reference, about)


def published_table(published: PublishedTable) -> Table:
    aid = (
        "The authors' figures for Stable UnCLIP pictures from recorded EEG, at α CLIP = "
        f"{TDENET_ALPHAS['clip']} and α VAE = {TDENET_ALPHAS['vae']}. They are comparable only "
        "with that decoder on THINGS-EEG2. ↓: lower is better."
    )
    rows = [[name, *map(_number, row)] for name, row in published.rows.items()]
    return Table(["Method", *published.columns], rows, aid)


def _about(
    results: Sequence[Result], metrics: Mapping[str, MetricByArm], scoring: Scoring | None
) -> str:
    count, is_imported = len(results[0].study.test), results[0].method.protocol == "imported"
    if scoring is None:
        parts = [
            f"Latents, among {count} test pictures.",
            "A PCC's chance is that of the training mean." * ("pcc_clip" in metrics),
            batch_mark(results) * is_imported,
        ]
    else:
        absent = ", ".join(metric.label for name, metric in METRICS.items() if name not in metrics)
        parts = [
            f"{scoring.label}, {count} test pictures.",
            "↓: lower is better." * any(not METRICS[name].higher_is_better for name in metrics),
            f"Not computed: {absent}." * bool(absent),
            "Scored on the study's compressed copies of the pictures."
            * any(metric.from_copies for metric in metrics.values()),
            batch_mark(results),
        ]
    return " ".join(filter(None, parts))


def _number(value: float | None) -> str:
    return LACKING if value is None else f"{value:.3f}"


def _interval(estimate: Estimate) -> str:
    return f"[{estimate.low:.3f}, {estimate.high:.3f}]"


def _spread(estimate: Estimate | None) -> str:
    if estimate is None:
        return LACKING
    sd = "" if estimate.sd is None else f" ± {estimate.sd:.3f}"
    return f"{estimate.mean:.3f}{sd}\n{_interval(estimate)}"


def _difference(metric: MetricByArm, key: str) -> str:
    if (found := metric.differences.get(key)) is None:
        return "same" if key in metric.same else LACKING
    p = "" if found.p is None else "\np < 0.001" if found.p < 0.001 else f"\np = {found.p:.3f}"
    return f"{found.mean:+.4f}\n[{found.low:+.4f}, {found.high:+.4f}]{p}"
