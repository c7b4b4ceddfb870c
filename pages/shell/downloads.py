"""Download buttons. A file is made only when its button is clicked, and says what it shows."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from eegsight.figures.export import NEEDS_BROWSER, can_draw, draw, for_print
from eegsight.figures.provenance import origin_mark
from eegsight.figures.tables import Table
from pages.shell import session

SUFFIXES = {"LaTeX": "tex"}


def start_page(title: str) -> None:
    st.session_state.offered = {"page": re.sub(r"\W+", "-", title.lower()), "count": 0}


def offer_figure(make: Callable[[], Any], mark: str = "") -> None:
    mark = f"{_study_mark()} {mark}".strip()

    def as_file(kind: str) -> bytes:
        figure = for_print(make(), mark)
        return figure.to_html().encode() if kind == "html" else next(draw([figure], [kind]))[kind]

    if can_draw():
        _offer({label: partial(as_file, label.lower()) for label in ("SVG", "PDF", "PNG")})
    else:
        _offer({"HTML": partial(as_file, "html")}, f"For SVG, PDF and PNG: {NEEDS_BROWSER}")


def offer_table(table: Table, source: str | None) -> None:
    caption = f"{source or _study_mark()} {table.aid}".strip()
    _offer({"CSV": partial(table.csv, caption), "LaTeX": partial(table.latex, caption)})


def _study_mark() -> str:
    view = session.current_view()
    alphas = (f"α {space.upper()} = {alpha:.2f}" for space, alpha in view.alphas.items())
    exploring = f" Saved while exploring {', '.join(alphas)}." * bool(view.alphas)
    selected = f"Selected: {view.result.name}, {view.result.subject}."
    return f"{origin_mark(view.result)} {selected}{exploring}"


def _offer(files: Mapping[str, Callable[[], bytes]], hint: str | None = None) -> None:
    offered = st.session_state.offered
    offered["count"] += 1
    name = f"{offered['page']}-{offered['count']}"
    with st.container(horizontal=True, horizontal_alignment="right", key=f"downloads-{name}"):
        for label, make in files.items():
            file = f"eegsight-{name}.{SUFFIXES.get(label, label.lower())}"
            st.download_button(
                label,
                make,
                file,
                key=file,
                help=hint,
                on_click="ignore",
                type="tertiary",
                icon=":material/download:",
            )
