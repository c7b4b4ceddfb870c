"""Similarity matrices and joint embeddings (TDE-Net, figure 8 and supplement 2)."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from eegsight.analysis.geometry import Similarities
from eegsight.figures.style import CATEGORICAL, DIVERGING, GREY, SEQUENTIAL, finish, plain


def rsm_figures(matrices: Similarities, concepts: Sequence[str]) -> dict[str, go.Figure]:
    """Truth and prediction on one colour scale, and their residual on a symmetric one."""
    residual = matrices.predicted - matrices.true
    low = float(min(matrices.true.min(), matrices.predicted.min()))
    largest = float(np.abs(residual).max())
    labels = [f"{plain(concepts[row])} ({row})" for row in matrices.rows]

    def heatmap(values: np.ndarray, scale: str, zmin: float, zmax: float) -> go.Figure:
        bar = {"orientation": "h", "y": -0.02, "yanchor": "top", "thickness": 10, "len": 0.8}
        trace = go.Heatmap(
            z=values,
            x=labels,
            y=labels,
            colorscale=scale,
            zmin=zmin,
            zmax=zmax,
            colorbar=bar,
            hovertemplate="%{y}<br>%{x}<br>%{z:.2f}<extra></extra>",
        )
        hidden = {"visible": False, "constrain": "domain", "type": "category"}
        rows = hidden | {"autorange": "reversed", "scaleanchor": "x"}
        return finish(go.Figure(trace), 420, xaxis=hidden, yaxis=rows, margin={"t": 0})

    return {
        "Pictures": heatmap(matrices.true, SEQUENTIAL, low, 1),
        "Predicted from EEG": heatmap(matrices.predicted, SEQUENTIAL, low, 1),
        "Predicted − pictures": heatmap(residual, DIVERGING, -largest, largest),
    }


def embedding_figure(
    embedding: Mapping[str, np.ndarray], concepts: Sequence[str], selected: int
) -> go.Figure:
    """Truth as dots and predictions as open diamonds. `customdata` holds each point's row."""
    points, clusters = embedding["points"], embedding["clusters"]
    figure = go.Figure()
    x, y = points[:, selected].T
    figure.add_scatter(
        x=x,
        y=y,
        mode="lines+markers",
        line={"color": GREY, "width": 2},
        marker={"symbol": "circle-open", "size": 22},
        name=plain(concepts[selected]),
        hoverinfo="skip",
    )
    kinds = (("Picture", "circle"), ("Predicted from EEG", "diamond-open"))
    for part, (name, symbol) in zip(points, kinds, strict=True):
        figure.add_scatter(
            x=part[:, 0],
            y=part[:, 1],
            mode="markers",
            marker={"symbol": symbol, "size": 9, "color": [CATEGORICAL[c] for c in clusters]},
            unselected={"marker": {"opacity": 1}},
            name=name,
            text=[plain(concept) for concept in concepts],
            customdata=list(range(len(concepts))),
            hovertemplate="%{text}",
        )
    return finish(figure, 520, xaxis_visible=False, yaxis_visible=False, dragmode="pan")
