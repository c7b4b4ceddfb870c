"""What all figures share. Colours are Okabe and Ito's, and read on light and dark pages."""

import base64
import html
from typing import Any

import plotly.graph_objects as go

BLUE, ORANGE, GREEN, PINK, SKY, RED = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
)
GREY = "#8A8F98"
FAINT = "rgba(138,143,152,0.35)"
CATEGORICAL = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
SPACE_COLOURS = {"clip": BLUE, "vae": RED}
DIVERGING, SEQUENTIAL = "RdBu_r", "Viridis"


def plain(text: str) -> str:
    """Plotly reads tags in labels; this keeps a user's text as text."""
    return html.escape(text, quote=False)


def tint(colour: str) -> str:
    return "rgba({},{},{},0.15)".format(*bytes.fromhex(colour[1:]))


def data_url(webp: bytes) -> str:
    return "data:image/webp;base64," + base64.b64encode(webp).decode()


def finish(figure: go.Figure, height: int = 380, **layout: Any) -> go.Figure:
    figure.update_layout(
        height=height,
        margin={"l": 10, "r": 10, "t": 40, "b": 10},
        legend={"orientation": "h", "yanchor": "bottom", "y": 1.01, "x": 0},
    )
    return figure.update_layout(**layout)


def reference_line(
    figure: go.Figure, label: str, colour: str = GREY, *, left: bool = False, **at: float
) -> None:
    """A labelled dashed line across the plot, at `x=` or `y=`."""
    ((axis, value),) = at.items()
    across = "y" if axis == "x" else "x"
    ends = {f"{axis}0": value, f"{axis}1": value, f"{across}0": 0, f"{across}1": 1}
    frame = {f"{across}ref": f"{across} domain"}
    figure.add_shape(
        type="line", line={"color": colour, "dash": "dash", "width": 1.5}, **ends, **frame
    )
    figure.add_annotation(
        text=label,
        showarrow=False,
        font={"color": colour, "size": 12},
        xanchor="right" if left or axis == "y" else "left",
        yanchor="top" if axis == "x" else "bottom",
        **{axis: value, across: 1},
        **frame,
    )
