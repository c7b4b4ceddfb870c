"""Decoding epochs that a visitor uploads. They stay in that visitor's session."""

import tempfile
from itertools import islice
from pathlib import Path
from typing import Any

import streamlit as st

from eegsight.data.pictures import open_picture, to_webp
from eegsight.decode.nearest import best_columns
from eegsight.decode.new_latents import available
from eegsight.errors import EEGSightError
from eegsight.names import split_names
from eegsight.pipeline.predicting import Model, Prediction, has_model
from pages.shell import session
from pages.shell.components import Cell, Group, gallery
from pages.shell.widgets import lacking, note, notice

# Not EEGLAB's .set, which can name any other file on the server as its data.
TYPES = ("fif", "npy", "npz", "pt", "pkl")
MAX_SHOWN = 12


def decode_upload(view: session.View) -> None:
    everyone = (own for name in view.study.methods for own in view.study.results(name))
    result = next(filter(has_model, (view.result, *everyone)), None)
    if result is None:
        lacking("This study has no stored model:", "eegsight run linear --data DIR --out STUDY")
        return
    entry = result.entry
    assert entry.window is not None
    note(
        f"With the {result.name} model of {result.subject}. It reads {entry.window[0]:g} to "
        f"{entry.window[1]:g} s at {entry.sfreq:g} Hz or more, from {', '.join(entry.channels)}."
    )
    upload = st.file_uploader("Epochs: FIF, .npy, .npz, or a data set's own file", TYPES)
    with st.expander("Options"):
        options: dict[str, Any] = {"average": st.toggle("All trials show one picture")}
        if not session.is_public():
            folder = st.text_input("A folder of pictures to rank, in place of the test pictures")
            options["gallery"] = folder.strip().strip("\"'") or None
        note("A bare array has no labels, and needs these:")
        with st.container(horizontal=True):
            options["ch_names"] = split_names(st.text_input("Channels, with commas")) or None
            options["sfreq"] = st.number_input("Rate, Hz", value=None)
            options["tmin"] = st.number_input("First sample, s", value=None)
            options["unit"] = st.selectbox("Unit", ["V", "mV", "uV"])
    if upload is None:
        return
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"upload-epo.{upload.name.rpartition('.')[2].lower()}")
        path.write_bytes(upload.getbuffer())
        try:
            with st.spinner("Decoding"):
                prediction = session.cached(Model, result, None, "auto").predict(path, **options)
        except EEGSightError as error:
            notice(str(error).replace(str(path), upload.name), problem=True)
            return
    _show(view, prediction)


def _show(view: session.View, prediction: Prediction) -> None:
    candidates, made = prediction.candidates, []
    if {"preview", "nearest"} & set(available(prediction.result, prediction.latents)):
        kind, pictures = prediction.reconstructions()
        made = [Cell(to_webp(own, 192), view.row, kind) for own in islice(pictures, MAX_SHOWN)]

    def candidate(rank: int, row: int) -> Cell:
        label = f"{rank}. {candidates.concepts[row]}"
        if candidates.pictures is None:
            return Cell(view.study.test.pictures[row], row, label)
        picture = open_picture(candidates.pictures.folder / candidates.ids[row], 192)
        return Cell(to_webp(picture, 192), view.row, label)

    groups = [
        Group(
            f"Query {query + 1}",
            [*made[query : query + 1], *(candidate(*pair) for pair in enumerate(rows, 1))],
            f"{prediction.repetitions[query]} averaged",
        )
        for query, rows in enumerate(best_columns(prediction.scores[:MAX_SHOWN], 5).tolist())
    ]
    gallery(view, groups, "rows", "predicted")
    count = len(prediction.scores)
    rest = f" These are the first {MAX_SHOWN} of {count}; eegsight predict gives all." * (
        count > MAX_SHOWN
    )
    note(f"The five best of {len(candidates.ids)} pictures for each query.{rest}")
