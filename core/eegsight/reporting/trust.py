"""How far a result can be trusted, and what a reviewer asks for next."""

from collections.abc import Iterator, Sequence

import numpy as np

from eegsight.analysis import confidence
from eegsight.analysis.controls import N_PERMUTATIONS, controls, pooled
from eegsight.analysis.evoked import has_evoked, read_evoked
from eegsight.analysis.patterns import activation_patterns, rsa
from eegsight.analysis.retrieval import picture_ranks
from eegsight.analysis.scores import METRIC_LABELS, image_bounds, image_measures, scorings
from eegsight.analysis.timecourse import timecourse
from eegsight.data.pictures import to_webp
from eegsight.decode.preview import Previewer
from eegsight.decode.stored import DECODER_LABELS, stored_decodes
from eegsight.figures import trust as figures
from eegsight.figures.plates import Strip, plate_figure
from eegsight.figures.provenance import batch_mark
from eegsight.figures.reconstructions import example_rows, example_rows_note
from eegsight.figures.scalp import can_be_mapped, scalp_figure
from eegsight.figures.score_tables import LACKING
from eegsight.figures.tables import Table
from eegsight.figures.timecourse import ceiling_figure, diagonal_figure, generalisation_figure
from eegsight.reporting.exhibit import Exhibit
from eegsight.reporting.mindalign import interval_aid
from eegsight.study.reader import Result
from eegsight.study.storage import PicturePack

BOUNDS = {"ceiling": "True latents (ceiling)", "own": "Its EEG", "floor": "Other EEG (floor)"}
RATES = (0.8, 0.9, 0.95)
STABILITY_AID = (
    "In the map, white is where the prediction departs from the mean picture by far more than it "
    "varies between resamplings of the trials; black is where it does not."
)


def control_scores(result: Result, everyone: bool = True) -> Iterator[Exhibit]:
    if not result.method.spaces:
        return
    results, n_way = (
        result.study.results(result.name) if everyone else [result],
        len(result.study.test),
    )
    each = [controls(own, own.method.main_arm) for own in results]
    found = {metric: pooled([own[metric] for own in each]) for metric in each[0]}
    rows = [
        (
            METRIC_LABELS[metric],
            f"{own.value:.3f}",
            f"{min(1, int(metric[3:]) / n_way):.3f}" if metric.startswith("top") else LACKING,
            f"{own.mean_only:.3f}",
            f"{own.permuted.mean():.3f}, up to {np.quantile(own.permuted, 0.95):.3f}",
            f"{own.p:.3f}",
            LACKING if own.prestimulus is None else f"{own.prestimulus:.3f}",
        )
        for metric, own in found.items()
    ]
    columns = ("Metric", "Score", "Chance", "Mean only", "Permuted", "p", "Before onset")
    aid = (
        f"Mean only: the same prediction for every picture. Permuted: mean and 95th percentile of "
        f"{N_PERMUTATIONS:,} random pairings of EEG and pictures. Before onset: a linear decoder "
        "on the pre-stimulus window; above chance, the design or the filters leak the answer."
    )
    if found["top1"].prestimulus is None:
        aid += " This result has no such window."
    whose = f"mean of {len(results)} participants" if len(results) > 1 else result.subject
    yield Exhibit("controls", f"Scores and their controls, {whose}", aid, Table(columns, rows))
    for metric in ("top1", list(found)[-1]):
        label = METRIC_LABELS[metric]
        figure = figures.permutation_figure(label, found[metric])
        aid = "Grey is what this decoder scores when the EEG is paired with the wrong pictures."
        yield Exhibit(f"permutation-{metric}", f"Permutation test, {label}", aid, figure)


