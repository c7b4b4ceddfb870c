import json
import shutil
from types import SimpleNamespace

import diffusers
import numpy as np
import pytest
import torch

from eegsight.decode import unclip
from eegsight.decode.unclip import UnCLIPDecoder
from eegsight.errors import EEGSightError

RNG = np.random.default_rng(0)
CLIP = RNG.normal(size=(3, 32))
VAE = RNG.normal(scale=20, size=(3, 4, 8, 8))


@pytest.fixture(scope="module")
def stock(unclip_folder):
    return diffusers.StableUnCLIPImg2ImgPipeline.from_pretrained(unclip_folder)


@pytest.fixture(scope="module")
def decoder(unclip_folder):
    return UnCLIPDecoder(str(unclip_folder), "cpu", batch_size=2, steps=2)


@pytest.fixture
def folder(unclip_folder, tmp_path):
    return shutil.copytree(unclip_folder, tmp_path / "model")


@torch.inference_mode()
def paper_loop(parts, clip, vae, steps=20, guidance=7.5, gamma=0.02, seed=0):
    """Steps 5.9 to 5.11 of TDE-Net for one picture, as pixels in 0…255."""
    torch.manual_seed(seed)
    latent = gamma * torch.tensor(vae[None]).float() + torch.randn(1, *vae.shape)
    condition = torch.cat([torch.tensor(clip).float(), torch.ones(16), torch.zeros(16)])[None]
    tokens = parts.tokenizer("", padding="max_length", return_tensors="pt").input_ids
    text = parts.text_encoder(tokens).last_hidden_state
    parts.scheduler.set_timesteps(steps)
    for time in parts.scheduler.timesteps:
        free = parts.unet(latent, time, text, class_labels=0 * condition).sample
        guided = parts.unet(latent, time, text, class_labels=condition).sample
        latent = parts.scheduler.step(free + guidance * (guided - free), time, latent).prev_sample
    decoded = parts.vae.decode(latent / parts.vae.config.scaling_factor).sample[0]
    return (255 * (decoded / 2 + 0.5).clamp(0, 1)).permute(1, 2, 0).numpy()


def pixels(pictures):
    return np.array([np.asarray(picture) for picture in pictures], float)


@pytest.mark.parametrize("settings", [{}, {"steps": 3, "guidance": 2, "gamma": 0.1, "seed": 5}])
def test_pictures_equal_the_papers_loop(unclip_folder, stock, settings):
    decoder = UnCLIPDecoder(str(unclip_folder), "cpu", batch_size=2, **settings)
    expected = [paper_loop(stock, CLIP[row], VAE[row], **settings) for row in range(2)]
    assert np.abs(expected[0] - expected[1]).max() > 10
    np.testing.assert_allclose(pixels(decoder(CLIP[:2], VAE[:2])), expected, atol=0.52)


def test_the_unet_sees_the_embedding_without_noise(decoder):
    seen = []
    with decoder.pipeline.unet.register_forward_pre_hook(
        lambda _, __, inputs: seen.append(inputs["class_labels"]), with_kwargs=True
    ):
        next(decoder(CLIP[:1]))
    condition = np.float32([*CLIP[0], *[1] * 16, *[0] * 16])
    np.testing.assert_array_equal(seen[0], [0 * condition, condition])


def test_without_vae_latents_the_start_is_noise_alone(decoder):
    np.testing.assert_array_equal(pixels(decoder(CLIP)), pixels(decoder(CLIP, 0 * VAE)))


@pytest.mark.parametrize("scheduler", ["PNDMScheduler", "DDPMScheduler"])
def test_a_picture_does_not_depend_on_its_batch(folder, scheduler):
    index = json.loads((folder / "model_index.json").read_text())
    index["scheduler"] = ["diffusers", scheduler]
    (folder / "model_index.json").write_text(json.dumps(index))
    decoder = UnCLIPDecoder(str(folder), "cpu", batch_size=2, steps=3)
    alone = [next(decoder(CLIP[[row]], VAE[[row]])) for row in range(3)]
    np.testing.assert_allclose(pixels(decoder(CLIP, VAE)), pixels(alone), atol=1)


