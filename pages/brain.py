import numpy as np
import streamlit as st

from eegsight.analysis.evoked import has_evoked, read_evoked
from eegsight.figures.brain import butterfly_figure, patterns_figure, timing_figure, windows_figure
from eegsight.figures.scalp import can_be_mapped, electrodes_figure, scalp_figure
from eegsight.figures.sweeps import WINDOW_KINDS
from eegsight.reporting import trust
from pages.shell.exhibits import show_exhibits, show_sweep
from pages.shell.session import cached, current_view
from pages.shell.widgets import RUN_TDENET, chart, heading, lacking, note, notice, switch

NO_POSITIONS = (
    "These channels have neither positions nor 10-05 names, so they cannot be placed on a head."
)

view = current_view()
result, entry = view.result, view.result.entry


def show_evoked() -> None:
    concept = view.study.test.concepts[view.row]
    with st.container(horizontal=True, vertical_alignment="center", gap="large"):
        alone = switch("Pictures", ["All test pictures", "Selected picture"]) == "Selected picture"
        response = evoked.data[view.row] if alone else evoked.data.mean(axis=0)
        sample = st.select_slider(
            "Moment of the scalp map",
            range(len(evoked.times)),
            int(np.abs(evoked.times - 0.11).argmin()),
            format_func=lambda index: f"{1000 * evoked.times[index]:.0f} ms",
        )
    lines, scalp = st.columns([3, 2])
    with lines:
        chart(butterfly_figure(evoked, response, entry.channels, evoked.times[sample]))
    with scalp:
        limit = float(np.abs(response).max()) or 1
        if can_be_mapped(evoked):
            chart(scalp_figure(evoked, response[:, sample], (-limit, limit)))
        else:
            notice(NO_POSITIONS)
    shown = concept if alone else "all test pictures"
    note(f"The mean response to {shown}. Blue electrodes are those that the method reads.")


def show_electrodes() -> None:
    head, timing = st.columns(2, vertical_alignment="center")
    with head:
        if can_be_mapped(evoked):
            chart(electrodes_figure(evoked, entry.channels))
        note(f"The method reads {len(entry.channels)} electrodes: {', '.join(entry.channels)}.")
    with timing:
        assert entry.window is not None
        chart(
            timing_figure(evoked, entry.window),
            "The top row is THINGS-EEG2's design: 100 ms per picture, five a second, so an epoch "
            "also holds responses to the pictures around its own (orange).",
        )


def show_patterns() -> None:
    chart(
        patterns_figure(result, evoked.pick(entry.channels, entry.window)),
        "One row per picture, one block of time per electrode, z-scored over pictures (±1 is three "
        "SD). Vertical bands within a group are responses that its pictures share.",
    )


def show_weights() -> None:
    if not show_exhibits(trust.weights_and_patterns(result)):
        notice(NO_POSITIONS)


def show_decoding() -> None:
    names = (result.name, *view.study.methods)
    name = next((n for n in names if "time/ranks" in view.study.results(n)[0].trust), None)
    if name is None:
        lacking("The linear decoder adds this:", "eegsight run linear --data DIR --out STUDY")
        return
    if name != result.name:
        notice(f"This comes with the linear decoders. It is that of {name}.")
    with st.spinner("Testing clusters"):
        show_exhibits(cached(trust.time_resolved, view.study.results(name)[0]))


def show_windows() -> None:
    show_sweep(result, "windows", WINDOW_KINDS)
    if spaces := [space for space in result.method.spaces if f"windows/{space}" in result.arrays]:
        heading(f"PCC by time window, {result.subject}")
        for space, column in zip(spaces, st.columns(len(spaces)), strict=True):
            with column:
                chart(windows_figure(result, space))
        note("The linear anchor, refitted on ever longer windows. A rise is time that adds signal.")


parts = {
    "Decoding over time": show_decoding,
    "Windows": show_windows,
    "Regions": lambda: show_sweep(result, "regions", ["regions"]),
    "Bands": lambda: show_sweep(result, "bands", ["bands"]),
}
if entry.window is None:
    lacking(
        "These results were imported without their EEG. A run on recordings adds it:", RUN_TDENET
    )
else:
    if has_evoked(result):
        evoked = read_evoked(result)
        parts = {
            "Evoked": show_evoked,
            "Electrodes": show_electrodes,
            "EEG patterns": show_patterns,
            "Weights and patterns": show_weights,
        } | parts
    else:
        note("This study was shared without its EEG, so there are no responses or scalp maps.")
    parts[switch("View", list(parts))]()
