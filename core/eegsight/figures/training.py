"""Losses over training, and what pretraining makes of a masked epoch."""

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from eegsight.figures.style import (
    BLUE,
    DIVERGING,
    GREY,
    ORANGE,
    finish,
    plain,
    reference_line,
    tint,
)
from eegsight.study.reader import Result

TRACES = {"Original": GREY, "Masked": ORANGE, "Reconstructed": BLUE}


def loss_figures(result: Result) -> dict[str, go.Figure]:
    """One figure per trained network or stage."""
    figures = {}
    stages = [name[5:] for name in result.arrays.names if name.startswith("loss/")]
    for stage in sorted(stages, key=lambda name: name != "pretraining"):
        losses, figure = result.arrays[f"loss/{stage}"], go.Figure()
        epochs = np.arange(1, len(losses) + 1)
        figure.add_scatter(x=epochs, y=losses, line_color=BLUE, name="Training")
        if (validation := result.arrays.get(f"validation/{stage}")) is not None:
            figure.add_scatter(x=epochs, y=validation, line_color=ORANGE, name="Validation")
            best = int(validation.argmin()) + 1
            reference_line(figure, "kept", left=best > len(epochs) / 2, x=best)
        xaxis = {"title": "Epoch", "dtick": 1 if len(epochs) < 8 else None}
        figures[stage] = finish(figure, 300, xaxis=xaxis, yaxis_title=f"Loss, {plain(stage)}")
    return figures


def trace_figure(result: Result, channel: int) -> go.Figure:
    """One validation epoch at one electrode, with its masked patches shaded."""
    times, mask = _milliseconds(result), result.arrays["pretraining/mask"]
    figure, half = go.Figure(), (times[1] - times[0]) / 2
    for (name, colour), trace in zip(
        TRACES.items(), result.arrays["pretraining/trace"], strict=True
    ):
        line = {"color": colour, "width": 1 if name == "Masked" else 2}
        figure.add_scatter(x=times, y=trace[channel], mode="lines", line=line, name=name)
    edges = np.flatnonzero(np.diff(mask.astype(int), prepend=0, append=0)).reshape(-1, 2)
    look = {"type": "rect", "yref": "y domain", "y0": 0, "y1": 1, "layer": "below", "line_width": 0}
    shapes = [
        look | {"x0": times[start] - half, "x1": times[stop - 1] + half, "fillcolor": tint(ORANGE)}
        for start, stop in edges
    ]
    title = f"{plain(result.entry.channels[channel])}, in SD"
    return finish(
        figure, 320, shapes=shapes, xaxis_title="ms after picture onset", yaxis_title=title
    )


def epoch_figure(result: Result) -> go.Figure:
    """The same epoch at every electrode."""
    figure = make_subplots(
        1, 3, shared_yaxes=True, subplot_titles=[*TRACES], horizontal_spacing=0.02
    )
    channels = list(map(plain, result.entry.channels))
    for column, epoch in enumerate(result.arrays["pretraining/trace"], 1):
        heatmap = go.Heatmap(
            z=epoch, x=_milliseconds(result), y=channels, coloraxis="coloraxis", name=""
        )
        figure.add_trace(heatmap, 1, column)
    scale = {
        "colorscale": DIVERGING,
        "cmin": -3,
        "cmax": 3,
        "colorbar": {"thickness": 10, "title": "SD"},
    }
    return finish(figure, 320, coloraxis=scale, xaxis2_title="ms after picture onset")


def _milliseconds(result: Result) -> np.ndarray:
    assert result.entry.window is not None
    n_times = len(result.arrays["pretraining/mask"])
    return 1000 * np.linspace(*result.entry.window, n_times, endpoint=False)
