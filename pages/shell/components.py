"""The two browser-side components: the live lab and the clickable gallery."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import streamlit as st

from eegsight.figures.lab import Lab
from eegsight.figures.style import data_url
from eegsight.study.reader import Study
from pages.shell import session
from pages.shell.downloads import offer_figure
from pages.shell.widgets import asset

CARDS_PER_BAND = 8


@dataclass(frozen=True)
class Cell:
    image: bytes  # WebP.
    row: int  # The test picture that a click selects.
    label: str = ""
    mark: Literal["", "selected", "correct"] = ""


@dataclass(frozen=True)
class Group:
    title: str
    cells: Sequence[Cell]
    detail: str = ""


def fusion_lab(view: session.View) -> None:
    def remember_alphas() -> None:
        alphas = st.session_state["lab"].get("alphas") or {}
        for space, fusion in view.result.method.fusion.items():
            alpha = alphas.get(space)
            session.choose(**{f"alpha_{space}": None if alpha == fusion.alpha else alpha})

    data = session.cached(Lab, view.result).frame(view.row) | {
        "study": session.identity(view.study),
        "result": session.identity(view.result),
        "thumbnails": session.cached(_thumbnails, view.study),
        "alphas": view.alphas,
    }
    _mount("lab", asset("lab.html"), "lab", data, on_alphas_change=remember_alphas)


def gallery(
    view: session.View,
    groups: Sequence[Group],
    layout: Literal["cards", "rows", "pair", "tiles"],
    key: str,
    mark: str = "",
) -> None:
    """`mark` says, in the downloads, what the pictures are."""
    encoded = [
        asdict(group) | {"cells": [asdict(c) | {"image": data_url(c.image)} for c in group.cells]}
        for group in groups
    ]
    data = {"layout": layout, "groups": encoded, "concepts": view.study.test.concepts}
    with st.container(gap=None):
        _mount("gallery", '<div class="gallery"></div>', key, data)
        offer_figure(lambda: _plate(groups, layout), mark)


def _plate(groups: Sequence[Group], layout: str) -> Any:
    """Rows stay rows. Cards become columns, in bands."""
    from eegsight.figures.plates import Strip, plate_figure

    if layout not in ("cards", "tiles"):
        return plate_figure(
            [Strip(g.title, [c.image for c in g.cells], [c.label for c in g.cells]) for g in groups]
        )
    strips = []
    for start in range(0, len(groups), CARDS_PER_BAND):
        band = groups[start : start + CARDS_PER_BAND]
        for index, cells in enumerate(zip(*(group.cells for group in band), strict=False)):
            labels = [c.label if index else g.title for g, c in zip(band, cells, strict=True)]
            strips.append(
                Strip("Seen" * (not index and layout == "cards"), [c.image for c in cells], labels)
            )
    return plate_figure(strips)


def _thumbnails(study: Study) -> list[dict[str, str]]:
    return [
        {"image": data_url(study.test.thumbnails[row]), "label": concept}
        for row, concept in enumerate(study.test.concepts)
    ]


def _mount(name: str, html: str, key: str, data: Any, **callbacks: Callable[[], None]) -> None:
    component = st.components.v2.component(
        f"eegsight_{name}", html=html, css=asset(f"{name}.css"), js=asset(f"{name}.js")
    )
    component(
        key=key,
        data=[data],  # Streamlit would import pandas to look through a dictionary.
        on_picture_change=lambda: session.choose(picture=st.session_state[key].get("picture")),
        **callbacks,  # type: ignore[arg-type]
    )
