"""Losses over training."""

import numpy as np
import plotly.graph_objects as go

from eegsight.figures.style import BLUE, finish, plain
from eegsight.study.reader import Result


def loss_figures(result: Result) -> list[go.Figure]:
    """One figure per trained network."""
    figures = []
    for name in (name for name in result.arrays.names if name.startswith("loss/")):
        losses = result.arrays[name]
        line = go.Scatter(x=np.arange(1, len(losses) + 1), y=losses, line_color=BLUE)
        title = f"Training loss, {plain(name.removeprefix('loss/'))} stream"
        figures.append(finish(go.Figure(line), 280, xaxis_title="Epoch", yaxis_title=title))
    return figures
