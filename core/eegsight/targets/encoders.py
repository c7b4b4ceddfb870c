"""Pretrained picture encoders, one per kind of latent space."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image

from eegsight.errors import EEGSightError
from eegsight.targets.spaces import UNCLIP, LatentSpace


@dataclass(frozen=True)
class Encoder:
    """`prepare` makes (3, H, W) of a picture; `encode` makes latents of a batch of those."""

    prepare: Callable[[Image.Image], torch.Tensor]
    encode: Callable[[torch.Tensor], torch.Tensor]
    batch_size: int = 16


def load_encoder(space: LatentSpace, device: str) -> Encoder:
    loaders = {"open_clip": _open_clip, "unclip": _unclip, "vae": _vae, "timm": _timm}
    with _explaining_failure(space):
        return loaders[space.kind](space, device)


def load_vae(space: LatentSpace, device: str) -> Any:
    """The space's `AutoencoderKL`, from its own repository or from inside a pipeline's."""
    from diffusers import AutoencoderKL

    def load(subfolder: str | None) -> Any:
        vae = AutoencoderKL.from_pretrained(space.source, subfolder=subfolder, use_safetensors=True)
        # On large pictures, the CPU's channels-last group norm loses about 1 % to rounding.
        return _placed(vae, device, channels_last=(space.size or 0) <= 256)

    in_pipeline = (space.folder / "vae").is_dir() if space.folder else space.model == UNCLIP
    with _explaining_failure(space):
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
def _explaining_failure(space: LatentSpace) -> Iterator[None]:
    try:
        yield
    except (EEGSightError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # Each model library has its own errors.
        setting = "vae_model" if space.kind == "vae" else "clip_model"
        remedy = (
            "pass --network with another timm id or a local folder"
            if space.kind == "timm"
            else f"pass --set {setting}=… with another hub id or a local folder, or choose the "
            "other --preset (laptop or paper)"
        )
        cause = str(error).strip().partition("\n")[0][:300]
        raise EEGSightError(
            f"The model {space.source} could not be loaded ({cause}). "
            f"Check the connection to huggingface.co, {remedy}."
        ) from None


def _placed(model: Any, device: str, channels_last: bool = True) -> Any:
    model = model.eval().requires_grad_(False).to(device)
    return (
        model.to(memory_format=torch.channels_last) if channels_last and device == "cpu" else model
    )


def _hub_or_folder(space: LatentSpace) -> str:
    return f"{'local-dir' if space.folder else 'hf-hub'}:{space.source}"


def _open_clip(space: LatentSpace, device: str) -> Encoder:
    import open_clip

    model, prepare = open_clip.create_model_from_pretrained(_hub_or_folder(space))
    return Encoder(prepare, _placed(model.visual, device))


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
