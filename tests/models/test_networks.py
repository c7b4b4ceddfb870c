import copy

import numpy as np
import pytest
import torch

from benchmarks import literal
from eegsight.models import training
from eegsight.models.dropout import Dropout
from eegsight.models.graph import GraphEncoder, functional_graph, log_spectra
from eegsight.models.losses import cosine_matrix, info_nce
from eegsight.models.schedule import Schedule
from eegsight.models.semantic import SemanticEncoder
from tests.models.agreement import assert_same_outputs_and_gradients

DEVICES = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize(
    "n_chans, n_times, kernels, pool", [(17, 80, (5, 15, 31), 2), (3, 21, (13, 39, 79), 5)]
)
def test_semantic_encoder_equals_the_literal_layers(mode, n_chans, n_times, kernels, pool):
    model = SemanticEncoder(n_chans, n_times, 16, kernels, pool, dropout=0).train(mode == "train")
    eeg = torch.randn(5, n_chans, n_times).double()
    assert_same_outputs_and_gradients(
        model, lambda m: m(eeg), lambda m: literal.semantic_forward(m, eeg)
    )


def test_semantic_encoder_has_the_papers_size():
    assert sum(p.numel() for p in SemanticEncoder(17, 80).parameters()) == 373_950


def test_graph_encoder_equals_the_literal_layers():
    eeg = torch.randn(5, 17, 80).double()
    spectra = log_spectra(eeg)
    assert_same_outputs_and_gradients(
        GraphEncoder(80, dropout=0),
        lambda m: m.project(m(spectra, functional_graph(spectra, 4))),
        lambda m: m.project(literal.graph_forward(m, eeg)),
    )


def test_graph_encoder_trains_as_with_plain_dropout():
    spectra = log_spectra(torch.randn(5, 17, 80).double())
    adjacency = functional_graph(spectra, 4)

    def fast(model):
        torch.manual_seed(1)
        return model(spectra, adjacency)

    def plain(model):
        torch.manual_seed(1)
        nodes = spectra
        for index, layer in enumerate(model.layers):
            nodes = layer(adjacency @ (model.dropout(nodes) if index else nodes)).relu()
        return nodes

    assert_same_outputs_and_gradients(GraphEncoder(80, dropout=0.5), fast, plain)


def test_graph_follows_the_papers_steps():
    eeg = torch.randn(17, 80).double()
    correlation = np.abs(np.corrcoef(np.log(np.abs(np.fft.fft(eeg))[:, :40] + 1e-6)))
    kept = np.where(correlation >= np.sort(correlation)[:, [-4]], correlation, 0)
    adjacency = np.maximum(kept, kept.T)
    degree = np.diag(adjacency.sum(1) ** -0.5)
    np.testing.assert_allclose(functional_graph(log_spectra(eeg), 4), degree @ adjacency @ degree)


def test_a_flat_channel_links_only_to_itself():
    eeg = torch.randn(6, 80)
    eeg[2] = 0
    torch.testing.assert_close(functional_graph(log_spectra(eeg), 4)[2], torch.eye(6)[2])


def test_info_nce_follows_its_equation():
    first, second = torch.randn(2, 6, 4)
    weights = (torch.cosine_similarity(first[:, None], second[None], dim=2) / 0.5).exp()
    expected = -sum((weights.diag() / weights.sum(axis)).log().mean() for axis in (0, 1)) / 2
    torch.testing.assert_close(info_nce(cosine_matrix(first, second) / 0.5), expected)


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropped = Dropout(0.3)(torch.ones(401, 251))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    "device", DEVICES or [pytest.param(None, marks=pytest.mark.skip("no GPU"))]
)
def test_a_gpu_agrees_with_the_cpu(device):
    model, eeg = SemanticEncoder(17, 80).eval(), torch.randn(4, 17, 80)
    moved = copy.deepcopy(model).to(device)(eeg.to(device))
    torch.testing.assert_close(moved.cpu(), model(eeg), atol=1e-3, rtol=1e-2)


def test_an_interrupted_fit_resumes_to_the_same_weights(monkeypatch):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", -1)
    eeg, steps = torch.randn(32, 3, 10), []

    def fit(key, stop_after=None):
        def loss_of(network, batch):
            if len(steps) == stop_after:
                raise KeyboardInterrupt
            steps.append(len(batch))
            return network(eeg[batch]).square().mean()

        steps.clear()
        job = training.Job("test", key, 1, "cpu")
        return training.train(
            lambda: SemanticEncoder(3, 10, 4),
            loss_of,
            np.arange(32),
            Schedule(epochs=4, batch_size=64),
            job,
        )

    unbroken, losses = fit("unbroken")
    assert steps == [4] * 32  # An eighth of the examples.
    with pytest.raises(KeyboardInterrupt):
        fit("broken", stop_after=19)
    resumed, resumed_losses = fit("broken")
    assert len(steps) == 16
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    assert resumed_losses == losses
