"""Figures made of pictures or of boxes, which the app draws in HTML instead."""

import base64
import io
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go
from PIL import Image

from eegsight.figures.provenance import Step
from eegsight.figures.style import GREY, SPACE_COLOURS, plain, tint

CELL, GAP, TITLE_WIDTH, LABEL_HEIGHT = 120, 5, 130, 22


@dataclass(frozen=True)
class Strip:
    """A row of WebP pictures, with its title on the left and perhaps a label above each."""

    title: str
    pictures: Sequence[bytes]
    labels: Sequence[str] = ()


def plate_figure(strips: Sequence[Strip]) -> go.Figure:
    images, texts, top = [], [], 0
    for strip in strips:
        top += LABEL_HEIGHT * any(strip.labels)
        title = _wrapped(strip.title, 17)
        texts.append(_text(title, TITLE_WIDTH - 10, top + CELL / 2, xanchor="right", align="right"))
        for column, picture in enumerate(strip.pictures):
            left = TITLE_WIDTH + column * (CELL + GAP)
            box = {"x": left, "y": top, "sizex": CELL, "sizey": CELL, "xref": "x", "yref": "y"}
            images.append({"source": _portable(picture), "sizing": "stretch", **box})
            if strip.labels:
                label = plain(textwrap.fill(strip.labels[column], 20, max_lines=1, placeholder="…"))
                texts.append(_text(label, left + CELL / 2, top, yanchor="bottom"))
        top += CELL + GAP
    width = TITLE_WIDTH + max(len(strip.pictures) for strip in strips) * (CELL + GAP)
    return _canvas(width, top, images=images, annotations=texts)


def pipeline_figure(stages: Sequence[Sequence[Step]]) -> go.Figure:
    """Columns of boxes with arrows between them (TDE-Net, figure 1)."""
    wide, high, between = 160, 88, 30
    height = max(map(len, stages)) * (high + 10)
    boxes, texts = [], []
    for column, stage in enumerate(stages):
        left = 1 + column * (wide + between)
        if column:
            texts.append(_text("→", left - between / 2, height / 2, font_size=20))
        for row, (title, detail, space) in enumerate(stage):
            top = (height - len(stage) * (high + 10)) / 2 + row * (high + 10) + 5
            colour = SPACE_COLOURS.get(space, GREY)
            corners = {"x0": left, "x1": left + wide, "y0": top, "y1": top + high}
            boxes.append(
                {"type": "rect", "line_color": colour, "fillcolor": tint(colour), **corners}
            )
            text = f"<b>{plain(title)}</b><br>{_wrapped(detail, 25)}"
            texts.append(_text(text, left + wide / 2, top + high / 2))
    return _canvas(
        len(stages) * (wide + between) - between + 2, height, shapes=boxes, annotations=texts
    )


def _canvas(width: int, height: int, **layout: Any) -> go.Figure:
    """Axes in pixels from the top left."""
    return go.Figure(
        layout={
            "width": width + 20,
            "height": height + 20,
            "margin": dict.fromkeys("lrtb", 10),
            "xaxis": {"visible": False, "range": [0, width]},
            "yaxis": {"visible": False, "range": [height, 0]},
            **layout,
        }
    )


def _text(text: str, x: float, y: float, **style: Any) -> dict[str, Any]:
    return {"text": text, "x": x, "y": y, "showarrow": False, **style}


def _wrapped(text: str, width: int) -> str:
    text = text.replace("+ ", "+\N{NO-BREAK SPACE}")
    return "<br>".join(map(plain, textwrap.wrap(text, width, max_lines=7, placeholder="…")))


def _portable(webp: bytes) -> str:
    """Drawing programs do not read WebP inside an SVG file."""
    encoded = io.BytesIO()
    Image.open(io.BytesIO(webp), formats=["WEBP"]).convert("RGB").save(encoded, "JPEG", quality=92)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
