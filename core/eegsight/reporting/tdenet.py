"""TDE-Net's figures, for any method that has what they show."""

from collections.abc import Iterator, Sequence

from eegsight.analysis.evoked import has_evoked, read_evoked
from eegsight.analysis.geometry import (
    MIN_PICTURES_TO_EMBED,
    directions,
    joint_embedding,
    similarity_matrices,
)
from eegsight.analysis.scores import agreement, pcc_spaces
from eegsight.figures.ablations import alpha_figure, density_figure
from eegsight.figures.brain import patterns_figure, timing_figure, windows_figure
from eegsight.figures.geometry import embedding_figure, rsm_figures
from eegsight.figures.plates import Strip, pipeline_figure, plate_figure
from eegsight.figures.provenance import pipeline_stages
from eegsight.figures.reconstructions import (
    IMPORTED,
    Renderer,
    best_to_worst,
    distinct_arms,
    example_rows,
    example_rows_note,
    renderers,
    rival_methods,
)
from eegsight.figures.scalp import can_be_mapped, electrodes_figure
from eegsight.reporting.exhibit import Exhibit
from eegsight.study.reader import Result

WIDE = 1000


def design(result: Result) -> Iterator[Exhibit]:
    """Figures 1 and 2."""
    entry = result.entry
    if stages := pipeline_stages(result):
        aid = "From EEG to pictures, with this study's sizes. Blue is CLIP space; red, VAE space."
        yield Exhibit("pipeline", "Pipeline", aid, pipeline_figure(stages))
    if entry.window is None or not has_evoked(result):
        return
    evoked = read_evoked(result)
    if can_be_mapped(evoked):
        aid = f"The method reads {len(entry.channels)} electrodes: {', '.join(entry.channels)}."
        yield Exhibit("electrodes", "Electrodes", aid, electrodes_figure(evoked, entry.channels))
    aid = "The stored epoch and the decoded window, under THINGS-EEG2's sequence of pictures."
    yield Exhibit("timing", "Timing", aid, timing_figure(evoked, entry.window))


def reconstructions(result: Result) -> Iterator[Exhibit]:
    """Figure 3, the arms side by side, and supplement 1, by the best decoder at hand."""
    if not (usable := renderers([result])):
        return
    renderer, arm = next(iter(usable.values())), result.method.main_arm
    everyone = {
        other.subject: (other, arm, renderer)
        for other in result.study.results(result.name)
        if renderer.serves(other, arm)
    }
    yield _side_by_side("participants", "Reconstructions by participant", everyone, renderer)
    arms = {label: (result, a, renderer) for a, label in distinct_arms(result, renderer).items()}
    if len(arms) > 1:
        yield _side_by_side("arms", f"Reconstructions by arm, {result.subject}", arms, renderer)
    if result.method.spaces:
        strips = []
        for title, rows in best_to_worst(agreement(result, arm)).items():
            decoded = Strip("Decoded", renderer.render(result, arm, rows, None))
            strips += [_seen(result, rows, f"{title}: seen"), decoded]
        aid = "Ordered by the cosine between predicted and true CLIP latents. Median is typical."
        yield Exhibit(
            "best-to-worst",
            f"Best, median and worst cases, {result.subject}",
            f"{aid} {renderer.describe([result])}",
            plate_figure(strips),
            renderer.mark([result]),
        )


def methods_side_by_side(results: Sequence[Result]) -> Iterator[Exhibit]:
    """Figure 4, for the kind of pictures that most methods have, generated ones first."""
    choices = [
        (renderer, rivals)
        for result in results
        for renderer in renderers([result]).values()
        if len(rivals := rival_methods(result, renderer)) > 1
    ]
    if choices:
        renderer, rivals = max(
            choices, key=lambda c: (c[0].decoder is not None, c[0] is not IMPORTED, len(c[1]))
        )
        rows = {label: (r, r.method.main_arm, own) for label, (r, own) in rivals.items()}
        subject = next(iter(rivals.values()))[0].subject
        yield _side_by_side("methods", f"Reconstructions by method, {subject}", rows, renderer)


