"""Similarity matrices and joint embeddings (TDE-Net, figure 8 and supplement 2)."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from eegsight.analysis.categories import CategorySimilarity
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


def category_figures(
    found: CategorySimilarity, concepts: Sequence[str]
) -> tuple[go.Figure, go.Figure]:
    """The similarities of pictures, ruled by category, and the mean of each block."""
    names, ends = list(map(plain, found.rows)), np.cumsum(list(map(len, found.rows.values())))
    middles = ends - (np.diff(ends, prepend=0) + 1) / 2
    shown = np.where(np.eye(ends[-1], dtype=bool), np.nan, found.matrix)
    low, high = np.nanquantile(shown, [0.01, 0.99])
    labels = [f"{plain(concepts[row])} ({row})" for rows in found.rows.values() for row in rows]
    hover = {"hovertemplate": "%{y}<br>%{x}<br>%{z:.2f}<extra></extra>", "colorscale": SEQUENTIAL}
    matrix = go.Figure(
        go.Heatmap(z=shown, x=labels, y=labels, zmin=low, zmax=high, colorbar_thickness=10, **hover)
    )
    for edge in ends[:-1] - 0.5:
        rule = {"type": "line", "line": {"color": "white", "width": 1}}
        matrix.add_shape(x0=edge, x1=edge, y0=-0.5, y1=ends[-1] - 0.5, **rule)
        matrix.add_shape(y0=edge, y1=edge, x0=-0.5, x1=ends[-1] - 0.5, **rule)
    blocks = go.Figure(
        go.Heatmap(
            z=found.blocks, x=names, y=names, texttemplate="%{z:.2f}", showscale=False, **hover
        )
    )
    square = {"type": "category", "constrain": "domain", "showgrid": False}
    for figure, axis in (
        (matrix, square | {"tickvals": middles, "ticktext": names}),
        (blocks, square),
    ):
        rows = axis | {"autorange": "reversed", "scaleanchor": "x"}
        finish(figure, 440, xaxis=axis, yaxis=rows, margin={"t": 0})
    return matrix, blocks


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
