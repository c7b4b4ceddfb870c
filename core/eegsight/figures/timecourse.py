"""Decoding over time, and representational agreement within its noise ceiling."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from eegsight.analysis.patterns import Agreement
from eegsight.analysis.timecourse import LEVEL, Timecourse
from eegsight.figures.style import BLUE, DIVERGING, FAINT, ORANGE, finish, reference_line

AFTER_ONSET = "ms after picture onset"


def diagonal_figure(found: Timecourse) -> go.Figure:
    times, accuracy = 1000 * found.seconds, found.accuracy.diagonal()
    figure = go.Figure(
        go.Scatter(x=times, y=accuracy, mode="lines", line_color=BLUE, name="Accuracy")
    )
    marked = np.where(found.p_diagonal < LEVEL, min(accuracy.min(), 0.5) - 0.02, np.nan)
    look = {"mode": "lines+markers", "line": {"color": ORANGE, "width": 4}, "marker_size": 4}
    figure.add_scatter(x=times, y=marked, name=f"Cluster, p < {LEVEL}", hoverinfo="skip", **look)
    reference_line(figure, "chance", y=0.5)
    return finish(
        figure,
        420,
        xaxis_title=AFTER_ONSET,
        yaxis={"title": "Pairwise accuracy", "tickformat": ".0%"},
    )


def generalisation_figure(found: Timecourse) -> go.Figure:
    times, reach = 1000 * found.seconds, float(np.abs(found.accuracy - 0.5).max())
    figure = go.Figure()
    figure.add_heatmap(
        z=found.accuracy,
        x=times,
        y=times,
        colorscale=DIVERGING,
        zmin=0.5 - reach,
        zmax=0.5 + reach,
        colorbar={"thickness": 10, "tickformat": ".0%"},
        hovertemplate="Fitted at %{y:.0f} ms, tested at %{x:.0f} ms: %{z:.1%}<extra></extra>",
    )
    figure.add_contour(
        z=(found.p_matrix < LEVEL).astype(np.int8),
        x=times,
        y=times,
        contours={"start": 0.5, "end": 0.5, "coloring": "none"},
        line={"color": "#111", "width": 1.5},
        showlegend=False,
        hoverinfo="skip",
    )
    xaxis = {"title": f"Tested, {AFTER_ONSET}", "constrain": "domain"}
    yaxis = {"title": "Fitted, ms", "scaleanchor": "x", "constrain": "domain"}
    return finish(figure, 420, xaxis=xaxis, yaxis=yaxis, margin={"t": 10})


def ceiling_figure(found: Mapping[str, Agreement]) -> go.Figure:
    names, figure = list(found), go.Figure()
    figure.add_bar(
        x=names,
        y=[own.upper - own.lower for own in found.values()],
        base=[own.lower for own in found.values()],
        marker_color=FAINT,
        width=0.6,
        name="Noise ceiling",
    )
    figure.add_scatter(
        x=[name for name, own in found.items() for _ in own.correlations],
        y=np.concatenate([own.correlations for own in found.values()]),
        mode="markers",
        marker={"color": BLUE, "size": 9, "opacity": 0.7},
        name="Participant",
    )
    reference_line(figure, "chance", y=0)
    return finish(figure, yaxis_title="Spearman's ρ with the pictures' RSM")
