"""Most of these need no card: fake tensors follow CUDA's rules for devices and mixed precision.

They hold no values, so a step that waited for one, and so could not be replayed, fails.
"""

import numpy as np
import pytest
import torch
from torch import nn
from torch._subclasses import FakeTensorMode

from eegsight.methods.registry import METHODS, build_settings, load_recipe
from eegsight.models.alignment import Aligner
from eegsight.models.architecture import Architecture
from eegsight.models.dual_teacher import DualTeacher, FilterEncoder
from eegsight.models.encoder import EEGEncoder
from eegsight.models.graph import GraphEncoder
from eegsight.models.losses import cosine_loss, cosine_matrix, info_nce
from eegsight.models.masked import MaskedAutoencoder
from eegsight.models.schedule import Schedule
from eegsight.models.semantic import SemanticEncoder
from eegsight.models.stepping import mixed_precision
from eegsight.models.training import Job, train

pytestmark = pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="PyTorch lacks CUDA")
CONTRASTIVE = [name for name in METHODS if "encoder" in load_recipe(name).settings.model_fields]


def noise(*shape):
    return torch.randn(shape, device="cuda:0")


def encoder(parts):
    return EEGEncoder(parts, np.ones((4, 3)), 40, 100, 16)


def contrast(model):
    targets = {role: noise(8, 16) for role in ("clip", "text", "sharper", "softer", "blur", "dino")}
    return model(noise(8, 4, 40), targets, torch.arange(8, device="cuda:0"))


@pytest.fixture
def on_a_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))

    def check(model, loss_of):
        with monkeypatch.context() as patch:
            patch.setattr(torch.cuda, "is_available", lambda: True)
            patch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
            autocast = mixed_precision("cuda:0")
        with FakeTensorMode(), autocast:
            for module in model.modules():
                for own in (module._parameters, module._buffers):
                    own |= {
                        name: torch.empty(value.shape, dtype=value.dtype, device="cuda:0")
                        for name, value in own.items()
                        if value is not None
                    }
            assert (noise(1, 1) @ noise(1, 1)).dtype == torch.bfloat16
            loss = loss_of(model)
        assert (loss.device.type, loss.dtype, loss.shape) == ("cuda", torch.float32, ())

    return check


@pytest.mark.parametrize("method", CONTRASTIVE)
def test_alignment_stays_on_the_card(method, on_a_card):
    recipe = load_recipe(method)
    settings = build_settings(recipe.settings, {"preset": "laptop"}, recipe.defaults)
    on_a_card(Aligner(encoder(settings.encoder), 16, settings.objective, 8), contrast)


def test_pretraining_stays_on_the_card(on_a_card):
    def loss_of(model):
        eeg = noise(8, 4, 40)
        return nn.functional.mse_loss(model(model.corrupt(eeg, 0.3)[0]), eeg)

    on_a_card(MaskedAutoencoder(encoder(Architecture()), 16, (4, 40), 2, 16, 1), loss_of)


def test_the_dual_teacher_stays_on_the_card(on_a_card):
    on_a_card(DualTeacher(FilterEncoder(4, 40, False), {"blur": (2, 16), "dino": (2, 8)}), contrast)


def test_tdenets_streams_stay_on_the_card(on_a_card):
    def graph_loss(model):
        views = model.project(model(noise(8, 4, 20), noise(8, 4, 4))).chunk(2)
        return info_nce(cosine_matrix(*views))

    on_a_card(GraphEncoder(40), graph_loss)
    on_a_card(SemanticEncoder(4, 40, 16), lambda m: cosine_loss(m(noise(8, 4, 40)), noise(8, 16)))


def test_a_step_that_waits_for_the_card_would_be_noticed(on_a_card):
    with pytest.raises(RuntimeError, match="_local_scalar_dense"):
        on_a_card(nn.Linear(2, 2), lambda model: model(noise(2)).sum().item())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_replayed_steps_on_cuda_equal_launched_ones(monkeypatch):
    inputs = torch.randn(67, 5, device="cuda:0")

    def fit(key):
        arguments = (
            lambda: nn.Linear(5, 1),
            lambda own, batch: (own(inputs[batch]) - 1).square().mean(),
        )
        schedule = Schedule(epochs=6, batch_size=8, learning_rate=0.05)
        return train(*arguments, np.arange(67), schedule, Job("test", key, 0, "cuda:0"))[1].training

    replayed = fit("replayed")
    monkeypatch.setattr("eegsight.models.stepping.WARM_UP_STEPS", 10**9)
    assert replayed == pytest.approx(fit("launched"), rel=1e-4)
