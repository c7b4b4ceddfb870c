"""Latents of a picture set, computed once per picture and space."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from eegsight.cache import Cache
from eegsight.data.pictures import PictureSet
from eegsight.errors import EEGSightError
from eegsight.progress import log, track
from eegsight.targets.spaces import LatentSpace

if TYPE_CHECKING:
    from eegsight.targets.encoders import Encoder


class Extractor:
    """Gives latents from the cache, and loads the model only if some are missing.

    The cache goes by file content, so it survives renaming and serves any overlapping set.
    """

    def __init__(self, space: LatentSpace, device: str = "cpu") -> None:
        self.space, self.device = space, device
        self.cache = Cache("latents", space.key)

    def prepare(self, pictures: PictureSet) -> None:
        """Load the model now if `pictures` will need it, so that a failure comes early."""
        if any(key not in self.cache for key in pictures.digests):
            _ = self._encoder

    def __call__(self, pictures: PictureSet) -> np.ndarray:
        """Float32 latents: (pictures, width), or (pictures, channels, H, W) for a VAE."""
        latents = np.empty(0, np.float32)
        for row, latent in self._each(pictures):
            if not latents.size:
                latents = np.empty((len(pictures), *latent.shape), np.float32)
            latents[row] = latent
        return latents

    @cached_property
    def _encoder(self) -> "Encoder":
        from eegsight.targets.encoders import load_encoder

        return load_encoder(self.space, self.device)

    def _each(self, pictures: PictureSet) -> Iterator[tuple[int, np.ndarray]]:
        missing = []
        for row, key in enumerate(pictures.digests):
            if (entry := self.cache.get(key)) is None:
                missing.append(row)
            else:
                yield row, entry["latent"]
        if missing:
            log.info("Encoding %d pictures with %s", len(missing), self.space.model)
            encoded = track(self._encode(pictures, missing), self.space.model, len(missing))
            for row, latent in zip(missing, encoded, strict=True):
                if not np.isfinite(latent).all():
                    raise EEGSightError(
                        f"{self.space.source} gave non-finite latents for {pictures.ids[row]}. "
                        "Check its weights, or try --device cpu."
                    )
                self.cache.put(pictures.digests[row], {"latent": latent})
                yield row, latent

    def _encode(self, pictures: PictureSet, rows: Sequence[int]) -> Iterator[np.ndarray]:
        import torch

        encoder = self._encoder
        prepared = pictures.map(encoder.prepare, rows)
        while batch := list(islice(prepared, encoder.batch_size)):
            with torch.inference_mode():
                latents = encoder.encode(torch.stack(batch).to(self.device))
            yield from latents.float().cpu().numpy()
