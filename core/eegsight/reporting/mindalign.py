"""MindAlign's figures and tables, for any method that has what they show, in report and app."""

from collections.abc import Iterator, Sequence

import numpy as np

from eegsight.analysis.categories import category_rows, category_similarity
from eegsight.analysis.leaderboard import accuracies, by_protocol, method_ranks
from eegsight.analysis.published_mindalign import MINDALIGN_TABLES
from eegsight.analysis.retrieval import (
    caption_ranks,
    nearest_captions,
    picture_ranks,
    picture_similarities,
)
from eegsight.analysis.scores import METRIC_LABELS
from eegsight.analysis.sweeps import gallery_size
from eegsight.decode.nearest import best_columns
from eegsight.figures.geometry import category_figures
from eegsight.figures.plates import Strip, plate_figure
from eegsight.figures.reconstructions import example_rows, example_rows_note
from eegsight.figures.retrieval import gallery_size_figure, methods_figure, top_k_figure
from eegsight.figures.score_tables import PUBLISHED_SOURCE, Standings
from eegsight.figures.tables import Table
from eegsight.figures.training import epoch_figure, loss_figures, trace_figure
from eegsight.names import file_name
from eegsight.reporting.exhibit import Exhibit
from eegsight.study.reader import Result

N_CANDIDATES = 5


def interval_aid(n_participants: int) -> str:
    over = f"{n_participants} participants" if n_participants > 1 else "pictures"
    return f"Means with 95 % intervals over {over}."


def accuracy(result: Result) -> Iterator[Exhibit]:
    if not result.method.spaces:
        return
    by_subject, n_way = method_ranks(result.study, result.name), len(result.study.test)
    ranks = np.array(list(by_subject.values()))
    yield Exhibit(
        "retrieval-participants",
        "Picture retrieval by participant",
        f"Among {n_way} test pictures, with 95 % intervals over pictures.",
        top_k_figure({subject: own[None] for subject, own in by_subject.items()}, n_way),
    )
    yield Exhibit(
        "retrieval-gallery-size",
        "Picture retrieval by gallery size",
        "The exact top-1 against every choice of distractors, so no random draw is involved.",
        gallery_size_figure(ranks, n_way),
    )
    if len(groups := category_rows(result.study)) > 1:
        labelled = {f"{name} ({len(rows)})": ranks[:, rows] for name, rows in groups.items()}
        yield Exhibit(
            "retrieval-categories",
            "Picture retrieval by category",
            f"Each picture competes with all {n_way}. {interval_aid(len(ranks))}",
            top_k_figure(labelled, n_way),
        )
    if result.caption_latents is not None:
        n_captions = gallery_size(result.study, result.name, "captions")
        found = {
            r.subject: caption_ranks(r, r.method.main_arm)
            for r in result.study.results(result.name)
        }
        yield Exhibit(
            "retrieval-captions",
            "Caption retrieval by participant",
            f"Among {n_captions} test captions, with 95 % intervals over pictures.",
            top_k_figure({s: own[None] for s, own in found.items() if own is not None}, n_captions),
        )


def candidates(result: Result, rows: Sequence[int], alpha: float | None = None) -> np.ndarray:
    """The five test pictures nearest the EEG of each of these rows, best first."""
    latents = result.latents(result.method.main_arm, "clip", alpha)[list(rows)]
    return best_columns(picture_similarities(result, latents), N_CANDIDATES)


def examples(result: Result) -> Iterator[Exhibit]:
    """Figure 4, right."""
    if not result.method.spaces:
        return
    test, rows = result.study.test, example_rows(len(result.study.test))
    ranks, strips = picture_ranks(result, result.method.main_arm), []
    for row, found in zip(rows, candidates(result, rows), strict=True):
        labels = [f"{'✓ ' * int(other == row)}{test.concepts[other]}" for other in found]
        pictures = [test.pictures[other] for other in (row, *found)]
        strips.append(
            Strip(f"{test.concepts[row]}, rank {ranks[row]}", pictures, ["Seen", *labels])
        )
    aid = f"The five best candidates; ✓ marks the picture seen. {example_rows_note(len(test))}"
    yield Exhibit("top5", f"Top five pictures, {result.subject}", aid, plate_figure(strips))
    yield from captions(result, rows)


