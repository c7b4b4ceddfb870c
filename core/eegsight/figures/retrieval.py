"""Retrieval by participant, category and gallery size (MindAlign, figure 3)."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go

from eegsight.analysis.ablation import MetricByArm
from eegsight.analysis.retrieval import k_way_accuracy
from eegsight.analysis.statistics import Estimate, estimate
from eegsight.figures.style import BLUE, CATEGORICAL, GREY, SKY, finish, plain, reference_line, tint

SHARE_AXIS = {"tickformat": ".0%", "hoverformat": ".1%", "rangemode": "tozero"}
PATTERNS = ("", "/", ".")  # For more methods than colours.


def error_bars(estimates: Sequence[Estimate]) -> dict[str, Any]:
    """Of shares, so cut off at 0 and 1."""
    return {
        "array": [min(e.high, 1) - e.mean for e in estimates],
        "arrayminus": [e.mean - max(e.low, 0) for e in estimates],
        "color": GREY,
        "thickness": 1.5,
    }


def top_k_figure(ranks: Mapping[str, np.ndarray], n_way: int, title: str = "") -> go.Figure:
    """Top-1 and top-5 with 95 % intervals, for groups of ranks (participants, pictures)."""
    figure = go.Figure()
    for k, colour in ((1, BLUE), (5, SKY)):
        estimates = [estimate((own <= k).astype(float)) for own in ranks.values()]
        figure.add_bar(
            x=list(map(plain, ranks)),
            y=[e.mean for e in estimates],
            error_y=error_bars(estimates),
            marker_color=colour,
            name=f"Top-{k}",
        )
    _chance(figure, [1 / n_way, min(1, 5 / n_way)])
    axes = {
        "xaxis": {"type": "category", "title": title},
        "yaxis": SHARE_AXIS | {"title": "Accuracy"},
    }
    return finish(figure, 380, **axes)


def gallery_size_figure(ranks: np.ndarray, n_way: int) -> go.Figure:
    """Exact top-1 among k pictures, from ranks (participants, pictures) among `n_way`."""
    sizes = np.unique(np.geomspace(2, n_way, 16).round().astype(int))
    estimates = [estimate(k_way_accuracy(ranks, n_way, k)) for k in sizes]
    band = [max(e.low, 0) for e in estimates] + [min(e.high, 1) for e in reversed(estimates)]
    figure = go.Figure()
    figure.add_scatter(
        x=[*sizes, *sizes[::-1]],
        y=band,
        mode="none",
        fill="toself",
        fillcolor=tint(BLUE),
        name="95 % interval",
        hoverinfo="skip",
    )
    figure.add_scatter(
        x=sizes, y=[e.mean for e in estimates], mode="lines", line_color=BLUE, name="Top-1"
    )
    line = {"color": GREY, "dash": "dash"}
    figure.add_scatter(x=sizes, y=1 / sizes, mode="lines", line=line, name="Chance")
    ticks = [size for size in (2, 5, 10, 20, 50, 100, 500, 1000) if size < 0.8 * n_way] + [n_way]
    xaxis = {"type": "log", "title": "Pictures in the gallery", "tickvals": ticks}
    return finish(figure, xaxis=xaxis, yaxis=SHARE_AXIS | {"title": "Accuracy"})


def methods_figure(title: str, metric: MetricByArm) -> go.Figure:
    """A bar for each method and participant, then the methods' means."""
    figure = go.Figure()
    looks = cycle((colour, pattern) for pattern in PATTERNS for colour in CATEGORICAL)
    subjects = sorted({subject for own in metric.subjects.values() for subject in own})
    for (method, means), (colour, pattern) in zip(metric.means.items(), looks, strict=False):
        figure.add_bar(
            x=[*map(plain, metric.subjects[method]), "Mean"],
            y=[*means, means.mean()],
            marker={"color": colour, "pattern_shape": pattern},
            name=plain(method),
        )
    _chance(figure, [metric.chance or 0])
    xaxis = {"type": "category", "categoryarray": [*map(plain, subjects), "Mean"]}
    return finish(figure, 340, showlegend=True, xaxis=xaxis, yaxis=SHARE_AXIS | {"title": title})


def _chance(figure: go.Figure, levels: Sequence[float]) -> None:
    """Named in the legend, because bars would hide a label on the line."""
    for level in levels:
        reference_line(figure, "", y=level)
    figure.add_scatter(
        x=[None], y=[None], mode="lines", line={"color": GREY, "dash": "dash"}, name="Chance"
    )