@pytest.mark.parametrize(
    ("clip", "vae", "message"),
    [
        (CLIP[:, :16], None, r"CLIP latents of shape \(3, 32\), but these have shape \(3, 16\)"),
        (CLIP[0], None, r"CLIP latents of shape \(1, 32\)"),
        (CLIP, VAE[:2], r"VAE latents of shape \(3, 4, 8, 8\)"),
        (CLIP, VAE[..., :4, :4], r"have shape \(3, 4, 4, 4\)"),
        (CLIP, VAE.reshape(3, -1), r"have shape \(3, 256\)"),
        (CLIP * np.nan, VAE, "CLIP latents hold NaN"),
    ],
)
def test_wrong_latents_are_refused_before_any_work(decoder, clip, vae, message):
    with pytest.raises(EEGSightError, match=message):
        decoder(clip, vae)


@pytest.mark.parametrize(
    "setting",
    [{"batch_size": 0}, {"steps": 0}, {"steps": 1000}, {"guidance": 0.5}, {"gamma": np.nan}],
)
def test_impossible_settings_are_refused(unclip_folder, setting):
    with pytest.raises(EEGSightError, match=f"cannot be {next(iter(setting.values()))}"):
        UnCLIPDecoder(str(unclip_folder), "cpu", **setting)


def test_an_overflow_is_not_saved_as_a_black_picture(decoder):
    with pytest.raises(EEGSightError, match="non-finite pixels"):
        next(decoder(CLIP * 1e37))


@pytest.mark.parametrize(
    ("failure", "raised", "message"),
    [
        (torch.OutOfMemoryError(), EEGSightError, "lower --batch-size from 2, pass --offload"),
        (RuntimeError("MPS backend out of memory"), EEGSightError, "--batch-size"),
        (RuntimeError("a fault"), RuntimeError, "a fault"),
    ],
)
def test_finished_pictures_arrive_before_memory_runs_out(decoder, failure, raised, message):
    def fail_on_the_last_batch(_, inputs):
        if len(inputs[0]) == 2:  # One picture, with and without its condition.
            raise failure

    finished = []
    hook = decoder.pipeline.unet.register_forward_pre_hook(fail_on_the_last_batch)
    with hook, pytest.raises(raised, match=message):
        finished.extend(decoder(CLIP, VAE))
    assert len(finished) == 2


def test_the_image_encoder_is_never_read(folder, decoder):
    shutil.rmtree(folder / "image_encoder")
    without = UnCLIPDecoder(str(folder), "cpu", steps=2)
    assert next(without(CLIP[:1])) == next(decoder(CLIP[:1]))


def test_a_broken_model_names_the_alternative(folder):
    shutil.rmtree(folder / "unet")
    with pytest.raises(EEGSightError, match=r"could not be loaded .* --model"):
        UnCLIPDecoder(str(folder), "cpu")


def test_half_precision_prefers_the_fp16_files_and_either_kind_serves_both(folder, tmp_path):
    def bias(source, dtype):
        unet = unclip._load_pipeline(str(source), dtype).unet
        assert unet.dtype == dtype
        return unet.conv_out.bias[0].item()

    marked = diffusers.StableUnCLIPImg2ImgPipeline.from_pretrained(folder)
    marked.unet.conv_out.bias.data[0] = 7
    assert bias(folder, torch.float16) != 7
    for target in (folder, tmp_path / "fp16-only"):
        marked.save_pretrained(target, variant="fp16")
    assert bias(folder, torch.float16) == 7 != bias(folder, torch.float32)
    assert bias(tmp_path / "fp16-only", torch.float32) == 7


@pytest.mark.parametrize(
    ("device", "gigabytes", "offload", "expected"),
    [
        ("cuda:1", 8, None, "offloaded"),
        ("cuda:1", 8, False, "whole"),
        ("cuda:1", 24, None, "whole"),
        ("cuda:1", 24, True, "offloaded"),
        ("mps", 8, None, "whole"),
    ],
)
def test_placement_on_a_gpu(unclip_folder, monkeypatch, device, gigabytes, offload, expected):
    placed, card = {}, SimpleNamespace(total_memory=gigabytes * 2**30)
    monkeypatch.setattr(unclip, "resolve_device", str)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    for method, how in (("to", "whole"), ("enable_model_cpu_offload", "offloaded")):
        monkeypatch.setattr(
            unclip._NoiselessPipeline,
            method,
            lambda _, device, how=how: placed.update({how: device}),
        )
    decoder = UnCLIPDecoder(str(unclip_folder), device, offload=offload)
    assert placed == {expected: device}
    assert decoder.pipeline.unet.dtype == torch.float16 and decoder.pipeline.vae.use_slicing
