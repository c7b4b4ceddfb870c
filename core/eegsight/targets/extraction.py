"""Latents of pictures and captions, computed once per item and space."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from eegsight.cache import Cache
from eegsight.data.pictures import PictureSet
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.progress import log, track
from eegsight.targets.spaces import LatentSpace

if TYPE_CHECKING:
    from eegsight.targets.encoders import Encoder

T = TypeVar("T")


@dataclass(frozen=True)
class Texts:
    """Captions, with as much of a picture set's interface as an `Extractor` uses."""

    ids: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def digests(self) -> list[str]:
        return list(map(digest, self.ids))

    def map(self, function: Callable[[str], T], rows: Sequence[int]) -> Iterator[T]:
        return (function(self.ids[row]) for row in rows)


class Extractor:
    """Gives latents from the cache, and loads the model only if some are missing.

    The cache goes by file content, so it survives renaming and serves any overlapping set.
    """

    def __init__(self, space: LatentSpace, device: str = "cpu") -> None:
        self.space, self.device = space, device
        self.cache = Cache("latents", space.key)

    def prepare(self, pictures: PictureSet | Texts) -> None:
        """Load the model now if `pictures` will need it, so that a failure comes early."""
        if any(key not in self.cache for key in pictures.digests):
            _ = self._encoder

    def __call__(self, pictures: PictureSet | Texts) -> np.ndarray:
        """Float32 latents: (pictures, width), or (pictures, channels, H, W) for a VAE."""
        latents = np.empty(0, np.float32)
        for row, latent in self._each(pictures):
            if not latents.size:
                latents = np.empty((len(pictures), *latent.shape), np.float32)
            latents[row] = latent
        return latents

    def of_captions(self, captions: Sequence[str]) -> np.ndarray:
        """(captions, width). Each distinct one is encoded once, beside others of its length."""
        distinct = {text: row for row, text in enumerate(sorted(sorted(set(captions)), key=len))}
        return self(Texts(tuple(distinct)))[[distinct[text] for text in captions]]

    @cached_property
    def _encoder(self) -> "Encoder":
        from eegsight.targets.encoders import load_encoder

        return load_encoder(self.space, self.device)

    def _each(self, pictures: PictureSet | Texts) -> Iterator[tuple[int, np.ndarray]]:
        missing = []
        for row, key in enumerate(pictures.digests):
            if (entry := self.cache.get(key)) is None:
                missing.append(row)
            else:
                yield row, entry["latent"]
        if missing:
            what = "captions" if isinstance(pictures, Texts) else "pictures"
            log.info("Encoding %d %s with %s", len(missing), what, self.space.model)
            encoded = track(self._encode(pictures, missing), self.space.model, len(missing))
            for row, latent in zip(missing, encoded, strict=True):
                if not np.isfinite(latent).all():
                    raise EEGSightError(
                        f"{self.space.source} gave non-finite latents for {pictures.ids[row]}. "
                        "Check its weights, or try --device cpu."
                    )
                self.cache.put(pictures.digests[row], {"latent": latent})
                yield row, latent

    def _encode(self, pictures: PictureSet | Texts, rows: Sequence[int]) -> Iterator[np.ndarray]:
        import torch

        encoder = self._encoder
        prepared = pictures.map(encoder.prepare, rows)
        while batch := list(islice(prepared, encoder.batch_size)):
            with torch.inference_mode():
                latents = encoder.encode(torch.stack(batch).to(self.device))
            yield from latents.float().cpu().numpy()
