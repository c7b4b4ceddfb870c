"""What surrounds every page: title, origin of the data, choice of method and participant."""

import threading
import time
from collections.abc import Callable, Sequence
from html import escape
from importlib import import_module
from typing import Any

import streamlit as st

from eegsight.errors import EEGSightError
from eegsight.study.schema import WARNING
from pages.shell import downloads, session
from pages.shell.widgets import asset, lacking, notice

QUESTIONS = {
    "Fusion lab": "Pick a picture, then drag α to mix the linear anchor with each learned stream.",
    "Reconstructions": "What was seen, beside what was decoded from the EEG.",
    "Ablations": "What each part of a method adds.",
    "Retrieval": "Whether the EEG picks out what was seen, among pictures new to the model.",
    "Geometry": "Whether predictions keep the arrangement of the pictures in CLIP space.",
    "Brain": "Where and when the EEG carries the picture.",
    "Trust": "How much of a result comes from the EEG, and how sure each answer is.",
    "Study": "Where these results come from.",
}
FIRST_PAINT_SECONDS = 0.7  # Work for later pages waits this long, so as not to delay the first.
NEED_LATENTS = ("Fusion lab", "Retrieval", "Geometry", "Trust")


def show(page: Any) -> None:
    st.set_page_config(f"{page.title} · EEGSight", "👁️", layout="wide")
    st.logo(asset("logo.svg"), size="large")
    st.html(f"<style>{asset('theme.css')}</style>")
    outside = session.framed.set(True)
    try:
        downloads.start_page(page.title)
        _header(page.title)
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
    finally:
        session.framed.reset(outside)
    session.write_url()
    _warm_up()
    if "charted" not in st.session_state:
        st.session_state.charted = True
        time.sleep(FIRST_PAINT_SECONDS)
        with st.container(key="preload"):  # Hidden; the browser fetches Plotly while one reads.
            st.plotly_chart({"data": [{"type": "scatter", "y": [0]}]}, height=10)


def _header(title: str) -> None:
    bar = st.container(horizontal=True, vertical_alignment="bottom", key="header")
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
    for text in result.entry.notes if study.methods else ():
        if text.startswith(WARNING):
            notice(text, problem=True)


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
            width=190 if key == "method" else 140,
        )


@st.cache_resource(show_spinner=False)
def _warm_up() -> None:
    """Import what the other pages need once the first one is on screen."""

    def load() -> None:
        for module in ("figures.ablations", "figures.brain", "reporting.sweeps", "reporting.trust"):
            import_module(f"eegsight.{module}")
        graphs = import_module("plotly.graph_objects")
        graphs.Figure([graphs.Scatter(), graphs.Heatmap()]).to_json()

    threading.Timer(FIRST_PAINT_SECONDS, load).start()
