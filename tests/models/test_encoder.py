import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfiltfilt
from torch import nn

from benchmarks import literal_mindalign as literal
from eegsight.methods.registry import METHODS, build_settings, load_recipe
from eegsight.models.alignment import Aligner, BlurPrior
from eegsight.models.architecture import Architecture, Objective
from eegsight.models.bands import BANDS, band_pass
from eegsight.models.channel_layers import GraphAttention, SpectralAttention
from eegsight.models.encoder import EEGEncoder
from eegsight.models.masked import DecoderBlock, MaskedAutoencoder
from eegsight.models.schedule import Schedule
from eegsight.models.training import Job, train
from tests.models.agreement import assert_same_outputs_and_gradients

CONTRASTIVE = [name for name in METHODS if "encoder" in load_recipe(name).settings.model_fields]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def encoder(n_chans, n_times, sfreq, parts=None):
    return EEGEncoder(parts or Architecture(), torch.randn(n_chans, 3).numpy(), n_times, sfreq, 16)


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize("shape", [(63, 250, 250), (5, 201, 200), (4, 97, 128), (1, 9, 100)])
def test_the_fast_model_equals_the_literal_one(shape, mode):
    model = Aligner(encoder(*shape), 16, Objective()).train(mode == "train")
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
    eeg, (pictures, texts) = torch.randn(4, *shape[:2]).double(), torch.randn(2, 4, 16).double()
    model.encoder.patches.pooling.copy_(model.encoder.patches.pooling > 0)  # Exact in float64.
    model = model.double()
    model.encoder.patches.pooling /= model.encoder.patches.pool
    assert_same_outputs_and_gradients(
        model,
        lambda own: own(eeg, {"clip": pictures, "text": texts}, torch.arange(4)),
        lambda own: literal.loss(own, eeg, pictures, texts),
    )


def test_the_sizes_are_the_papers_at_250_hz_and_follow_meg():
    patches = encoder(63, 250, 250).patches
    assert (patches.kernel, patches.pool, patches.stride, patches.n_outputs) == (25, 51, 5, 1440)
    assert encoder(271, 201, 200)(torch.randn(2, 271, 201)).shape == (2, 16)


def test_graph_attention_follows_its_equation():
    layer, eeg = GraphAttention(7), torch.randn(5, 7)
    nodes, a = eeg @ layer.project.weight.T, layer.attend.weight.flatten()
    scores = torch.tensor([[a.detach() @ torch.cat([i, j]).detach() for j in nodes] for i in nodes])
    expected = F.leaky_relu(scores, 0.2).softmax(dim=1) @ nodes + eeg
    torch.testing.assert_close(layer(eeg[None])[0], expected)


def test_spectral_attention_equals_a_sum_over_bands():
    layer, eeg = SpectralAttention(3, 100, 100), 0.1 * torch.randn(2, 3, 100)
    hz, spectra = torch.fft.rfftfreq(100, 0.01), torch.fft.rfft(eeg)
    parts = torch.stack([spectra * ((hz >= a) & (hz <= b)) for a, b in BANDS.values()], dim=-1)
    weights = layer.weigh_bands(parts.abs().square().sum(dim=2).mean(dim=1))
    mixed = (parts * weights[:, None, None]).sum(-1) * layer.weigh_channels(eeg.mean(-1))[..., None]
    torch.testing.assert_close(layer(eeg), (eeg + layer.norm(torch.fft.irfft(mixed))) / 2)


def test_the_decoder_block_equals_pytorchs():
    block, tokens = DecoderBlock(16), torch.randn(3, 5, 16)
    stock = nn.TransformerEncoderLayer(16, 8, 64, 0, "gelu", batch_first=True, norm_first=True)
    stock.norm1, project = block.query_key_value
    stock.self_attn.in_proj_weight, stock.self_attn.in_proj_bias = project.weight, project.bias
    stock.self_attn.out_proj.load_state_dict(block.merge.state_dict())
    stock.norm2, stock.linear1, _, stock.linear2 = block.feed_forward
    torch.testing.assert_close(block(tokens), stock(tokens))


@pytest.mark.parametrize("method", CONTRASTIVE)
@given(n_chans=st.integers(1, 9), n_times=st.integers(2, 70), sfreq=st.sampled_from([50, 128, 250]))
def test_every_encoder_takes_any_shape_and_uses_every_weight(method, n_chans, n_times, sfreq):
    recipe = load_recipe(method)
    parts = build_settings(recipe.settings, {"preset": "laptop"}, recipe.defaults).encoder
    model, eeg = encoder(n_chans, n_times, sfreq, parts), torch.randn(3, n_chans, n_times)
    model(eeg).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    torch.testing.assert_close(model.eval()(eeg[:1]), model(eeg)[:1], atol=2e-3, rtol=1e-3)


