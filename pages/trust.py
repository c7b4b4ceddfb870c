import numpy as np
import streamlit as st

from eegsight.analysis import confidence
from eegsight.reporting import mindalign, trust
from pages.shell.components import Cell, Group, gallery
from pages.shell.exhibits import show_exhibits, show_sweep
from pages.shell.session import cached, choose, current_view
from pages.shell.widgets import heading, lacking, note, switch, table

MAX_SHOWN = 24
AT_FROZEN = "Shown at the frozen α."
NEEDS_TRIALS = (
    "This needs at least two repetitions of each test picture, from a run with resamples above 0. "
    "Imported latents come without their trials."
)

view = current_view()
result, test = view.result, view.study.test


def pick_picture() -> None:
    st.session_state.trusted = view.row
    st.selectbox(
        "Picture",
        range(len(test)),
        format_func=lambda row: f"{test.concepts[row]} ({row})",
        key="trusted",
        on_change=lambda: choose(picture=st.session_state.trusted),
        width=240,
    )


def show_controls() -> None:
    everyone = switch("Whose", ["This participant", "All participants"]) == "All participants"
    show_exhibits(cached(trust.control_scores, result, everyone))
    show_exhibits(trust.picture_controls(result))


def show_repetitions() -> None:
    if len(by_level := confidence.ranks_by_repetitions(result)) < 2:
        lacking(NEEDS_TRIALS)
        return
    curve, numbers = st.columns([3, 2], gap="large")
    with numbers:
        level = st.select_slider("Repetitions averaged", list(by_level), 1)
        pick_picture()
        ranks = by_level[level]
        table(
            [result.subject, f"{level} averaged", f"All {result.entry.repetitions}"],
            [
                *(
                    (
                        f"Top-{k}",
                        *(f"{(own <= k).mean():.1%}" for own in (ranks, by_level[max(by_level)])),
                    )
                    for k in (1, 5)
                ),
                (
                    "Median rank",
                    *(f"{np.median(own):g}" for own in (ranks, by_level[max(by_level)])),
                ),
                (
                    f"Rank of {test.concepts[view.row]}",
                    ", ".join(map(str, ranks[:, view.row])),
                    by_level[max(by_level)][0, view.row],
                ),
            ],
        )
        note("One rank for each separate group of trials. Published figures average all 80.")
    with curve:
        show_exhibits(trust.repetitions(result, level))


def show_confidence() -> None:
    if (resampled := confidence.at_frozen_alpha(result, "resampled/ranks")) is None:
        lacking(NEEDS_TRIALS)
        return
    pick_picture()
    own = resampled[:, view.row]
    note(
        f"Over {len(own)} resamplings of its trials, this picture ranks {own.min()} to "
        f"{own.max()}, and is in the top five {(own <= 5).sum()} times."
    )
    if strips := trust.stability_strips(result, [view.row]):
        cells = [Cell(strip.pictures[0], view.row, strip.title) for strip in strips]
        gallery(view, [Group(test.concepts[view.row], cells)], "rows", "stability")
        note(trust.STABILITY_AID)
    show_exhibits(trust.rank_stability(result, view.row))


def show_shortlist() -> None:
    if not (levels := confidence.shortlist_levels(result)):
        others = [
            m for m in view.study.methods if confidence.shortlist_levels(view.study.results(m)[0])
        ]
        reason = next((text for text in result.entry.notes if "shortlist" in text), "")
        lacking(
            reason
            or "A shortlist needs training concepts that the fit has not touched."
            + f" These methods have one: {', '.join(others)}." * bool(others),
            None
            if reason
            else "eegsight run METHOD --data DIR --out STUDY --set shortlist=true --name NAME",
        )
        return
    with st.container(horizontal=True, gap="large"):
        pick_picture()
        rate = st.slider("Holds the picture seen, %", 50, 99, 90) / 100
        default = int(result.trust["shortlist/levels"][-1])
        level = (
            st.select_slider("Repetitions averaged", levels, default)
            if len(levels) > 1
            else default
        )
    found = confidence.shortlists(result, rate, level)
    rows = found.of(view.row).tolist()
    outcome = "with" if view.row in rows else "without"
    heading(f"{len(rows)} of {len(test)} pictures, {outcome} the one seen")
    cards = [
        Group(
            test.concepts[row],
            [Cell(test.thumbnails[row], row, "", "correct" if row == view.row else "")],
            "✓" * (row == view.row),
        )
        for row in rows[:MAX_SHOWN]
    ]
    gallery(view, cards, "tiles", "shortlist")
    promise = f"Not guaranteed: {found.caveat}." if found.caveat else "The rate holds on average."
    shown = f"The first {MAX_SHOWN}. " * (len(rows) > MAX_SHOWN)
    note(f"{shown}{promise} Too few concepts for a rate give the whole gallery.")
    show_exhibits(trust.shortlist_coverage(result))


def show_methods() -> None:
    if not show_exhibits(mindalign.method_tables([result])):
        lacking(
            "This study has one method. Add another:",
            "eegsight run dual-teacher --data DIR --out STUDY",
        )


parts = {
    "Controls": show_controls,
    "Repetitions": show_repetitions,
    "Confidence": show_confidence,
    "Shortlist": show_shortlist,
    "All methods": show_methods,
    "New participants": lambda: show_sweep(result, "adaptation", ["adaptation"]),
}
parts[switch("View", list(parts))]()
if view.alphas:
    note(AT_FROZEN)
