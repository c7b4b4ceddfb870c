"""The Fusion lab's Generate button. Its pictures go to the cache, never into the study."""

import streamlit as st

from eegsight.data.pictures import open_picture, to_webp
from eegsight.decode.decoders import NEEDS, Decoder, Job, usable_decoders
from eegsight.decode.stored import DECODER_LABELS
from eegsight.errors import EEGSightError, explain, require_training_extra
from eegsight.figures.provenance import batch_mark
from eegsight.study.decodes import DecoderName
from eegsight.study.reader import Result
from pages.shell import session
from pages.shell.components import Cell, Group, gallery
from pages.shell.widgets import heading, note, notice

SHOWN_SIDE = 768


def generate_panel(view: session.View) -> None:
    if session.is_public():
        return
    heading("Generate this picture")
    result = view.result
    if not (usable := usable_decoders(result)):
        notice(f"No decoder takes this method's latents. {' '.join(NEEDS.values())}")
        return
    bar = st.container(horizontal=True, vertical_alignment="bottom")
    name = bar.selectbox("Decoder", usable, format_func=DECODER_LABELS.__getitem__, width=180)
    model = bar.text_input("Model: hub id or folder", placeholder="That of the targets", width=320)
    try:
        require_training_extra("Generating pictures")
        source = model.strip().strip("\"'") or None
        decoder = _decoder(result.study.revision, result.name, name, source, result)
        job = decoder.job(result, view.arm, view.alphas)
        is_missing = bool(job.kept.missing([view.row]))
        if bar.button("Generate", type="primary", disabled=not is_missing) and is_missing:
            _render(decoder, job, view.row)
            st.rerun()
    except (EEGSightError, OSError, MemoryError) as error:
        notice(explain(error) or "", problem=True)
        return
    alphas = ", ".join(
        f"α {space.upper()} = {view.alphas.get(space, fusion.alpha):.2f}"
        for space, fusion in result.method.fusion.items()
        if name == "unclip" or space == "vae"
    )
    what = f"{decoder.label} at {alphas}" if alphas else decoder.label
    if is_missing:
        note(f"{what}. The first picture also loads the model, and may have to download it.")
        return
    picture = to_webp(open_picture(job.kept.path(view.row)), SHOWN_SIDE, 90)
    test, mark = view.study.test, f"{what}. {batch_mark([result])}".strip()
    cells = [Cell(test.pictures[view.row], view.row, "Seen"), Cell(picture, view.row, "Generated")]
    gallery(view, [Group(test.concepts[view.row], cells)], "pair", "generated", mark)
    note(f"{mark} The picture is kept, and comes back with these values.")


@st.cache_resource(max_entries=1, show_spinner=False)  # One model in memory at a time.
def _decoder(
    study: str, method: str, name: DecoderName, model: str | None, _result: Result
) -> Decoder:
    return Decoder(name, _result, model)


def _render(decoder: Decoder, job: Job, row: int) -> None:
    bar = st.progress(0.0, "Loading the model, then decoding")
    try:
        for _ in decoder.render(job, [row], lambda share: bar.progress(share, "Denoising")):
            pass
    finally:
        bar.empty()