def picture_controls(result: Result) -> Iterator[Exhibit]:
    """Each kind of decoded pictures between its floor and its ceiling."""
    results, arm = result.study.results(result.name), result.method.main_arm
    for scoring in scorings([result]):
        each = [
            image_bounds(own, scoring) | {"own": image_measures(own, arm, scoring)}
            for own in results
        ]
        each = [own for own in each if own["floor"]]
        if not each:
            continue
        metrics = [
            metric for metric in METRIC_LABELS if all(metric in own["floor"] for own in each)
        ]
        rows = [
            [
                label,
                *(
                    f"{np.mean([own[key][m].values for own in each]):.3f}"
                    if m in each[0][key]
                    else LACKING
                    for m in metrics
                ),
            ]
            for key, label in BOUNDS.items()
        ]
        name, table = (
            "-".join(scoring),
            Table(["Decoded from", *map(METRIC_LABELS.__getitem__, metrics)], rows),
        )
        aid = f"Only the distance from the floor comes from the EEG; n = {len(each)}. "
        aid += batch_mark(results)
        yield Exhibit(f"bounds-{name}", f"Floor and ceiling: {scoring.label}", aid, table)
    for decoder, entry in result.method.ceilings.items():
        if (decodes := stored_decodes(result, arm, entry.decoder)) is not None:
            test, best = result.study.test, PicturePack(result.study.path / entry.pictures)
            shown, half = example_rows(len(test)), len(test) // 2
            strips = [
                Strip(
                    "Seen",
                    [test.pictures[row] for row in shown],
                    [test.concepts[row] for row in shown],
                ),
                Strip(BOUNDS["ceiling"], [best[row] for row in shown]),
                Strip(BOUNDS["own"], [decodes[row] for row in shown]),
                Strip(BOUNDS["floor"], [decodes[(row + half) % len(test)] for row in shown]),
            ]
            title = f"{DECODER_LABELS[entry.decoder]} and its controls, {result.subject}"
            aid = example_rows_note(len(test))
            yield Exhibit(
                f"bounds-{decoder}", title, aid, plate_figure(strips), batch_mark([result])
            )


def repetition_ranks(result: Result) -> dict[int, list[np.ndarray]]:
    """At this participant's levels, the ranks of everyone who has them all."""
    if not result.method.spaces:
        return {}
    levels = list(confidence.ranks_by_repetitions(result))
    each = map(confidence.ranks_by_repetitions, result.study.results(result.name))
    alike = [own for own in each if list(own) == levels]
    return {level: [own[level] for own in alike] for level in levels}


def repetitions(result: Result, chosen: int | None = None) -> Iterator[Exhibit]:
    if len(ranks := repetition_ranks(result)) > 1:
        aid = f"The same model on disjoint groups of the test trials. {interval_aid(len(ranks[1]))}"
        figure = figures.repetitions_figure(ranks, len(result.study.test), chosen)
        yield Exhibit("repetitions", "Accuracy by repetitions averaged", aid, figure)


def rank_stability(result: Result, selected: int | None = None) -> Iterator[Exhibit]:
    if (resampled := confidence.at_frozen_alpha(result, "resampled/ranks")) is not None:
        figure = figures.stability_figure(
            picture_ranks(result, result.method.main_arm), resampled, selected
        )
        aid = (
            f"Lines span the middle 80 % of ranks over {len(resampled)} resamplings of the trials."
        )
        yield Exhibit("rank-stability", f"Stability of the ranks, {result.subject}", aid, figure)


def stability_strips(result: Result, rows: Sequence[int]) -> list[Strip]:
    """The pictures seen, their previews and their stability maps; none without a VAE latent."""
    if "resampled/vae" not in result.trust:
        return []
    test, arm = result.study.test, result.method.main_arm
    preview, maps = Previewer(result, arm), (confidence.stability_map(result, row) for row in rows)
    made = {
        "Linear preview": (preview.picture(result.latents(arm, "vae", row=row)) for row in rows),
        "Stability": (figures.stability_picture(own) for own in maps if own is not None),
    }
    seen = Strip("Seen", [test.pictures[row] for row in rows], [test.concepts[row] for row in rows])
    return [seen, *(Strip(title, [to_webp(p, 192) for p in own]) for title, own in made.items())]


