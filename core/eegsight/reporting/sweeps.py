"""A method's sweeps as figures and tables (MindAlign, figure 5 and tables 2 to 6)."""

from collections.abc import Collection, Iterator

from eegsight.analysis.evoked import has_evoked, read_evoked
from eegsight.analysis.leaderboard import accuracies
from eegsight.analysis.sweeps import UNCHANGED, Sweep, gallery_size, read_sweep
from eegsight.figures.retrieval import top_k_figure
from eegsight.figures.scalp import can_be_mapped
from eegsight.figures.score_tables import Standings
from eegsight.figures.sweeps import WINDOW_KINDS, regions_figure, window_sweeps_figure
from eegsight.figures.trust import adaptation_figure
from eegsight.reporting.exhibit import Exhibit
from eegsight.reporting.mindalign import interval_aid, tables
from eegsight.study.reader import Result

TITLES = {
    "modules": "Module removed",
    "transfer": "Weights transferred from pretraining",
    "decoder-width": "Pretraining decoder's width",
    "decoder-depth": "Pretraining decoder's depth",
    "mask-ratio": "Share of patches masked",
    "text-alpha": "Text α, the weight of the text loss",
    "backbone": "Picture and text backbone",
    "captions": "Captions",
    "regions": "Scalp region",
    "bands": "Frequency band",
}
CAUTION = "These are test scores: a setting picked by them would score too high."


def sweeps(result: Result, kinds: Collection[str] | None = None) -> Iterator[Exhibit]:
    """All of the method's sweeps, or those of these kinds."""
    study, names = result.study, [n for n in result.method.sweeps if kinds is None or n in kinds]
    found = [sweep for name in names if (sweep := read_sweep(study, result.name, name)).subjects]
    if windows := [sweep for sweep in found if sweep.name in WINDOW_KINDS]:
        aid = f"Refitted on each window. {interval_aid(len(windows[0].subjects))}"
        for k in (1, 5):
            figure = window_sweeps_figure(windows, k, len(study.test))
            yield Exhibit(f"sweep-windows-top{k}", f"Top-{k} by time window", aid, figure)
    for sweep in (sweep for sweep in found if sweep.name == "adaptation"):
        aid = (
            "Calibration subtracts the new participant's mean embedding, and needs no labels. Both "
            f"use their responses to training pictures only. {interval_aid(len(sweep.subjects))}"
        )
        for k in (1, 5):
            figure = adaptation_figure(sweep, k, len(study.test))
            yield Exhibit(f"adaptation-top{k}", f"Top-{k} for a new participant", aid, figure)
    for sweep in (sweep for sweep in found if sweep.name in TITLES):
        yield from _cells(result, sweep)


def _cells(result: Result, sweep: Sweep) -> Iterator[Exhibit]:
    study, title = result.study, TITLES[sweep.name]
    skipped = "".join(f" No {label}: {reason}." for label, reason in sweep.skipped.items())
    sizes = {gallery_size(study, result.name, "captions", c) for c in (None, *sweep.cells.values())}
    galleries = {"pictures": len(study.test)}
    if sweep.name in ("text-alpha", "captions", "backbone") and len(sizes) == 1:
        galleries["captions"] = sizes.pop()
    for gallery, n_way in galleries.items():
        aid = (
            f"Refitted for each; among {n_way} test {gallery}. {interval_aid(len(sweep.subjects))}"
        )
        figure = top_k_figure(sweep.ranks[gallery], n_way)
        yield Exhibit(
            f"sweep-{sweep.name}-{gallery}",
            f"{title}: {gallery[:-1]} retrieval",
            aid + skipped,
            figure,
        )
    has_regions = sweep.name == "regions" and has_evoked(result)
    if has_regions and can_be_mapped(evoked := read_evoked(result)):
        yield Exhibit("regions", "The regions", "By electrode name.", regions_figure(evoked))
    ranks = {
        label: dict(zip(sweep.subjects, own, strict=True))
        for label, own in sweep.ranks["pictures"].items()
    }
    metrics, labels = (
        accuracies(ranks, len(study.test), UNCHANGED),
        {label: label for label in ranks},
    )
    yield from tables(
        f"sweep-{sweep.name}", title, Standings(title, metrics, labels, UNCHANGED, CAUTION)
    )