def latents(result: Result) -> Iterator[Exhibit]:
    """Figures 5 to 7."""
    for space in result.method.fusion:
        yield Exhibit(
            f"alpha-{space}",
            f"Choice of α, {space.upper()} space",
            "Development PCC. Grey lines are participants; the peak of their mean is the frozen α.",
            alpha_figure(result.study, result.name, space),
        )
    for space in (s for s in result.method.spaces if f"windows/{s}" in result.arrays):
        yield Exhibit(
            f"windows-{space}",
            f"Time windows, {space.upper()} space, {result.subject}",
            "The linear anchor, refitted on ever longer windows. A rise is time that adds signal.",
            windows_figure(result, space),
        )
    for space in pcc_spaces(result):
        yield Exhibit(
            f"density-{space}",
            f"PCC per picture, {space.upper()} space, {result.subject}",
            "Gaussian densities with Scott's bandwidth. Dashed lines are means.",
            density_figure(result, space),
        )


def geometry(result: Result) -> Iterator[Exhibit]:
    """Figure 8 and supplement 2."""
    if not result.method.spaces:
        return
    true, predicted = directions(result, result.method.main_arm)
    matrices, concepts = similarity_matrices(true, predicted), result.study.test.concepts
    centred = " The training mean is subtracted." * (result.targets("clip").mean is not None)
    aid = (
        f"Cosine similarities of {len(matrices.rows)} test pictures, in Ward's order of the true "
        f"latents. True and predicted ones correlate at r = {matrices.agreement:.2f}.{centred}"
    )
    panels = zip(
        ("true", "predicted", "residual"), rsm_figures(matrices, concepts).items(), strict=True
    )
    for name, (title, figure) in panels:
        title = f"Similarity matrix, {result.subject}: {title}"
        yield Exhibit(f"rsm-{name}", title, aid, figure.update_layout(width=380))
    if len(true) >= MIN_PICTURES_TO_EMBED:
        figure = embedding_figure(joint_embedding(true, predicted, "t-SNE"), concepts, 0)
        figure.data = figure.data[1:]  # The first trace marks the app's selected picture.
        aid = f"Colours are five k-means clusters of the true latents.{centred}"
        yield Exhibit("tsne", f"Joint t-SNE, {result.subject}", aid, figure)


def brain(result: Result) -> Iterator[Exhibit]:
    """Supplement 3."""
    entry = result.entry
    if entry.window is None or not has_evoked(result):
        return
    used = read_evoked(result).pick(entry.channels, entry.window)
    if pcc_spaces(result):
        yield Exhibit(
            "eeg-patterns",
            f"EEG patterns by category, {result.subject}",
            "One row per picture and one block of time per electrode, z-scored over pictures; "
            "±1 is three SD.",
            patterns_figure(result, used).update_layout(width=WIDE),
        )


def _seen(result: Result, rows: Sequence[int], title: str = "Seen") -> Strip:
    test = result.study.test
    return Strip(title, [test.pictures[row] for row in rows], [test.concepts[row] for row in rows])


def _side_by_side(
    name: str, title: str, sources: dict[str, tuple[Result, str, Renderer]], renderer: Renderer
) -> Exhibit:
    results = [result for result, _, _ in sources.values()]
    rows = example_rows(count := len(results[0].study.test))
    strips = [
        Strip(label, own.render(r, arm, rows, None)) for label, (r, arm, own) in sources.items()
    ]
    aid = f"Test rows {', '.join(map(str, rows))}. {example_rows_note(count)}"
    figure = plate_figure([_seen(results[0], rows), *strips])
    return Exhibit(
        name, title, f"{aid} {renderer.describe(results)}", figure, renderer.mark(results)
    )