def stability_maps(result: Result) -> Iterator[Exhibit]:
    if strips := stability_strips(result, example_rows(len(result.study.test))):
        title = f"Where reconstructions are stable, {result.subject}"
        yield Exhibit("stability-maps", title, STABILITY_AID, plate_figure(strips))


def shortlist_coverage(result: Result) -> Iterator[Exhibit]:
    levels = confidence.shortlist_levels(result)
    results = [
        own
        for own in result.study.results(result.name)
        if confidence.shortlist_levels(own) == levels
    ]
    rows = []
    for level in levels:
        found = [[confidence.shortlists(own, rate, level) for own in results] for rate in RATES]
        cells = (
            f"{np.mean([own.coverage for own in each]):.1%} covered\n"
            f"{np.mean([own.members.sum(axis=1) for own in each]):.1f} pictures"
            for each in found
        )
        rows.append((level, *cells, "Not guaranteed" if found[0][0].caveat else "Guaranteed"))
    if rows:
        columns = ("Repetitions", *(f"Asked for {rate:.0%}" for rate in RATES), "Rate")
        aid = (
            f"How often the shortlist held the picture seen, and its mean length, among "
            f"{len(result.study.test)}; n = {len(results)}. The guarantee is on average, for "
            "concepts like the held-out ones, with no more repetitions than those had."
        )
        yield Exhibit("shortlist", "Conformal shortlists", aid, Table(columns, rows))


def time_resolved(result: Result) -> Iterator[Exhibit]:
    if found := timecourse(result.study.results(result.name)):
        test = (
            f"clusters by {N_PERMUTATIONS:,} sign flips over {found.over}; n = "
            f"{found.n_participants}. A cluster shows that there is an effect, not when it starts."
        )
        aid = f"A ridge map per 20 ms; {test}"
        yield Exhibit("time-resolved", "Time-resolved decoding", aid, diagonal_figure(found))
        aid = f"Each map, tested at every moment. Outlined: {test}"
        yield Exhibit(
            "generalisation", "Temporal generalisation", aid, generalisation_figure(found)
        )


def noise_ceilings(result: Result) -> Iterator[Exhibit]:
    if result.method.spaces and (found := rsa(result.study.results(result.name))):
        aid = (
            "Grey is what a perfect model could reach: from each participant's correlation with "
            "the others' mean, to that with everyone's."
        )
        yield Exhibit("noise-ceiling", "RSA and its noise ceiling", aid, ceiling_figure(found))


def weights_and_patterns(result: Result) -> Iterator[Exhibit]:
    entry = result.entry
    if entry.window is None or not has_evoked(result):
        return
    used = read_evoked(result).pick(entry.channels, entry.window)
    if not can_be_mapped(used):
        return
    rows, maps = [entry.channels.index(name) for name in used.channels], {}
    if "channel_weights" in result.arrays:
        what = "semantic stream's" if result.method.recipe == "tdenet" else "spatial filters'"
        aid = f"The {what} mean absolute weight. Weights also cancel noise: they are not sources."
        maps["channel-weights", "Network weights", aid] = result.arrays["channel_weights"][rows]
    if "weight_map" in result.trust:
        aid = "The linear anchor's weights on z-scored EEG. They also cancel noise."
        maps["anchor-weights", "Anchor weights", aid] = np.linalg.norm(
            result.trust["weight_map"][rows], axis=1
        )
    aid = "Where the EEG covaries with the prediction (Haufe et al. 2014): where the signal is."
    maps["patterns", "Activation pattern", aid] = np.linalg.norm(
        activation_patterns(result, used), axis=1
    )
    for (name, title, aid), values in maps.items():
        figure = scalp_figure(used, (values - values.min()) / (np.ptp(values) or 1), (0, 1))
        yield Exhibit(name, f"{title}, {result.subject}", f"{aid} Scaled from 0 to 1.", figure)
