"""One training step, against the literal layers with PyTorch's default optimiser."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from benchmarks import literal, literal_mindalign
from benchmarks.timing import Row, row, timed
from eegsight.allocator import reusing_memory
from eegsight.models.alignment import Aligner
from eegsight.models.architecture import Architecture, Objective
from eegsight.models.dual_teacher import DualTeacher, FilterEncoder
from eegsight.models.encoder import EEGEncoder
from eegsight.models.graph import GraphEncoder, functional_graph, log_spectra
from eegsight.models.losses import cosine_loss, cosine_matrix, info_nce
from eegsight.models.schedule import Schedule
from eegsight.models.semantic import SemanticEncoder
from eegsight.models.stepping import make_optimizer, make_step

SCHEDULE = Schedule(epochs=1, batch_size=2, learning_rate=1e-4)
Loss = Callable[[], torch.Tensor]


def compare(name: str, model: nn.Module, fast: Loss, slow: Loss, repeats: int = 200) -> list[Row]:
    model.eval()
    torch.testing.assert_close(fast(), slow(), rtol=1e-4, atol=1e-5)
    optimizer = torch.optim.AdamW(model.train().parameters(), SCHEDULE.learning_rate)

    def literal_step() -> None:
        optimizer.zero_grad()
        slow().backward()
        optimizer.step()

    literal_step()
    baseline = timed(literal_step, repeats)[0]  # First: our allocator settings would help it.
    return [row(name, our_seconds(model, fast, repeats), "literal PyTorch layers", baseline)]


@reusing_memory()
def our_seconds(model: nn.Module, loss: Loss, repeats: int) -> float:
    """As the training loop takes its steps."""
    step = make_step(lambda _: loss(), make_optimizer(model, SCHEDULE, "cpu"), SCHEDULE, "cpu")
    step(unused := torch.empty(0))
    return timed(lambda: step(unused), repeats)[0]


def semantic() -> list[Row]:
    model, eeg, targets = SemanticEncoder(17, 80), torch.randn(64, 17, 80), torch.randn(64, 1024)
    return compare(
        "semantic-step",
        model,
        lambda: cosine_loss(model(eeg), targets),
        lambda: cosine_loss(literal.semantic_forward(model, eeg), targets),
    )


def graph() -> list[Row]:
    """Both sides build their graphs in the step, although training builds ours only once."""
    model, views = GraphEncoder(80), torch.randn(2, 32, 17, 80)

    def fast() -> torch.Tensor:
        spectra = log_spectra(views.flatten(0, 1))
        projected = model.project(model(spectra, functional_graph(spectra, 4)))
        return info_nce(cosine_matrix(*projected.chunk(2)) / 0.5)

    def slow() -> torch.Tensor:
        projected = (model.project(literal.graph_forward(model, view)) for view in views)
        return info_nce(cosine_matrix(*projected) / 0.5)

    return compare("graph-step", model, fast, slow, repeats=2000)


def contrastive() -> list[Row]:
    """Both on 256 epochs of 63 × 250, the dual teacher with the `paper` preset's stacks."""
    eeg, rows = torch.randn(256, 63, 250), torch.arange(256)
    layers = {"clip": 1, "text": 1, "blur": 11, "dino": 15}
    targets = {role: torch.randn(256, 1024 * count) for role, count in layers.items()}
    model = Aligner(EEGEncoder(Architecture(), np.ones((63, 3)), 250, 250, 1024), 1024, Objective())
    (mindalign,) = compare(
        "mindalign-step",
        model,
        lambda: model(eeg, targets, rows),
        lambda: literal_mindalign.loss(model, eeg, targets["clip"], targets["text"]),
        repeats=5,
    )
    dual = DualTeacher(FilterEncoder(63, 250, meg=False), {"blur": (12, 1024), "dino": (15, 1024)})
    seconds = our_seconds(dual, lambda: dual(eeg, targets, rows), 15)
    return [
        mindalign,
        row("dual-teacher-step", seconds, "our MindAlign step", mindalign["seconds"]),
    ]
