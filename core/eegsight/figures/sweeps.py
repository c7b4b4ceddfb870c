"""Accuracy over time windows, and the scalp regions (MindAlign, figure 5)."""

from collections.abc import Sequence

import plotly.graph_objects as go

from eegsight.analysis.evoked import Evoked
from eegsight.analysis.statistics import estimate
from eegsight.analysis.sweeps import Sweep
from eegsight.data.regions import REGIONS, in_region
from eegsight.figures.retrieval import SHARE_AXIS, error_bars
from eegsight.figures.scalp import groups_figure
from eegsight.figures.style import CATEGORICAL, finish, reference_line

# Each kind's legend, and how much its end counts toward the time that it is drawn at.
WINDOW_KINDS = {
    "cumulative": ("From the start to t", 1),
    "post-onset": ("From t to the end", 0),
    "sliding": ("100 ms around t", 0.5),
}


def window_sweeps_figure(sweeps: Sequence[Sweep], k: int, n_way: int) -> go.Figure:
    figure = go.Figure()
    for sweep in sweeps:
        (name, share), colour = (
            WINDOW_KINDS[sweep.name],
            CATEGORICAL[[*WINDOW_KINDS].index(sweep.name)],
        )
        windows = [next(iter(cell.settings.values())) for cell in sweep.cells.values()]
        hits = ((sweep.ranks["pictures"][label] <= k).astype(float) for label in sweep.cells)
        estimates = list(map(estimate, hits))
        figure.add_scatter(
            x=[1000 * (start + share * (stop - start)) for start, stop in windows],
            y=[e.mean for e in estimates],
            error_y=error_bars(estimates) | {"color": colour, "thickness": 1, "width": 2},
            mode="lines+markers",
            line_color=colour,
            name=name,
            text=list(sweep.cells),
            hovertemplate="%{text}: %{y}<extra></extra>",
        )
    reference_line(figure, "chance", y=min(1, k / n_way))
    yaxis = SHARE_AXIS | {"title": f"Top-{k}"}
    return finish(figure, showlegend=True, xaxis_title="t, ms after picture onset", yaxis=yaxis)


def regions_figure(evoked: Evoked) -> go.Figure:
    groups = zip(REGIONS, CATEGORICAL, strict=False)
    return groups_figure(
        evoked, {r: (in_region(r, evoked.channels), colour) for r, colour in groups}
    )