def test_masking_replaces_whole_patches_and_keeps_the_rest():
    model = MaskedAutoencoder(encoder(3, 48, 250), 16, (3, 48), 5, 8, 1)
    eeg = torch.full((200, 3, 48), 9.0)
    corrupted, masked = model.corrupt(eeg, 0.3)
    assert (masked[:, ::5].sum(dim=1) == 3).all()
    assert torch.equal(corrupted != 9, masked[:, None].expand(-1, 3, -1))
    assert corrupted[corrupted != 9].std() == pytest.approx(1, abs=0.05)
    assert model(corrupted).shape == eeg.shape


def test_a_text_only_head_learns_nothing_from_the_eeg():
    model = Aligner(nn.Linear(4, 4), 4, Objective(image_head="text-only"))
    eeg, pictures, texts = torch.randn(3, 6, 4)
    inputs = (eeg, {"clip": pictures, "text": texts}, torch.arange(6))
    model.eval()(*inputs).backward()  # The EEG's loss alone.
    assert all(weight.grad is None for weight in model.image_head.parameters())
    model.train()(*inputs).backward()
    assert all(weight.grad.any() for weight in model.image_head.parameters())
    assert model.log_scale.grad != 0


def test_the_blur_prior_sharpens_easy_examples_and_blurs_hard_ones():
    prior = BlurPrior(40)
    prior.update(torch.arange(30), torch.tensor([9.0, -9.0] + [0.0] * 28))
    assert prior.levels.tolist() == [0, 2] + [1] * 38


@pytest.mark.parametrize("band", BANDS.values())
def test_a_band_passes_its_own_frequencies_alone(band):
    matrix, times = band_pass(band, 250, 250), np.arange(250) / 250
    noise = np.random.default_rng(0).normal(size=(3, 250))
    sections = butter(4, band, "bandpass", fs=250, output="sos")
    expected = sosfiltfilt(sections, noise, padtype="even", padlen=249)
    np.testing.assert_allclose(noise @ matrix, expected, atol=1e-5)
    inside, outside = (np.cos(2 * np.pi * hz * times) @ matrix for hz in (round(np.mean(band)), 80))
    assert inside.std() > 0.6
    assert outside.std() < 0.03


@given(n_examples=st.integers(2, 3000), batch_size=st.integers(2, 1000))
def test_no_batch_has_a_single_example(n_examples, batch_size):
    count = Schedule(epochs=1, batch_size=batch_size).n_batches(n_examples)
    sizes = [len(batch) for batch in np.array_split(np.arange(n_examples), count)]
    assert 2 <= min(sizes) <= max(sizes) <= max(3, min(batch_size, n_examples // 8))


def test_training_stops_without_progress_and_keeps_the_best_epoch():
    def loss_of(network, batch):  # Training pulls the weight to 10, past validation's optimum.
        return (network.weight.sum() - (10 if network.training else 2)).square()

    schedule = Schedule(epochs=200, batch_size=4, learning_rate=0.02, patience=3)
    arguments = (lambda: nn.Linear(1, 1, bias=False), loss_of, np.arange(32), schedule)
    network, history = train(*arguments, Job("test", "patience", 0, "cpu"), np.arange(32, 36))
    assert network.weight.item() == pytest.approx(2, abs=0.1)
    assert history.epochs_since_best == 20  # 160 updates, in epochs of 8.
    again, repeated = train(*arguments, Job("test", "patience", 0, "cpu"), np.arange(32, 36))
    assert (again.weight.item(), repeated) == (network.weight.item(), history)


@pytest.mark.parametrize("method", CONTRASTIVE)
def test_every_model_trains_in_bfloat16_as_on_cuda(method):
    recipe = load_recipe(method)
    settings = build_settings(recipe.settings, {"preset": "laptop"}, recipe.defaults)
    model = Aligner(encoder(4, 40, 100, settings.encoder), 16, settings.objective, 8)
    targets = {role: torch.randn(8, 16) for role in ("clip", "text", "sharper", "softer")}
    inputs = torch.randn(8, 4, 40), targets, torch.arange(8)
    with torch.autocast("cpu", torch.bfloat16):
        model(*inputs).backward()
        rough = model.eval()(*inputs)
    assert rough.item() == pytest.approx(model(*inputs).item(), rel=0.05)
