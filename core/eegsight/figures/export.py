"""Figures as files for print, each marked with where its data came from."""

import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import plotly.graph_objects as go

from eegsight.errors import EEGSightError
from eegsight.figures.style import plain

WIDTH, PNG_SCALE = 640, 3
_MARK_LINE = 14
NEEDS_BROWSER = (
    "Figures are drawn by Chrome, Chromium or Edge, and none was found. Install one, run "
    "`plotly_get_chrome`, or set BROWSER_PATH to one."
)


@cache
def can_draw() -> bool:
    from choreographer.browsers.chromium import Chromium

    return bool(Chromium.find_browser(skip_local=False))


def for_print(figure: go.Figure, mark: str) -> go.Figure:
    """A copy on white, of a fixed size, with `mark` in a strip of its own along the top."""
    figure = go.Figure(figure)
    layout = figure.layout
    width, top = layout.width or WIDTH, layout.margin.t or 0
    lines = textwrap.wrap(mark, width // 6)
    strip = _MARK_LINE * len(lines) + 12
    # A title's place is measured from the figure's edge, which an annotation's is not.
    text = {"text": "<br>".join(map(plain, lines)), "font": {"size": 10, "color": "#666"}}
    place = {"x": 1, "xanchor": "right", "y": 1, "yanchor": "top", "pad": {"t": 12, "r": 8}}
    figure.update_layout(
        template="simple_white",
        font={"family": "Helvetica, Arial, sans-serif", "size": 12},
        width=width,
        height=(layout.height or 380) + strip,
        margin_t=top + strip,
        title={**text, **place},
    )
    figure.layout.template.layout.shapedefaults = None  # They would fill and fade every shape.
    return figure


def draw(figures: Sequence[go.Figure], formats: Sequence[str]) -> Iterator[dict[str, bytes]]:
    """Each figure as `svg`, `pdf` or `png` files, all drawn in one run of the browser."""
    if not can_draw():
        raise EEGSightError(NEEDS_BROWSER)
    import kaleido

    with tempfile.TemporaryDirectory() as folder:
        paths = [
            {kind: Path(folder, f"{n}.{kind}") for kind in formats} for n in range(len(figures))
        ]
        jobs = [
            {"fig": figure, "path": path, "opts": {"scale": PNG_SCALE if kind == "png" else 1}}
            for figure, own in zip(figures, paths, strict=True)
            for kind, path in own.items()
        ]
        try:
            # MathJax would come from the internet, and would read names between $ as formulas.
            kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
        except Exception as error:  # The browser has many ways to fail.
            raise EEGSightError(
                f"The browser could not draw the figures ({error!r}). Run `plotly_get_chrome` to "
                "install one that works, or set BROWSER_PATH to one."
            ) from None
        for own in paths:
            yield {kind: path.read_bytes() for kind, path in own.items()}
