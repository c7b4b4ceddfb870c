"""What surrounds every page: title, origin of the data, choice of method and participant."""

import threading
from collections.abc import Callable, Sequence
from html import escape
from importlib import import_module
from typing import Any

import streamlit as st

from eegsight.errors import EEGSightError
from pages.shell import downloads, session
from pages.shell.widgets import asset, lacking, notice

QUESTIONS = {
    "Fusion lab": "Pick a picture, then drag α to mix the linear anchor with each learned stream.",
    "Reconstructions": "What was seen, beside what was decoded from the EEG.",
    "Ablations": "What each stream adds to the linear anchor.",
    "Retrieval": "Whether the EEG picks out what was seen, among pictures new to the model.",
    "Geometry": "Whether predictions keep the arrangement of the pictures in CLIP space.",
    "Brain": "Where and when the EEG carries the picture.",
    "Study": "Where these results come from.",
}
NEED_LATENTS = ("Fusion lab", "Retrieval", "Geometry")


def show(page: Any) -> None:
    st.set_page_config(f"{page.title} · EEGSight", "👁️", layout="wide")
    st.logo(asset("logo.svg"), size="large")
    st.html(f"<style>{asset('theme.css')}</style>")
    try:
        _header(page.title)
        downloads.start_page(page.title)
        if not session.current_study().methods:
            lacking("This study has no results yet. Its command continues where it stopped.")
        elif page.title in NEED_LATENTS and not session.current_view().result.method.spaces:
            lacking(
                "This method was imported as finished pictures, and this page needs latents. "
                "Reconstructions and Ablations show it."
            )
        else:
            page.run()
    except EEGSightError as error:
        notice(str(error), problem=True)
    session.write_url()
    _warm_up()


def _header(title: str) -> None:
    bar = st.container(horizontal=True, vertical_alignment="bottom")
    heading = bar.container(width="stretch")
    paths = session.study_paths()
    with bar:
        current = session.index_choice("study", len(paths))
        _selector("Study", "study", range(len(paths)), current, lambda i: paths[i].resolve().name)
        study = session.current_study()
        if study.methods:
            result = session.current_view().result
            _selector("Method", "method", study.methods, result.name)
            _selector("Participant", "subject", study.subjects(result.name), result.subject)
    origin = study.manifest.origin
    heading.html(
        f'<div class="es-title"><h1>{escape(title)}</h1>'
        f'<span class="es-badge {origin}">{origin.capitalize()} EEG</span>'
        f"<p>{QUESTIONS[title]}</p></div>"
    )


def _selector(
    label: str, key: str, options: Sequence[Any], current: Any, name: Callable[[Any], str] = str
) -> None:
    if len(options) > 1:
        widget = f"select_{key}"
        st.session_state[widget] = current
        st.selectbox(
            label,
            options,
            format_func=name,
            key=widget,
            on_change=lambda: session.choose(**{key: st.session_state[widget]}),
            width=160,
        )


@st.cache_resource(show_spinner=False)
def _warm_up() -> None:
    """Import what the other pages need once the first one is on screen."""

    def load() -> None:
        for module in (
            "ablations",
            "geometry",
            "brain",
            "scalp",
            "reconstructions",
            "score_tables",
        ):
            import_module(f"eegsight.figures.{module}")
        graphs = import_module("plotly.graph_objects")
        graphs.Figure([graphs.Scatter(), graphs.Heatmap()]).to_json()

    threading.Timer(0.3, load).start()
