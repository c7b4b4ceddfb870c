from collections.abc import Sequence

import streamlit as st

from eegsight.analysis.ablation import comparable_scorings
from eegsight.analysis.published import TDENET_TABLES
from eegsight.analysis.scores import Scoring, pcc_spaces, scorings
from eegsight.decode.decoders import usable_decoders
from eegsight.figures.ablations import alpha_figure, arms_figure, density_figure
from eegsight.figures.score_tables import (
    PUBLISHED_SOURCE,
    Standings,
    arm_standings,
    method_standings,
    published_table,
)
from eegsight.methods.sweeps import GROUPS
from eegsight.reporting import mindalign
from pages.shell.exhibits import show_exhibits, show_sweep
from pages.shell.session import cached, current_view
from pages.shell.widgets import (
    GENERATE,
    RUN_TDENET,
    chart,
    exploring,
    heading,
    lacking,
    note,
    show_table,
    switch,
)

SWEEPS = {
    "modules": "Encoder modules",
    "transfer": "Transfer from pretraining",
    "decoder": "Pretraining's decoder and mask",
    "text-alpha": "MindAlign's text α",
    "backbone": "Backbone",
    "captions": "Captions",
}
NO_IMAGE_METRICS = "No pictures have been scored yet. This adds PixCorr, SSIM and the other six:"

view = current_view()
study, result, method = view.study, view.result, view.result.method
bar = st.container(horizontal=True, horizontal_alignment="distribute")
with bar:
    views = ["Arms", "Participants", "Methods", "Sweeps", "Fusion α", "PCC densities", "Published"]
    part = switch("View", views)


def choose_scoring(options: Sequence[Scoring | None]) -> Scoring | None:
    labelled = {option.label if option else "Latents": option for option in options}
    with bar:
        return labelled[switch("Scores of", list(labelled))]


def show_standings(standings: Standings) -> None:
    columns = st.columns(2)
    for index, (metric, by_arm) in enumerate(standings.metrics.items()):
        with columns[index % 2]:
            figure = arms_figure(metric, by_arm, standings.labels)
            chart(figure, mark=standings.about, key=metric)
    note("Mean and 95 % interval. Grey dots are participants.")
    show_table(standings.summary())
    if standings.has_differences:
        heading(f"Difference from {standings.labels[standings.reference]}")
        show_table(standings.differences())


if part in ("Arms", "Participants"):
    of_pictures = scorings(study.results(result.name))
    if options := [*of_pictures, *[None] * bool(method.spaces)]:
        standings = cached(arm_standings, study, result.name, choose_scoring(options))
        if part == "Arms":
            show_standings(standings)
        else:
            labels = standings.labels
            arm = st.selectbox("Arm", list(labels)[::-1], format_func=labels.__getitem__, width=220)
            show_table(standings.participants(arm))
    if not of_pictures and (usable_decoders(result) or not method.spaces):
        lacking(NO_IMAGE_METRICS, GENERATE)
    if part == "Arms" and len(method.arms) == 1:
        lacking("This method has one arm. TDE-Net has five to compare:", RUN_TDENET)
elif part == "Methods":
    if (comparable := comparable_scorings(study)) and (scoring := choose_scoring(comparable)):
        show_standings(cached(method_standings, study, result.name, scoring))
    else:
        lacking(NO_IMAGE_METRICS, GENERATE)
elif part == "Sweeps":
    with bar:
        kind = st.selectbox(
            "Sweep", SWEEPS, format_func=SWEEPS.__getitem__, label_visibility="collapsed", width=300
        )
    show_sweep(result, kind, GROUPS.get(kind, [kind]))
elif part == "Fusion α" and method.fusion:
    for space, column in zip(method.fusion, st.columns(len(method.fusion)), strict=True):
        with column:
            chart(alpha_figure(study, result.name, space, view.alphas.get(space)))
    note(
        "Grey lines are participants. The peak of their mean, on development data, is the frozen α."
    )
elif part == "Fusion α":
    lacking("This method fuses nothing, so it has no fusion α. TDE-Net does:", RUN_TDENET)
elif part == "PCC densities" and not pcc_spaces(result):
    lacking(
        "This method predicts no CLIP or VAE latent, so it has no PCC. TDE-Net does:", RUN_TDENET
    )
elif part == "PCC densities":
    for space, column in zip(method.spaces, st.columns(len(method.spaces)), strict=True):
        with column:
            chart(density_figure(result, space, view.alphas.get(space)))
            exploring(view, space)
    note(f"Correlation with the true latent for {result.subject}; dashed lines are means.")
else:
    for published in TDENET_TABLES:
        heading(f"{PUBLISHED_SOURCE} {published.source}")
        show_table(published_table(published), f"{PUBLISHED_SOURCE} {published.source}.")
    show_exhibits(mindalign.published())
