from collections.abc import Sequence

import numpy as np
import streamlit as st

from eegsight.analysis.retrieval import picture_ranks
from eegsight.analysis.scores import agreement
from eegsight.figures.reconstructions import distinct_arms, renderers
from eegsight.study.reader import Result
from pages.shell.components import Cell, Group, gallery
from pages.shell.session import current_view
from pages.shell.widgets import exploring, heading, note, notice, switch

PER_PAGE = 24
N_COLUMNS = 7
N_CASES = 6

view = current_view()
result, test = view.result, view.study.test
everyone = view.study.results(result.name)
with st.container(horizontal=True, horizontal_alignment="distribute"):
    part = switch("View", ["Gallery", "Participants", "Arms", "Best to worst"])
    available = renderers(everyone if part == "Participants" else [result])
    renderer = available[switch("Decoder", list(available))]
alpha = exploring(view, renderer.space) if renderer.follows_alpha else None
at_frozen = " Shown at the frozen α." * (renderer.space in view.alphas and alpha is None)
note(renderer.explanation + at_frozen)

clip_alpha = view.alphas.get("clip") if renderer.space == "clip" else None
ranks = picture_ranks(result, view.arm, clip_alpha)
cosines = agreement(result, view.arm, clip_alpha)


def seen(row: int, label: str = "") -> Cell:
    return Cell(test.pictures[row], row, label, "selected" if row == view.row else "")


def decoded(source: Result, arm: str, rows: Sequence[int]) -> list[Cell]:
    return list(map(Cell, renderer.render(source, arm, rows, alpha), rows))


def pairs(rows: Sequence[int], key: str) -> None:
    cards = [
        Group(test.concepts[row], [seen(row), cell], f"rank {ranks[row]}")
        for row, cell in zip(rows, decoded(result, view.arm, rows), strict=True)
    ]
    gallery(view, cards, "cards", key)


def side_by_side(sources: dict[str, tuple[Result, str]]) -> None:
    spaced = np.linspace(0, len(test) - 1, N_COLUMNS).round().astype(int).tolist()
    default = [*(row for row in dict.fromkeys(spaced) if row != view.row)][: N_COLUMNS - 1]
    others = st.multiselect(
        "Pictures beside the selected one",
        range(len(test)),
        default,
        format_func=lambda row: f"{test.concepts[row]} ({row})",
        max_selections=12,
    )
    rows = list(dict.fromkeys([view.row, *others]))
    groups = [Group("Seen", [seen(row, test.concepts[row]) for row in rows])]
    groups += [Group(label, decoded(*source, rows)) for label, source in sources.items()]
    gallery(view, groups, "rows", "side_by_side")


if part == "Gallery":
    orders = {
        "Best rank first": np.lexsort((-cosines, ranks)),
        "Worst rank first": np.lexsort((cosines, -ranks)),
        "Row order": np.arange(len(test)),
    }
    with st.container(horizontal=True, vertical_alignment="bottom"):
        wanted = st.text_input("Search concepts and categories", width=260).strip().casefold()
        order = orders[st.selectbox("Sort", list(reversed(orders)), width=180)].tolist()
        found = [
            r for r in order if wanted in f"{test.concepts[r]} {test.categories[r]}".casefold()
        ]
        start = st.selectbox(
            f"Of {len(found)} pictures",
            range(0, len(found), PER_PAGE),
            format_func=lambda first: f"{first + 1}–{min(first + PER_PAGE, len(found))}",
            width=140,
        )
    if found:
        pairs(found[start : start + PER_PAGE], "pairs")
        note("Seen on the left, decoded on the right. The rank is by CLIP latent; 1 is best.")
    else:
        notice("No concept or category contains that text.")
elif part == "Participants":
    side_by_side({other.subject: (other, view.arm) for other in everyone})
    note("Each row is decoded from another participant's EEG, by a model fitted to them.")
elif part == "Arms":
    side_by_side({label: (result, arm) for arm, label in distinct_arms(result, renderer).items()})
    note(f"Arms with the same {renderer.space.upper()} latent give the same picture: one row.")
else:
    order, count = np.argsort(-cosines).tolist(), max(1, min(N_CASES, len(test) // 3))
    starts = {"Best": 0, "Median": (len(order) - count) // 2, "Worst": len(order) - count}
    for title, start in starts.items():
        heading(title)
        pairs(order[start : start + count], title)
    note(
        "Ordered by the cosine between predicted and true CLIP latents. Median is what is typical."
    )
