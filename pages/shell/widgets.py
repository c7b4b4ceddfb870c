"""Small pieces that pages are made of. All text is escaped: none of it is read as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from html import escape
from typing import Any

import numpy as np
import streamlit as st

from eegsight.figures.tables import Table
from eegsight.privacy import without_folders
from eegsight.study.reader import Gallery
from pages.shell import session
from pages.shell.downloads import offer_figure, offer_table

RUN_TDENET = "eegsight run tdenet --data DIR --out STUDY"
GENERATE = "eegsight generate STUDY"


@cache
def asset(name: str) -> str:
    return (session.ROOT / "assets" / name).read_text("utf-8")


def heading(text: str) -> None:
    st.html(f'<h2 class="es-heading">{escape(text)}</h2>')


def note(text: str) -> None:
    """The one-line reading aid under a figure."""
    st.html(f'<p class="es-note">{escape(text)}</p>')


def notice(text: str, problem: bool = False) -> None:
    if problem and session.is_public():  # Errors name files, and visitors must not learn where.
        for study in session.study_paths():
            text = text.replace(str(study), study.name)
        text = without_folders(text)
    st.html(f'<div class="es-notice{" problem" * problem}" role="status">{escape(text)}</div>')


def lacking(text: str, command: str | None = None) -> None:
    """Say what the study lacks, and which command adds it."""
    notice(text)
    if command:
        st.code(command, language="bash")


def chart(figure: Any, aid: str | None = None, *, mark: str = "", **options: Any) -> Any:
    """`mark` says, in the downloads, what the figure's own labels do not."""
    # The toolbar's own download would not say where the data came from.
    config = {"displaylogo": False, "modeBarButtonsToRemove": ["lasso2d", "select2d", "toImage"]}
    with st.container(gap=None):
        event = st.plotly_chart(figure, config=config, **options)
        offer_figure(lambda: figure, mark)
    if aid:
        note(aid)
    return event


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first cell of each row is its heading."""
    show_table(Table(columns, list(rows)))


def show_table(content: Table, source: str | None = None) -> None:
    """`source` replaces the study's mark in the downloads, for figures from elsewhere."""
    with st.container(gap=None):
        st.html(f'<div class="es-table">{content.html()}</div>')
        offer_table(content, source)
    if content.aid:
        note(content.aid)


def switch(label: str, options: Sequence[str]) -> str:
    """A row of buttons of which one is on. Only the chosen part of a page is computed."""
    chosen = st.segmented_control(
        label, options, default=options[0], required=True, label_visibility="collapsed", wrap=True
    )
    return chosen or options[0]


def exploring(view: session.View, space: str) -> float | None:
    """The exploratory α of a space, if any, after saying so and offering the way back."""
    if (alpha := view.alphas.get(space)) is not None:
        with st.container(horizontal=True, vertical_alignment="center"):
            frozen = view.result.method.fusion[space].alpha
            notice(
                f"Exploratory α {space.upper()} = {alpha:.2f}. The frozen value is {frozen:.2f}."
            )
            reset = {f"alpha_{space}": None}
            st.button("Back to frozen", key=f"reset_{space}", on_click=session.choose, kwargs=reset)
    return alpha


def browse(test: Gallery, orders: Mapping[str, np.ndarray], per_page: int) -> list[int]:
    """Search, sorting and paging. Returns the rows of one page, or ends the page if none match."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        wanted = st.text_input("Search concepts and categories", width=260).strip().casefold()
        order = orders[st.selectbox("Sort", list(orders), width=200)].tolist()
        found = [
            r for r in order if wanted in f"{test.concepts[r]} {test.categories[r]}".casefold()
        ]
        start = st.selectbox(
            f"Of {len(found)} pictures",
            range(0, len(found), per_page),
            format_func=lambda first: f"{first + 1}–{min(first + per_page, len(found))}",
            width=140,
        )
    if not found:
        notice("No concept or category contains that text.")
        st.stop()
    return found[start : start + per_page]
