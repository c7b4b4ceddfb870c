"""The EEGSight app: `streamlit run app.py [-- STUDY…]`."""

import streamlit as st

from pages.shell.frame import show

PAGES = {
    "fusion_lab": "Fusion lab",
    "reconstructions": "Reconstructions",
    "ablations": "Ablations",
    "retrieval": "Retrieval",
    "geometry": "Geometry",
    "brain": "Brain",
    "trust": "Trust",
    "study": "Study",
}

pages = [st.Page(f"pages/{name}.py", title=title) for name, title in PAGES.items()]
show(st.navigation(pages, position="top"))
