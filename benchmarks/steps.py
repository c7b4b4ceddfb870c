"""One training step, against the literal layers with PyTorch's default optimiser."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from benchmarks import literal, literal_mindalign
from benchmarks.timing import Row, row, timed
from eegsight.models.alignment import Aligner
from eegsight.models.architecture import Architecture, Objective
from eegsight.models.encoder import EEGEncoder
from eegsight.models.graph import GraphEncoder, functional_graph, log_spectra
from eegsight.models.losses import cosine_loss, cosine_matrix, info_nce
from eegsight.models.semantic import SemanticEncoder

Loss = Callable[[], torch.Tensor]


def compare(name: str, model: nn.Module, fast: Loss, slow: Loss, repeats: int = 100) -> list[Row]:
    model.eval()
    torch.testing.assert_close(fast(), slow(), rtol=1e-4, atol=1e-5)
    model.train()

    def seconds(loss: Loss, fused: bool | None) -> float:
        optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=fused)

        def step() -> None:
            optimizer.zero_grad()
            loss().backward()
            optimizer.step()

        step()
        return timed(step, repeats)[0]

    return [row(name, seconds(fast, True), "literal PyTorch layers", seconds(slow, None))]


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

    return compare("graph-step", model, fast, slow)


def mindalign(batch: int = 256) -> list[Row]:
    encoder = EEGEncoder(Architecture(), np.ones((63, 3)), 250, 250, 1024)
    model, eeg = Aligner(encoder, 1024, Objective()), torch.randn(batch, 63, 250)
    pictures, captions = torch.randn(2, batch, 1024)
    return compare(
        "mindalign-step",
        model,
        lambda: model(eeg, {"clip": pictures, "text": captions}, torch.arange(batch)),
        lambda: literal_mindalign.loss(model, eeg, pictures, captions),
        repeats=5,
    )
