from html import escape
from pathlib import Path

import streamlit as st

from eegsight.errors import explain
from eegsight.figures.provenance import flat_settings, pipeline_stages, provenance
from pages.shell import session
from pages.shell.widgets import heading, notice, table

result = session.current_view().result

if stages := pipeline_stages(result):
    steps = (
        "".join(
            f'<p class="{kind}"><b>{escape(title)}</b>{escape(text)}</p>'
            for title, text, kind in stage
        )
        for stage in stages
    )
    st.html(f'<div class="es-flow">{"".join(f"<div>{step}</div>" for step in steps)}</div>')

left, right = st.columns([3, 2], gap="large")
with left:
    heading("Provenance")
    table([], provenance(result))
    heading("Open another study")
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
with right:
    if result.method.settings:
        heading("Settings")
        table([], flat_settings(result.method.settings))
