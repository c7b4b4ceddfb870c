"""Pictures from Stable UnCLIP: a CLIP embedding conditions it, a VAE latent tilts its start."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import StableUnCLIPImg2ImgPipeline
from PIL import Image
from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

from eegsight.devices import resolve_device
from eegsight.errors import EEGSightError
from eegsight.targets.spaces import UNCLIP

OFFLOAD_BELOW_BYTES = 10e9  # An 8 GB card offloads; a 12 GB card holds every network at once.


class UnCLIPDecoder:
    """TDE-Net's decoder. `model` is a hub id or a local folder.

    `offload` keeps only the running network on the GPU; None decides by the card's memory.
    """

    def __init__(
        self,
        model: str,
        device: str,
        *,
        batch_size: int = 1,
        steps: int = 20,
        guidance: float = 7.5,
        gamma: float = 0.02,
        seed: int = 0,
        offload: bool | None = None,
    ) -> None:
        _check_range("batch size", batch_size, 1)
        _check_range("guidance", guidance, 1)  # Below 1, diffusers silently uses 1.
        _check_range("gamma", gamma, 0)
        _check_range("seed", seed, 0, 2**63 - 1)
        self.model, self.device, self.batch_size = model, resolve_device(device), batch_size
        self.steps, self.guidance, self.gamma, self.seed = steps, guidance, gamma, seed
        self.dtype = torch.float32 if self.device == "cpu" else torch.float16
        self.offload = self.device != "cpu" and (
            _is_small_card(self.device) if offload is None else offload
        )

        self.pipeline = _load_pipeline(model, self.dtype)
        unet, scheduler = self.pipeline.unet.config, self.pipeline.scheduler.config
        _check_range("number of steps", steps, 1, scheduler.num_train_timesteps - 1)
        self.clip_width: int = unet.projection_class_embeddings_input_dim // 2
        self.vae_shape: tuple[int, ...] = (unet.in_channels, unet.sample_size, unet.sample_size)
        self.pipeline.set_progress_bar_config(disable=True)
        self.pipeline.vae.enable_slicing()
        with self._explaining_lack_of_memory():
            if self.offload:
                self.pipeline.enable_model_cpu_offload(device=self.device)
            else:
                self.pipeline.to(self.device)

    def __call__(
        self,
        clip: np.ndarray,
        vae: np.ndarray | None = None,
        progress: Callable[[float], object] = lambda share: None,
    ) -> Iterator[Image.Image]:
        """One picture per row, in order. The latents are checked before any work starts.

        `clip` is (pictures, `clip_width`), not normalised. `vae` is (pictures, *`vae_shape`),
        without the VAE's scaling factor; None starts from noise alone. `progress` is told what
        share of the current batch is done.
        """
        count = len(clip) if clip.ndim > 1 else 1
        self._check_latents("CLIP", clip, (count, self.clip_width))
        if vae is not None:
            self._check_latents("VAE", vae, (count, *self.vae_shape))
        batches = (slice(row, row + self.batch_size) for row in range(0, count, self.batch_size))
        return (
            picture
            for rows in batches
            for picture in self._generate(clip[rows], None if vae is None else vae[rows], progress)
        )

    def _generate(
        self, clip: np.ndarray, vae: np.ndarray | None, progress: Callable[[float], object]
    ) -> list[Image.Image]:
        # Equal CPU generators give each picture the same noise in any batch and on any device,
        # also under a scheduler that draws more of it at every step.
        generators = [torch.Generator().manual_seed(self.seed) for _ in clip]
        start = torch.stack([torch.randn(self.vae_shape, generator=each) for each in generators])
        if vae is not None:
            start += self.gamma * torch.from_numpy(vae.astype(np.float32))
        start *= self.pipeline.scheduler.init_noise_sigma  # The pipeline skips this for `latents`.
        with self._explaining_lack_of_memory():
            pixels = self.pipeline(
                prompt=[""] * len(clip),
                image_embeds=torch.from_numpy(clip.astype(np.float32)).to(self.device, self.dtype),
                latents=start.to(self.device, self.dtype),
                num_inference_steps=self.steps,
                guidance_scale=self.guidance,
                generator=generators,
                output_type="np",
                callback=lambda step, *_: progress(min(1, (step + 1) / self.steps)),
            ).images
        if not np.isfinite(pixels).all():  # They would be saved as black pictures.
            raise EEGSightError(
                f"{self.model} gave non-finite pixels. Check the scale of the latents, or pass "
                "--device cpu, which computes in full precision."
            )
        return self.pipeline.numpy_to_pil(pixels)

    def _check_latents(self, space: str, latents: np.ndarray, shape: tuple[int, ...]) -> None:
        if latents.shape != shape:
            raise EEGSightError(
                f"{self.model} takes {space} latents of shape {shape}, but these have shape "
                f"{latents.shape}. Use latents of its own encoders, as --preset paper gives."
            )
        if not np.isfinite(latents).all():
            raise EEGSightError(
                f"The {space} latents hold NaN or infinite values. Fit or import them again."
            )

    @contextmanager
    def _explaining_lack_of_memory(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            # Apple's GPUs and some CUDA calls raise a plain RuntimeError.
            if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
                raise
            remedies = [f"lower --batch-size from {self.batch_size}"] * (self.batch_size > 1)
            remedies += ["pass --offload"] * (not self.offload)
            remedies += ["close other programs that use the GPU, or pass --device cpu"]
            raise EEGSightError(
                f"Memory ran out on {self.device}. To continue, {', '.join(remedies)}."
            ) from None


class _NoiselessPipeline(StableUnCLIPImg2ImgPipeline):
    """The stock pipeline adds a little noise to the embedding even at level 0."""

    def noise_image_embeddings(self, image_embeds: torch.Tensor, **_: Any) -> torch.Tensor:
        level_zero = torch.zeros_like(image_embeds)  # Its code: cosines of 0, then sines of 0.
        level_zero[:, : image_embeds.shape[1] // 2] = 1
        return torch.cat([image_embeds, level_zero], dim=1)


def _load_pipeline(model: str, dtype: torch.dtype) -> Any:
    folder = Path(model).expanduser()
    failures = {}
    # Either set of weight files serves either precision, and a repository may have only one.
    for variant in ("fp16", None) if dtype == torch.float16 else (None, "fp16"):
        try:
            return _NoiselessPipeline.from_pretrained(
                str(folder) if folder.is_dir() else model,
                variant=variant,
                dtype=dtype,
                use_safetensors=True,
                feature_extractor=None,
                image_encoder=_unused_image_encoder(dtype),
            )
        except Exception as error:  # Each model library has its own errors.
            failures[variant] = str(error).strip().partition("\n")[0][:300]
    raise EEGSightError(
        f"The model {model} could not be loaded ({failures[None]}). Check the connection to "
        f"huggingface.co, or pass --model with the hub id or local folder of a copy of {UNCLIP}."
    )


def _unused_image_encoder(dtype: torch.dtype) -> Any:
    """The pipeline insists on an image encoder, but given embeddings reads only its dtype.

    This one has a few weights, so the real one is neither downloaded nor put on the GPU.
    """
    sizes = ("hidden_size", "projection_dim", "num_attention_heads", "image_size", "patch_size")
    config = CLIPVisionConfig(num_hidden_layers=0, **dict.fromkeys(sizes, 1))
    return CLIPVisionModelWithProjection(config).to(dtype)


def _is_small_card(device: str) -> bool:
    """Apple's GPUs share the computer's memory, so offloading frees nothing there."""
    return (
        device.startswith("cuda")
        and torch.cuda.get_device_properties(device).total_memory < OFFLOAD_BELOW_BYTES
    )


def _check_range(name: str, value: float, low: float, high: float = math.inf) -> None:
    if not (math.isfinite(value) and low <= value <= high):
        allowed = f"{low} or more" if high == math.inf else f"{low} to {high}"
        raise EEGSightError(f"The {name} cannot be {value}. Choose {allowed}.")
