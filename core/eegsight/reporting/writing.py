"""`report`: gather what a study supports, and write it out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from eegsight.analysis.score_rows import score
from eegsight.data.dataset import participant_name
from eegsight.errors import EEGSightError, check_choice
from eegsight.figures.export import NEEDS_BROWSER, can_draw, draw, for_print
from eegsight.figures.provenance import origin_mark
from eegsight.figures.tables import Table
from eegsight.files import replacing
from eegsight.names import file_name, split_names
from eegsight.progress import log, track
from eegsight.reporting import mindalign, scores, sweeps, tdenet, trust
from eegsight.reporting.exhibit import Exhibit
from eegsight.reporting.methods_text import methods_paragraph
from eegsight.reporting.page import Section, report_page
from eegsight.study.reader import Result, Study, open_study

# A source yields the exhibits that it can make, which may be none. These get one method's result
# for the featured participant; the method's name is put before their exhibits' names.
METHOD_SOURCES: tuple[Callable[[Result], Iterable[Exhibit]], ...] = (
    tdenet.design,
    tdenet.reconstructions,
    scores.arms,
    tdenet.latents,
    tdenet.geometry,
    tdenet.brain,
    mindalign.accuracy,
    mindalign.examples,
    mindalign.categories,
    mindalign.training,
    sweeps.sweeps,
    trust.control_scores,
    trust.picture_controls,
    trust.repetitions,
    trust.rank_stability,
    trust.stability_maps,
    trust.shortlist_coverage,
    trust.time_resolved,
    trust.noise_ceilings,
    trust.weights_and_patterns,
    scores.settings,
)
# These get such a result of every method.
STUDY_SOURCES: tuple[Callable[[Sequence[Result]], Iterable[Exhibit]], ...] = (
    tdenet.methods_side_by_side,
    scores.methods,
    mindalign.methods,
    mindalign.method_tables,
    scores.published,
    mindalign.published,
)
PAGE, CONTENTS = "report.html", ".eegsight-report"


def report(
    study: str | Path | Study,
    out: str | Path,
    *,
    subject: str | int | None = None,
    formats: str | Sequence[str] = ("svg", "png"),
) -> Path:
    """Write a study's figures, tables and methods text into `out`, and return the HTML page.

    Parameters
    ----------
    subject
        Whom the figures of a single participant show; by default each method's first.
    formats
        Of the figures: any of `svg`, `pdf` and `png`.
    """
    study, out = open_study(study), Path(out).expanduser()
    kinds = [kind.lower() for kind in split_names(formats) or ()]
    for kind in kinds:
        check_choice("format", kind, ("svg", "pdf", "png"))
    if out.is_file() or (any(out.glob("[!.]*")) and not (out / CONTENTS).exists()):
        raise EEGSightError(f"{out} is neither empty nor an earlier report. Choose a new --out.")
    results = _featured(study, subject)
    if not can_draw():
        raise EEGSightError(NEEDS_BROWSER)

    sections, origin = gather(results), origin_mark(results[0])
    files, figures = {}, {}
    for exhibit in (exhibit for _, _, exhibits in sections for exhibit in exhibits):
        mark = exhibit.mark if exhibit.published else f"{origin} {exhibit.mark}".strip()
        if isinstance(table := exhibit.content, Table):
            files[f"tables/{exhibit.name}.csv"] = table.csv(f"{mark} {exhibit.caption}".strip())
            files[f"tables/{exhibit.name}.tex"] = table.latex(
                f"{exhibit.title}. {mark} {exhibit.caption}"
            )
        else:
            figures[exhibit.name] = for_print(exhibit.content, mark)
    log.info("Drawing %d figures", len(figures))
    drawn = dict(zip(figures, draw(list(figures.values()), sorted({"svg", *kinds})), strict=True))
    files |= {f"figures/{name}.{kind}": own[kind] for name, own in drawn.items() for kind in kinds}
    if rows := score(study, everything=True):
        columns = list(rows[0])
        everything = Table(
            columns, [[row.get(column) for column in columns] for row in rows], names=3
        )
        files["tables/scores.csv"] = everything.csv(origin)
    files["methods.txt"] = "\n".join(f"{t}\n{text}\n" for t, text, _ in sections if text).encode()
    files[PAGE] = report_page(study, sections, {n: own["svg"] for n, own in drawn.items()}).encode()
    _write(out, files)
    return out / PAGE


def gather(results: Sequence[Result]) -> list[Section]:
    """A section for each method, then one that compares them, then the published figures."""
    sections: list[Section] = []
    for result in track(results, "Preparing figures", len(results)):
        exhibits = [
            replace(exhibit, name=f"{file_name(result.name)}_{exhibit.name}")
            for source in METHOD_SOURCES
            for exhibit in source(result)
        ]
        sections.append((result.name, methods_paragraph(result), exhibits))
    shared = [exhibit for source in STUDY_SOURCES for exhibit in source(results)]
    for title, published in (("Methods compared", False), ("Published, not from this study", True)):
        if exhibits := [exhibit for exhibit in shared if exhibit.published == published]:
            sections.append((title, "", exhibits))
    return sections


def _featured(study: Study, subject: str | int | None) -> list[Result]:
    """One result per method, the richest method first."""
    if not study.methods:
        raise EEGSightError(f"{study.path} has no results yet. Run its command again to continue.")
    wanted = None if subject is None else participant_name(subject)
    if wanted is not None:
        check_choice(
            "participant", wanted, sorted({s for m in study.methods for s in study.subjects(m)})
        )
    firsts = [min(study.results(name), key=lambda r: r.subject != wanted) for name in study.methods]
    return sorted(firsts, key=lambda result: -len(result.method.arms))


def _write(out: Path, files: dict[str, bytes]) -> None:
    """What an earlier report wrote, and this one does not, is removed; nothing else is."""
    out.mkdir(parents=True, exist_ok=True)
    contents = out / CONTENTS
    earlier = set(contents.read_text("utf-8").splitlines()) if contents.exists() else set()
    for path in list(out.glob("*/*")):
        if path.relative_to(out).as_posix() in earlier - files.keys():
            path.unlink()
    for name, content in {CONTENTS: "\n".join(files).encode(), **files}.items():
        with replacing(out / name, durable=False) as partial:
            partial.write_bytes(content)
