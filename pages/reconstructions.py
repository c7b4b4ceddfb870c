from collections.abc import Mapping, Sequence

import numpy as np
import streamlit as st

from eegsight.analysis.retrieval import picture_ranks
from eegsight.analysis.scores import agreement
from eegsight.errors import EEGSightError
from eegsight.figures.reconstructions import (
    Renderer,
    best_to_worst,
    distinct_arms,
    example_rows,
    renderers,
    rival_methods,
)
from eegsight.study.reader import Result
from pages.shell.components import Cell, Group, gallery
from pages.shell.session import current_view
from pages.shell.widgets import browse, exploring, heading, note, switch

PER_PAGE = 24

view = current_view()
result, test = view.result, view.study.test
has_latents = bool(result.method.spaces)
if not (available := renderers([result])):
    raise EEGSightError("The import of these pictures was interrupted. Repeat its command.")
with st.container(horizontal=True, horizontal_alignment="distribute"):
    parts = ["Gallery", "Participants", "Arms", "Methods", "Best to worst"]
    part = switch("View", parts if has_latents else ["Gallery", "Participants", "Methods"])
    renderer = available[switch("Decoder", list(available))]
follows_alpha = not renderer.decoder and part != "Methods"
alpha = exploring(view, renderer.spaces[0]) if follows_alpha else None
at_frozen = alpha is None and any(space in view.alphas for space in renderer.spaces)
rivals = rival_methods(result, renderer) if part == "Methods" else {}
shown = [result, *(other for other, _ in rivals.values())]
mark = renderer.mark(shown)
note(renderer.describe(shown) + " Shown at the frozen α." * at_frozen)

clip_alpha = alpha if renderer.spaces == ("clip",) else None
orders = {"Row order": np.arange(len(test))}
if has_latents:
    ranks = picture_ranks(result, view.arm, clip_alpha)
    cosines = agreement(result, view.arm, clip_alpha)
    orders["Worst rank first"] = np.lexsort((cosines, -ranks))
    orders["Best rank first"] = np.lexsort((-cosines, ranks))


def seen(row: int, label: str = "") -> Cell:
    return Cell(test.pictures[row], row, label, "selected" if row == view.row else "")


def decoded(source: Result, arm: str, by: Renderer, rows: Sequence[int]) -> list[Cell]:
    return list(map(Cell, by.render(source, arm, rows, alpha), rows))


def pairs(rows: Sequence[int], key: str) -> None:
    cards = [
        Group(test.concepts[row], [seen(row), cell], f"rank {ranks[row]}" if has_latents else "")
        for row, cell in zip(rows, decoded(result, view.arm, renderer, rows), strict=True)
    ]
    gallery(view, cards, "cards", key, mark)


def side_by_side(sources: Mapping[str, tuple[Result, str, Renderer]]) -> None:
    others = st.multiselect(
        "Pictures beside the selected one",
        range(len(test)),
        [row for row in example_rows(len(test)) if row != view.row],
        format_func=lambda row: f"{test.concepts[row]} ({row})",
        max_selections=12,
    )
    rows = list(dict.fromkeys([view.row, *others]))
    groups = [Group("Seen", [seen(row, test.concepts[row]) for row in rows])]
    groups += [Group(label, decoded(*source, rows)) for label, source in sources.items()]
    gallery(view, groups, "rows", "side_by_side", mark)


if part == "Gallery":
    pairs(browse(test, orders, PER_PAGE), "pairs")
    ranking = " The rank is by CLIP latent; 1 is best." * has_latents
    note(f"Seen on the left, decoded on the right.{ranking}")
elif part == "Participants":
    everyone = [r for r in view.study.results(result.name) if renderer.serves(r, view.arm)]
    side_by_side({other.subject: (other, view.arm, renderer) for other in everyone})
    note("Each row is decoded from another participant's EEG.")
elif part == "Arms":
    arms = distinct_arms(result, renderer)
    side_by_side({label: (result, arm, renderer) for arm, label in arms.items()})
    note("Arms that give this decoder the same latents have the same picture, and share a row.")
elif part == "Methods":
    side_by_side({name: (r, r.method.main_arm, by) for name, (r, by) in rivals.items()})
    note(f"Each method with such pictures of {result.subject}. The import command adds more.")
else:
    for title, rows in best_to_worst(cosines).items():
        heading(title)
        pairs(rows, title)
    note(
        "Ordered by the cosine between predicted and true CLIP latents. Median is what is typical."
    )
