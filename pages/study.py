from html import escape
from pathlib import Path

import streamlit as st

from eegsight.errors import explain
from eegsight.figures.plates import pipeline_figure
from eegsight.figures.provenance import flat_settings, pipeline_stages, provenance
from eegsight.reporting.methods_text import methods_paragraph
from pages.shell import session
from pages.shell.downloads import offer_figure
from pages.shell.uploads import decode_upload
from pages.shell.widgets import heading, note, notice, switch, table

view = session.current_view()
result = view.result


def show_provenance() -> None:
    steps = (
        "".join(
            f'<p class="{kind}"><b>{escape(title)}</b>{escape(text)}</p>'
            for title, text, kind in stage
        )
        for stage in pipeline_stages(result)
    )
    if flow := "".join(f"<div>{step}</div>" for step in steps):
        with st.container(gap=None):
            st.html(f'<div class="es-flow">{flow}</div>')
            offer_figure(lambda: pipeline_figure(pipeline_stages(result)))
    left, right = st.columns([3, 2], gap="large")
    with left:
        heading("Provenance")
        table([], provenance(result))
        heading("Methods text")
        note(methods_paragraph(result))
    with right:
        if result.method.settings:
            heading("Settings")
            table([], flat_settings(result.method.settings))


def open_another() -> None:
    with st.form("open", border=False):
        folder = st.text_input(
            "Folder on the computer that runs this app", placeholder="studies/mine"
        )
        if st.form_submit_button("Open") and folder.strip():
            try:
                path = Path(folder.strip().strip("\"'")).expanduser()
                session.load_study(path)
            except Exception as error:
                notice(explain(error) or f"That is not a usable path ({error}).", problem=True)
            else:
                if path not in session.study_paths():
                    session.study_paths().append(path)
                session.choices().clear()
                session.choose(study=session.study_paths().index(path))
                st.rerun()


parts = {"Provenance": show_provenance, "Decode an upload": lambda: decode_upload(view)}
parts |= {} if session.is_public() else {"Open another study": open_another}
parts[switch("View", list(parts))]()
