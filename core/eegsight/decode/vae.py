"""Pictures from the VAE's own decoder."""

from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image

from eegsight.devices import resolve_device
from eegsight.errors import EEGSightError
from eegsight.targets.encoders import load_vae, vae_batch_size
from eegsight.targets.spaces import LatentSpace


class VAEDecoder:
    def __init__(self, space: LatentSpace, device: str) -> None:
        self.space, self.device = space, resolve_device(device)
        self.vae = load_vae(space, self.device)

    def __call__(self, latents: np.ndarray) -> Iterator[Image.Image]:
        """One picture for each of (pictures, channels, H, W) unscaled latents."""
        assert self.space.pixel_range is not None
        if latents.shape[1] != self.vae.config.latent_channels:
            raise EEGSightError(
                f"{self.space.source} takes latents of {self.vae.config.latent_channels} channels, "
                f"but these have {latents.shape[1]}. Give the model that made the targets."
            )
        low, high = self.space.pixel_range
        for batch in torch.from_numpy(latents).split(max(1, vae_batch_size(self.space) // 4)):
            with torch.inference_mode():
                decoded = self.vae.decode(batch.to(self.device)).sample
                pixels = ((decoded - low) / (high - low) * 255).clamp(0, 255).round().byte()
            yield from map(Image.fromarray, pixels.permute(0, 2, 3, 1).contiguous().cpu().numpy())
