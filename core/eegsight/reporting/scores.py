"""The report's tables (TDE-Net, tables 1 to 4)."""

from collections.abc import Iterator, Sequence

from eegsight.analysis.ablation import comparable_scorings
from eegsight.analysis.published import TDENET_TABLES
from eegsight.analysis.scores import Scoring, scorings
from eegsight.figures.provenance import flat_settings, provenance
from eegsight.figures.score_tables import (
    PUBLISHED_SOURCE,
    Standings,
    arm_standings,
    method_standings,
    published_table,
)
from eegsight.figures.tables import Table
from eegsight.reporting.exhibit import Exhibit
from eegsight.study.reader import Result


def settings(result: Result) -> Iterator[Exhibit]:
    """Table 1."""
    rows = [*provenance(result), *flat_settings(result.method.settings)]
    yield Exhibit("settings", "Data and settings", "", Table(["Item", "Value"], rows))


def arms(result: Result) -> Iterator[Exhibit]:
    """Tables 3 and 4, for each kind of pictures and for the latents."""
    study, main_arm = result.study, result.method.main_arm
    for scoring in (*scorings(study.results(result.name)), None):
        standings = arm_standings(study, result.name, scoring)
        name, title = _naming(scoring)
        if main_arm in standings.labels:
            table = standings.participants(main_arm)
            yield Exhibit(f"participants-{name}", f"Scores by participant: {title}", "", table)
        if set(standings.labels) - {main_arm}:
            yield from _standings(f"arms-{name}", f"Ablation: {title}", standings)


def methods(results: Sequence[Result]) -> Iterator[Exhibit]:
    """Table 2. Differences are from the first method."""
    for scoring in comparable_scorings(results[0].study):
        name, title = _naming(scoring)
        standings = method_standings(results[0].study, results[0].name, scoring)
        yield from _standings(f"methods-{name}", f"Methods: {title}", standings)


def published(results: Sequence[Result]) -> Iterator[Exhibit]:
    if any(result.method.recipe == "tdenet" for result in results):
        for name, table in zip(("arms", "methods"), TDENET_TABLES, strict=True):
            content = published_table(table)
            yield Exhibit(
                f"published-tdenet-{name}", table.source, "", content, PUBLISHED_SOURCE, True
            )


def _naming(scoring: Scoring | None) -> tuple[str, str]:
    return ("-".join(scoring), scoring.label) if scoring else ("latents", "latents")


def _standings(name: str, title: str, standings: Standings) -> Iterator[Exhibit]:
    yield Exhibit(name, title, "", standings.summary())
    if standings.has_differences:
        yield Exhibit(f"{name}-differences", f"{title}; differences", "", standings.differences())
