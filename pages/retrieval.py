import numpy as np
import streamlit as st

from eegsight.analysis.retrieval import caption_ranks, picture_ranks
from eegsight.reporting import mindalign
from pages.shell.components import Cell, Group, gallery
from pages.shell.exhibits import show_exhibits
from pages.shell.session import current_view
from pages.shell.widgets import browse, exploring, lacking, note, switch

PER_PAGE = 8
RUN_MINDALIGN = "eegsight run mindalign --data DIR --out STUDY"

view = current_view()
result, test = view.result, view.study.test
part = switch("View", ["Top five", "Captions", "Accuracy", "Methods", "Training"])


def one_page(ranks: np.ndarray) -> list[int]:
    """One page of rows, which starts at the selected picture unless they are sorted."""
    orders = {
        "From the selected": np.roll(np.arange(len(test)), -view.row),
        "Best rank first": np.argsort(ranks, kind="stable"),
        "Worst rank first": np.argsort(-ranks, kind="stable"),
    }
    return browse(test, orders, PER_PAGE)


def candidate(seen: int, other: int) -> Cell:
    label = f"{'✓ ' * (other == seen)}{test.concepts[other]}"
    return Cell(test.pictures[other], other, label, "correct" if other == seen else "")


if part == "Top five":
    alpha = exploring(view, "clip")
    ranks = picture_ranks(result, view.arm, alpha)
    rows = one_page(ranks)
    groups = [
        Group(
            test.concepts[row],
            [Cell(test.pictures[row], row, "Seen"), *(candidate(row, other) for other in found)],
            f"rank {ranks[row]} of {len(test)}",
        )
        for row, found in zip(rows, mindalign.candidates(result, rows, alpha).tolist(), strict=True)
    ]
    gallery(view, groups, "rows", "top_five")
    note("What was seen, then the five test pictures nearest the EEG. Green marks a hit.")
elif part == "Captions":
    if (caption_order := caption_ranks(result, view.arm)) is None:
        lacking("This method has no captions. MindAlign and its baselines do:", RUN_MINDALIGN)
    else:
        show_exhibits(mindalign.captions(result, one_page(caption_order)))
elif part == "Accuracy":
    show_exhibits(mindalign.accuracy(result))
elif part == "Methods":
    if not show_exhibits(mindalign.methods([result])):
        lacking(
            "This study has one method. Add a baseline, or the other protocol:",
            f"eegsight run nice --data DIR --out STUDY\n{RUN_MINDALIGN} --protocol across",
        )
    show_exhibits(mindalign.method_tables([result]))
else:
    channels, channel = result.entry.channels, None
    if "pretraining/trace" in result.arrays:
        channel = st.selectbox(
            "Electrode of the trace",
            range(len(channels)),
            mindalign.default_channel(result),
            format_func=channels.__getitem__,
            width=200,
        )
    if not show_exhibits(mindalign.training(result, channel)):
        lacking("This method trains no network. MindAlign does:", RUN_MINDALIGN)
