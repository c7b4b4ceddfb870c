"""Controls, repetitions, confidence, and adaptation to a new participant."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from eegsight.analysis.controls import Controls
from eegsight.analysis.statistics import Estimate, estimate
from eegsight.analysis.sweeps import UNCHANGED, Sweep
from eegsight.figures.retrieval import SHARE_AXIS, error_bars
from eegsight.figures.style import BLUE, FAINT, GREY, ORANGE, SKY, finish, reference_line


def permutation_figure(label: str, found: Controls) -> go.Figure:
    figure = go.Figure(
        go.Histogram(x=found.permuted, marker_color=GREY, nbinsx=30, name="Permuted")
    )
    low, high = min(found.permuted.min(), found.value), max(found.permuted.max(), found.value)
    reference_line(
        figure,
        f"observed, p = {found.p:.3f}",
        BLUE,
        left=2 * found.value > low + high,
        x=found.value,
    )
    margin = 0.05 * (high - low) + 0.01
    xaxis = {"title": label, "range": [low - margin, high + margin]}
    return finish(figure, 280, xaxis=xaxis, yaxis_title="Permutations", margin={"t": 10})


def repetitions_figure(
    ranks: Mapping[int, list[np.ndarray]], n_way: int, chosen: int | None = None
) -> go.Figure:
    """Per level, each participant's ranks (groups of trials, pictures)."""
    figure = go.Figure()
    for k, colour in ((1, BLUE), (5, SKY)):
        estimates = [
            estimate(np.array([(r <= k).mean(axis=0) for r in own])) for own in ranks.values()
        ]
        _add_curve(figure, list(ranks), estimates, colour, f"Top-{k}")
        reference_line(figure, f"top-{k} chance" * (k == 5), y=min(1, k / n_way))
    if chosen:
        figure.add_vline(chosen, line={"color": FAINT, "width": 8}, layer="below")
    xaxis = {"type": "log", "title": "Repetitions averaged", "tickvals": list(ranks)}
    return finish(figure, xaxis=xaxis, yaxis=SHARE_AXIS | {"title": "Accuracy"})


def stability_figure(
    ranks: np.ndarray, resampled: np.ndarray, selected: int | None = None
) -> go.Figure:
    """Each picture's rank, within the middle 80 % of its ranks (resamples, pictures)."""
    low, high = np.quantile(resampled, [0.1, 0.9], axis=0)
    order = np.lexsort((high, ranks))
    places = np.arange(1, len(order) + 1)
    figure = go.Figure()
    spans = np.stack([low[order], high[order], np.full(len(order), np.nan)], axis=1).ravel()
    figure.add_scatter(
        x=places.repeat(3),
        y=spans,
        mode="lines",
        line_color=FAINT,
        name="Resampled",
        hoverinfo="skip",
    )
    figure.add_scatter(
        x=places,
        y=ranks[order],
        mode="markers",
        marker={"color": BLUE, "size": 5},
        name="All trials",
    )
    if selected is not None:
        marker = {"color": ORANGE, "size": 12}
        figure.add_scatter(
            x=places[order == selected],
            y=[ranks[selected]],
            mode="markers",
            marker=marker,
            name="Selected",
        )
    yaxis = {"type": "log", "title": "Rank", "tickvals": [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]}
    return finish(figure, 320, xaxis_title="Test pictures, best first", yaxis=yaxis)


def adaptation_figure(sweep: Sweep, k: int, n_way: int) -> go.Figure:
    figure, ranks = go.Figure(), sweep.ranks["pictures"]
    minutes = {label: cell.settings["adapt_minutes"] for label, cell in sweep.cells.items()}
    for kind, name, colour in (
        ("calibrate", "Calibrated, no labels", BLUE),
        ("finetune", "Fine-tuned", ORANGE),
    ):
        labels = sorted(
            (n for n, c in sweep.cells.items() if c.settings["adapt"] == kind),
            key=minutes.__getitem__,
        )
        estimates = [estimate((ranks[label] <= k).astype(float)) for label in labels]
        _add_curve(figure, [minutes[label] for label in labels], estimates, colour, name)
    ends = [min(minutes.values()), max(minutes.values())]
    levels = {
        "Not adapted": ((ranks[UNCHANGED] <= k).mean(), "dot"),
        "Chance": (min(1, k / n_way), "dash"),
    }
    for name, (level, dash) in levels.items():
        figure.add_scatter(
            x=ends, y=[level] * 2, mode="lines", line={"color": GREY, "dash": dash}, name=name
        )
    ticks = sorted({float(f"{value:.2g}") for value in minutes.values()})
    xaxis = {"type": "log", "title": "Minutes of the new participant's data", "tickvals": ticks}
    return finish(figure, xaxis=xaxis, yaxis=SHARE_AXIS | {"title": f"Top-{k}"})


def stability_picture(stability: np.ndarray, side: int = 192) -> Image.Image:
    """Black is 0 and white 1."""
    grey = Image.fromarray((255 * stability).round().astype(np.uint8))
    return grey.resize((side, side), Image.Resampling.BILINEAR).convert("RGB")


def _add_curve(
    figure: go.Figure, x: list[float], estimates: list[Estimate], colour: str, name: str
) -> None:
    bars = error_bars(estimates) | {"color": colour, "thickness": 1}
    y = [e.mean for e in estimates]
    figure.add_scatter(x=x, y=y, error_y=bars, mode="lines+markers", line_color=colour, name=name)
