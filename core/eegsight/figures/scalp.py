"""Electrodes and values on a head seen from above (TDE-Net, figure 2 and supplement 4)."""

from collections.abc import Collection, Mapping

import numpy as np
import plotly.graph_objects as go
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist

from eegsight.analysis.evoked import Evoked
from eegsight.figures.style import BLUE, DIVERGING, FAINT, GREY, SEQUENTIAL, finish, plain

GRID = np.linspace(-1.05, 1.05, 180)
REACH = 0.3  # Colour is drawn only this near an electrode, in head radii.


def can_be_mapped(evoked: Evoked) -> bool:
    """Whether any electrode has a position: a measured one, or that of its 10-05 name."""
    return bool(np.isfinite(evoked.positions).any())


def electrodes_figure(evoked: Evoked, used: Collection[str]) -> go.Figure:
    unused = [name for name in evoked.channels if name not in used]
    return groups_figure(evoked, {"Used by the method": (used, BLUE), "Not used": (unused, FAINT)})


def groups_figure(evoked: Evoked, groups: Mapping[str, tuple[Collection[str], str]]) -> go.Figure:
    """Each group's electrodes in its colour."""
    figure = go.Figure()
    for name, (channels, colour) in groups.items():
        part = evoked.pick(list(channels))
        _add_electrodes(figure, part, name=name, marker={"color": colour, "size": 10})
    return _on_head(figure)


def scalp_figure(evoked: Evoked, values: np.ndarray, limits: tuple[float, float]) -> go.Figure:
    """One value per electrode, interpolated by thin-plate splines."""
    known = np.isfinite(evoked.positions[:, 0])
    places, pixels = evoked.positions[known], np.dstack(np.meshgrid(GRID, GRID)).reshape(-1, 2)
    distances = cdist(pixels, places)
    if np.linalg.matrix_rank(places - places[0], tol=1e-3) == 2:
        field = RBFInterpolator(places, values[known], smoothing=1e-9)(pixels)
    else:  # Electrodes along one line span no surface.
        field = values[known][distances.argmin(axis=1)].astype(float)
    field[(distances.min(axis=1) > REACH) | (np.hypot(*pixels.T) > GRID[-1])] = np.nan
    heatmap = go.Heatmap(
        z=field.reshape(len(GRID), -1).astype(np.float32),
        x=GRID,
        y=GRID,
        colorscale=DIVERGING if limits[0] < 0 else SEQUENTIAL,
        zmin=limits[0],
        zmax=limits[1],
        colorbar={"thickness": 10, "len": 0.7},
        hoverinfo="skip",
    )
    figure = go.Figure(heatmap)
    _add_electrodes(
        figure,
        evoked,
        marker={"color": "#222", "size": 5, "line": {"color": "white", "width": 1}},
        textfont={"color": "#111", "shadow": "0 0 3px white, 0 0 2px white"},
        customdata=values,
        hovertemplate="%{text}: %{customdata:.3g}<extra></extra>",
        showlegend=False,
    )
    return _on_head(figure)


def _add_electrodes(figure: go.Figure, evoked: Evoked, **style: object) -> None:
    trace = go.Scatter(
        x=evoked.positions[:, 0],
        y=evoked.positions[:, 1],
        mode="markers+text",
        text=[plain(name) for name in evoked.channels],
        textposition="top center",
        textfont_size=9,
        hovertemplate="%{text}<extra></extra>",
    )
    figure.add_trace(trace.update(**style))


def _on_head(figure: go.Figure) -> go.Figure:
    line, edge = {"color": GREY, "width": 1.5}, GRID[-1]
    figure.add_shape(type="circle", x0=-edge, x1=edge, y0=-edge, y1=edge, line=line)
    figure.add_shape(type="path", path=f"M -0.12 {edge} L 0 1.18 L 0.12 {edge}", line=line)
    axis = {"visible": False, "constrain": "domain", "fixedrange": True}
    return finish(
        figure,
        460,
        xaxis=axis | {"range": [-1.1, 1.1]},
        yaxis=axis | {"range": [-1.1, 1.2], "scaleanchor": "x"},
    )
