"""Pretrained picture and text encoders, one per kind of latent space."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from PIL import Image

from eegsight.errors import EEGSightError
from eegsight.fast_ops import with_token_linears
from eegsight.targets import cn_clip
from eegsight.targets.blur import blurred
from eegsight.targets.resnet import quickened
from eegsight.targets.spaces import TEXT, UNCLIP, LatentSpace
from eegsight.targets.winograd import with_winograd

CAPTIONS_PER_BATCH = 64


@dataclass(frozen=True)
class Encoder:
    """`prepare` makes a tensor of a picture or caption; `encode` makes latents of a batch."""

    prepare: Callable[[Any], torch.Tensor]
    encode: Callable[[torch.Tensor], torch.Tensor]
    batch_size: int = 16


def load_encoder(space: LatentSpace, device: str) -> Encoder:
    loaders = {
        "open_clip": _open_clip,
        "cn_clip": _cn_clip,
        "dinov2": _dinov2,
        "unclip": _unclip,
        "vae": _vae,
        "timm": _timm,
    }
    with explaining_failure(space):
        encoder = loaders[space.kind](space, device)
    if (blur := space.blur) is None:
        return encoder
    return replace(
        encoder, encode=lambda batch: torch.hstack([*map(encoder.encode, blurred(batch, blur))])
    )


def load_vae(space: LatentSpace, device: str) -> Any:
    """The space's `AutoencoderKL`, from its own repository or from inside a pipeline's."""
    from diffusers import AutoencoderKL

    def load(subfolder: str | None) -> Any:
        vae = AutoencoderKL.from_pretrained(space.source, subfolder=subfolder, use_safetensors=True)
        # On large pictures, the CPU's channels-last group norm loses about 1 % to rounding.
        return _placed(vae, device, channels_last=(space.size or 0) <= 256)

    in_pipeline = (space.folder / "vae").is_dir() if space.folder else space.model == UNCLIP
    with explaining_failure(space):
        try:
            return load("vae" if in_pipeline else None)
        except OSError:
            if space.folder or in_pipeline:
                raise
            return load("vae")  # A hub id does not tell which of the two it is.


def vae_batch_size(space: LatentSpace) -> int:
    """Activations grow with the area: 16 pictures at 128 px, one at 768 px."""
    return max(1, min(16, 512**2 // (space.size or 512) ** 2))


@contextmanager
def explaining_failure(space: LatentSpace) -> Iterator[None]:
    try:
        yield
    except (EEGSightError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # Each model library has its own errors.
        setting = space.setting
        option = {"timm": "--network", "captioner": "--model"}.get(space.kind)
        remedy = f"pass {option or f'--set {setting}=…'} with another hub id or a local folder"
        remedy += "" if option else ", or choose the other --preset (laptop or paper)"
        cause = str(error).strip().partition("\n")[0][:300]
        raise EEGSightError(
            f"The model {space.source} could not be loaded ({cause}). "
            f"Check the connection to huggingface.co, {remedy}."
        ) from None


def _placed(model: Any, device: str, channels_last: bool = True) -> Any:
    model = model.eval().requires_grad_(False).to(device)
    if channels_last and device == "cpu":
        return with_winograd(model.to(memory_format=torch.channels_last))
    return model


def _hub_or_folder(space: LatentSpace) -> str:
    return f"{'local-dir' if space.folder else 'hf-hub'}:{space.source}"


def _open_clip(space: LatentSpace, device: str) -> Encoder:
    import open_clip

    name, _, tag = space.model.replace(":", "/").partition("/")
    if space.folder or tag not in open_clip.list_pretrained_tags_by_model(name):
        name, tag = _hub_or_folder(space), ""
    # By its name alone, open_clip would give OpenAI's weights the wrong activation.
    quick = bool(tag and open_clip.get_pretrained_cfg(name, tag).get("quick_gelu"))
    model, prepare = open_clip.create_model_from_pretrained(
        name, tag or None, force_quick_gelu=quick
    )
    if space.layer != TEXT:
        return Encoder(prepare, _placed(quickened(model.visual), device))
    model, tokenize = _placed(model, device), open_clip.get_tokenizer(name)

    def encode(tokens: torch.Tensor) -> torch.Tensor:
        if getattr(model, "attn_mask", None) is None or model.text_pool_type != "argmax":
            return model.encode_text(tokens, normalize=True)
        # Attention is causal, so the padding after the longest caption changes nothing.
        n = int(tokens.argmax(dim=1).max()) + 1
        cut = {
            "positional_embedding": model.positional_embedding[:n],
            "attn_mask": model.attn_mask[:n, :n],
        }
        return torch.func.functional_call(model, cut, (None, tokens[:, :n]))[1]

    return Encoder(lambda caption: tokenize(caption)[0], encode, CAPTIONS_PER_BATCH)


def _cn_clip(space: LatentSpace, device: str) -> Encoder:
    if space.layer == TEXT:
        text = cn_clip.TextTower(space)
        return Encoder(text.tokenize, _placed(text, device), CAPTIONS_PER_BATCH)
    model, prepare = cn_clip.image_tower(space)
    return Encoder(prepare, _placed(quickened(model), device))


def _dinov2(space: LatentSpace, device: str) -> Encoder:
    """The class token after each of the first blocks, side by side. Later blocks never run."""
    from transformers import AutoImageProcessor, Dinov2Model

    processor = AutoImageProcessor.from_pretrained(space.source)
    model = Dinov2Model.from_pretrained(space.source, use_safetensors=True, dtype=torch.float32)
    if (space.blocks or 0) > len(model.encoder.layer):
        raise EEGSightError(
            f"{space.source} has {len(model.encoder.layer)} blocks, not {space.blocks}. "
            "Lower --set dino_blocks=…"
        )
    model.encoder.layer = model.encoder.layer[: space.blocks]
    model = _placed(with_token_linears(model), device)

    def encode(batch: torch.Tensor) -> torch.Tensor:
        states = model(pixel_values=batch, output_hidden_states=True).hidden_states
        return torch.hstack([state[:, 0] for state in states[1:]])

    return Encoder(
        lambda picture: processor(images=picture, return_tensors="pt").pixel_values[0], encode
    )


def _unclip(space: LatentSpace, device: str) -> Encoder:
    from transformers import CLIPImageProcessor, CLIPVisionModelWithProjection

    processor = CLIPImageProcessor.from_pretrained(space.source, subfolder="feature_extractor")
    model = CLIPVisionModelWithProjection.from_pretrained(
        space.source, subfolder="image_encoder", use_safetensors=True, dtype=torch.float32
    )
    model = _placed(model, device)
    return Encoder(
        lambda picture: processor(images=picture, return_tensors="pt").pixel_values[0],
        lambda batch: model(pixel_values=batch).image_embeds,
    )


def _vae(space: LatentSpace, device: str) -> Encoder:
    assert space.size is not None and space.pixel_range is not None
    vae, size, (low, high) = load_vae(space, device), space.size, space.pixel_range

    def prepare(picture: Image.Image) -> torch.Tensor:
        pixels = np.asarray(picture.resize((size, size), Image.Resampling.LANCZOS), np.float32)
        return torch.from_numpy(low + (high - low) * pixels / 255).permute(2, 0, 1)

    return Encoder(prepare, lambda x: vae.encode(x).latent_dist.mode(), vae_batch_size(space))


def _timm(space: LatentSpace, device: str) -> Encoder:
    import timm

    model = _placed(timm.create_model(_hub_or_folder(space), pretrained=True), device)
    config = timm.data.resolve_model_data_config(model)
    config |= {"input_size": (3, space.size, space.size), "crop_pct": 1.0}

    def encode(batch: torch.Tensor) -> torch.Tensor:
        stages = model.forward_intermediates(batch, indices=2, intermediates_only=True)
        return torch.cat([stage.mean(dim=(2, 3)) for stage in stages], dim=1)

    return Encoder(timm.data.create_transform(**config), encode)
