"""Latents of pictures and captions, computed once per item and space."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from eegsight.allocator import reusing_memory
from eegsight.cache import Cache
from eegsight.data.pictures import PictureSet
from eegsight.errors import EEGSightError, listing, require_training_extra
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
        if self.missing(pictures):
            _ = self.encoder

    def missing(self, pictures: PictureSet | Texts) -> list[int]:
        return [row for row, key in enumerate(pictures.digests) if key not in self.cache]

    def keep(self, pictures: PictureSet | Texts, row: int, latent: np.ndarray) -> None:
        if not np.isfinite(latent).all():
            raise EEGSightError(
                f"{self.space.source} gave non-finite latents for {pictures.ids[row]}. "
                "Check its weights, or try --device cpu."
            )
        self.cache.put(pictures.digests[row], {"latent": latent})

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
    def encoder(self) -> "Encoder":
        require_training_extra("Encoding pictures")
        from eegsight.targets.encoders import load_encoder

        return load_encoder(self.space, self.device)

    def _each(self, pictures: PictureSet | Texts) -> Iterator[tuple[int, np.ndarray]]:
        missing = []
        for row, key in enumerate(pictures.digests):
            if (entry := self.cache.get(key)) is None:
                missing.append(row)
            else:
                yield row, entry["latent"]
        for _, row, latent in _encode({self: missing}, pictures):
            yield row, latent


@reusing_memory()
def extract_together(extractors: Iterable[Extractor], pictures: PictureSet) -> None:
    """Fill several spaces' caches in one pass, which reads and decodes each picture once."""
    distinct = {extractor.space.key: extractor for extractor in extractors}.values()
    for _ in _encode({extractor: extractor.missing(pictures) for extractor in distinct}, pictures):
        pass


def _encode(
    missing: Mapping[Extractor, Sequence[int]], items: PictureSet | Texts
) -> Iterator[tuple[Extractor, int, np.ndarray]]:
    """Each latent is cached before it is yielded."""
    wanted = {extractor: set(rows) for extractor, rows in missing.items() if rows}
    if not wanted:
        return
    import torch

    encoders, rows = [own.encoder for own in wanted], sorted(set.union(*wanted.values()))
    models = listing(dict.fromkeys(extractor.space.model for extractor in wanted))
    what = "captions" if isinstance(items, Texts) else "pictures"
    log.info("Encoding %d %s with %s", len(rows), what, models)
    prepared = items.map(lambda item: [encoder.prepare(item) for encoder in encoders], rows)
    stream = track(zip(rows, prepared, strict=True), f"Encoding {what}", len(rows))
    while chunk := dict(islice(stream, max(encoder.batch_size for encoder in encoders))):
        for index, (extractor, encoder) in enumerate(zip(wanted, encoders, strict=True)):
            own = [row for row in chunk if row in wanted[extractor]]
            for batch in (
                own[n : n + encoder.batch_size] for n in range(0, len(own), encoder.batch_size)
            ):
                # A smaller batch would take other kernels, and round differently.
                filled = batch + batch[-1:] * (encoder.batch_size - len(batch))
                with torch.inference_mode():
                    inputs = torch.stack([chunk[row][index] for row in filled]).to(extractor.device)
                    latents = encoder.encode(inputs).float().cpu().numpy()
                for row, latent in zip(batch, latents, strict=False):
                    extractor.keep(items, row, latent)
                    yield extractor, row, latent
