import streamlit as st

from eegsight.analysis.geometry import (
    EMBEDDERS,
    MIN_PICTURES_TO_EMBED,
    directions,
    joint_embedding,
    similarity_matrices,
)
from eegsight.analysis.retrieval import picture_ranks
from eegsight.figures.geometry import embedding_figure, rsm_figures
from eegsight.reporting.mindalign import categories
from eegsight.reporting.trust import noise_ceilings
from pages.shell.components import Cell, Group, gallery
from pages.shell.exhibits import show_exhibits
from pages.shell.session import choose, current_view
from pages.shell.widgets import chart, exploring, heading, note, notice, switch

FIXED = ("Categories", "Noise ceiling")  # At the frozen α, around the mean.

view = current_view()
result, test = view.result, view.study.test
with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
    part = switch("View", ["Similarity matrices", "Categories", "Noise ceiling", *EMBEDDERS])
    centred = (
        part not in FIXED
        and result.targets("clip").mean is not None
        and st.toggle(
            "Subtract the training mean",
            value=True,
            help="CLIP latents share a large mean that hides differences. The paper keeps it.",
        )
    )
alpha = None if part in FIXED else exploring(view, "clip")
true, predicted = directions(result, view.arm, alpha, centred)


def select_clicked() -> None:
    for point in st.session_state.embedding.selection.points:
        if "customdata" in point:
            choose(picture=point["customdata"])


if part == "Categories":
    whose = switch("Participants", ["All participants", "This participant"])
    if not show_exhibits(categories(result, whose == "All participants")):
        notice("These pictures have one category. A pictures.json beside them can give more.")
elif part == "Noise ceiling":
    if not show_exhibits(noise_ceilings(result)):
        notice("A noise ceiling needs at least two participants.")
elif part not in EMBEDDERS:
    matrices = similarity_matrices(true, predicted)
    figures = rsm_figures(matrices, test.concepts)
    for (title, figure), column in zip(figures.items(), st.columns(3), strict=True):
        with column:
            heading(title)
            chart(figure, key=title)
    note(
        f"Cosine similarity between {len(matrices.rows)} test pictures, in Ward's order of true "
        f"latents. Blocks that recur in the middle are structure that the EEG kept (r = "
        f"{matrices.agreement:.2f})."
    )
elif len(test) < MIN_PICTURES_TO_EMBED:
    notice(f"{part} needs at least {MIN_PICTURES_TO_EMBED} test pictures.")
else:
    with st.spinner(f"Computing {part}; the result is kept.", show_time=True):
        embedding = joint_embedding(true, predicted, part)
    plot, picture = st.columns([4, 1])
    with plot:
        chart(
            embedding_figure(embedding, test.concepts, view.row),
            "Click a point to see its picture. Colours are five k-means clusters of the true "
            "latents. Read neighbourhoods only: distances in this map mean little.",
            key="embedding",
            on_select=select_clicked,
            selection_mode="points",
        )
    with picture:
        rank = picture_ranks(result, view.arm, alpha)[view.row]
        card = Group(
            test.concepts[view.row], [Cell(test.pictures[view.row], view.row)], f"rank {rank}"
        )
        gallery(view, [card], "cards", "clicked")