def captions(result: Result, rows: Sequence[int]) -> Iterator[Exhibit]:
    ranks, entry = caption_ranks(result, result.method.main_arm), result.method.captions
    if ranks is None or entry is None:
        return
    lines = [
        (
            result.study.test.concepts[row],
            entry.test[row],
            ranks[row],
            "\n".join(
                f"{place}. {text}{' ✓' * (text == entry.test[row])}"
                for place, text in enumerate(found, 1)
            ),
        )
        for row, found in zip(rows, nearest_captions(result, rows, N_CANDIDATES), strict=True)
    ]
    table = Table(["Seen", "Its caption", "Rank", "Nearest captions"], lines, names=2)
    aid = f"Captions from {entry.source}. Test captions are only ever candidates."
    yield Exhibit("top5-captions", f"Top five captions, {result.subject}", aid, table)


def categories(result: Result, everyone: bool = True) -> Iterator[Exhibit]:
    """Figure 4, left; for one participant, figure 9."""
    if not result.method.spaces or len(category_rows(result.study)) < 2:
        return
    results = result.study.results(result.name) if everyone else [result]
    whose = f"mean of {len(results)} participants" if len(results) > 1 else result.subject
    matrix, blocks = category_figures(category_similarity(results), result.study.test.concepts)
    aid = "Cosine similarity between the EEG embeddings of test pictures, ordered by category."
    yield Exhibit("category-rsm", f"Similarity by category, {whose}", aid, matrix)
    aid = "The mean of each block. A diagonal above the rest is category structure in the EEG."
    yield Exhibit("category-means", f"Mean similarity of categories, {whose}", aid, blocks)


def training(result: Result, channel: int | None = None) -> Iterator[Exhibit]:
    for stage, figure in loss_figures(result).items():
        aid = "The mean loss of each epoch."
        if f"validation/{stage}" in result.arrays:
            aid = "Validation uses held-out training concepts, and its lowest loss picks the epoch."
            aid += " Its batches can be smaller, and so its loss." * (stage == "alignment")
        yield Exhibit(
            f"loss-{stage.replace(', ', '-')}", f"Loss: {stage}, {result.subject}", aid, figure
        )
    if "pretraining/trace" in result.arrays:
        channel = default_channel(result) if channel is None else channel
        aid = "A validation epoch. Shaded patches were replaced by noise before it was rebuilt."
        yield Exhibit(
            "masked-trace", "Masked pretraining, one electrode", aid, trace_figure(result, channel)
        )
        aid = "The whole epoch passes through one code, so noise of its own is not rebuilt."
        yield Exhibit(
            "masked-epoch", "Masked pretraining, all electrodes", aid, epoch_figure(result)
        )


def default_channel(result: Result) -> int:
    channels = result.entry.channels
    return channels.index("Oz") if "Oz" in channels else 0


def methods(results: Sequence[Result]) -> Iterator[Exhibit]:
    """Figure 3."""
    for protocol, standings in _standings(results).items():
        for metric, by_method in standings.metrics.items():
            label = METRIC_LABELS[metric]
            name, figure = (
                f"retrieval-{file_name(protocol)}-{metric}",
                methods_figure(label, by_method),
            )
            yield Exhibit(name, f"{label}, {protocol}", standings.about, figure)


def method_tables(results: Sequence[Result]) -> Iterator[Exhibit]:
    """Differences are from the first of `results` that has the protocol."""
    for protocol, standings in _standings(results).items():
        yield from tables(f"retrieval-{file_name(protocol)}", f"Retrieval, {protocol}", standings)


def _standings(results: Sequence[Result]) -> dict[str, Standings]:
    study, found = results[0].study, {}
    n_way, groups = len(study.test), by_protocol(study)
    about = f"Among {n_way} test pictures."
    if study.manifest.origin == "simulated":
        about += " Simulated EEG says nothing about which method is better on recorded EEG."
    for protocol, names in groups.items() if sum(map(len, groups.values())) > 1 else ():
        reference = next((result.name for result in results if result.name in names), names[0])
        metrics = accuracies({name: method_ranks(study, name) for name in names}, n_way, reference)
        found[protocol] = Standings(
            "Method", metrics, {name: name for name in names}, reference, about
        )
    return found


def published(results: Sequence[Result] = ()) -> Iterator[Exhibit]:
    if results and not any(result.method.captions for result in results):
        return
    aid = "The authors' figures from recorded data. A range spans their participants."
    for name, (title, columns, rows) in MINDALIGN_TABLES.items():
        table = Table(columns, rows)
        yield Exhibit(f"published-mindalign-{name}", title, aid, table, PUBLISHED_SOURCE, True)


def tables(name: str, title: str, standings: Standings) -> Iterator[Exhibit]:
    yield Exhibit(name, title, "", standings.summary())
    if standings.has_differences:
        yield Exhibit(f"{name}-differences", f"{title}; differences", "", standings.differences())
