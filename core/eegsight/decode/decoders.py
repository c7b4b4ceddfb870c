"""Which decoders a result's latent spaces allow, and pictures from them, kept in the cache."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eegsight.analysis.scores import pcc_spaces
from eegsight.decode.rescaling import rescaler
from eegsight.decode.stored import DECODER_LABELS, spaces_read, stream_weights
from eegsight.errors import EEGSightError, require_training_extra
from eegsight.files import digest, file_digest
from eegsight.study.decodes import DecodeEntry, DecoderName
from eegsight.study.fullsize import FullSize
from eegsight.study.reader import Result
from eegsight.targets.spaces import LatentSpace

DECODERS: tuple[DecoderName, ...] = ("unclip", "vae")
NEEDS = {
    "unclip": "Stable UnCLIP needs predictions of its own image encoder's latents, as "
    "`eegsight run tdenet --preset paper` makes them.",
    "vae": "The VAE decode needs predicted VAE latents, as `eegsight run tdenet` makes them.",
}


@dataclass(frozen=True)
class Sampling:
    """What decides a Stable UnCLIP picture beside its latents. Defaults are TDE-Net's."""

    steps: int = 20
    guidance: float = 7.5
    gamma: float = 0.02
    seed: int = 0


@dataclass(frozen=True)
class Placement:
    """Where and in what portions a decoder computes."""

    device: str = "auto"
    batch_size: int = 1
    offload: bool | None = None


@dataclass(frozen=True)
class Job:
    """An arm's pictures at one α for each space that the decoder reads; None is the frozen α."""

    result: Result
    arm: str | None  # None for the true latents.
    alphas: dict[str, float | None]
    kept: FullSize


def usable_decoders(result: Result) -> list[DecoderName]:
    kinds = {result.targets(space).space.kind for space in pcc_spaces(result)}
    return [name for name in DECODERS if name in kinds]


class Decoder:
    """One decoder for one method's latents. The model loads when a picture is first missing.

    `model` is a hub id or local folder to stand for the one that made the targets. `settings`
    names all that decides a picture beside its latents, and holds no path.
    """

    def __init__(
        self,
        name: DecoderName,
        result: Result,
        model: str | None = None,
        sampling: Sampling | None = None,
        placement: Placement | None = None,
    ) -> None:
        if name not in usable_decoders(result):
            raise EEGSightError(f"{result.name} has latents of another space. {NEEDS[name]}")
        self.name, self.label = name, DECODER_LABELS[name]
        self.sampling, self.placement = sampling or Sampling(), placement or Placement()
        own = [result.targets(space).space for space in spaces_read(result, name)]
        self.space, *_ = (_replaced(space, model) for space in own)  # Each one is checked.
        self.settings: dict[str, Any] = {}
        if name == "unclip":
            self._check_located()
            self.settings = {"model": self.space.model, **asdict(self.sampling)}
            if self.space.folder:
                files = sorted(self.space.folder.glob("unet/*.safetensors"))
                self.settings["unet"] = digest([file_digest(path) for path in files])
        elif (self.space.weights or self.space.model) != (own[0].weights or own[0].model):
            self.settings = {"model": self.space.model, "weights": self.space.weights}
        self._contents: dict[str, list[str]] = {}
        self._lock = threading.Lock()  # The app's visitors share a decoder.

    def made(self, entry: DecodeEntry) -> bool:
        """Whether stored pictures serve. A VAE has nothing to set, so any copy's pictures do."""
        return self.name == "vae" or entry.settings == self.settings

    def job(
        self, result: Result, arm: str | None, alphas: Mapping[str, float] | None = None
    ) -> Job:
        """An arm's pictures; a space that `alphas` leaves out is at its frozen α."""
        own = {space: (alphas or {}).get(space) for space in spaces_read(result, self.name)}
        asked = digest(
            result.entry.arrays, arm, own, arm and stream_weights(result, arm, self.name)
        )
        if asked not in self._contents:  # The app asks again on every click.
            latents = _latents(result, arm, own)
            self._contents[asked] = [hashlib.sha256(array.data).hexdigest() for array in latents]
        model = self.space.weights or self.space.model, self.space.pixel_range, self.settings
        return Job(result, arm, own, FullSize(len(result.study.test), model, self._contents[asked]))

    def render(
        self, job: Job, rows: Sequence[int], progress: Callable[[float], object] | None = None
    ) -> Iterator[int]:
        """Make these rows' pictures, keeping each as soon as it is finished."""
        if not rows:
            return
        with self._lock:
            inputs = (latents[list(rows)] for latents in _latents(job.result, job.arm, job.alphas))
            reporting = {"progress": progress} if progress and self.name == "unclip" else {}
            for row, picture in zip(rows, self.model(*inputs, **reporting), strict=True):
                job.kept.put(row, picture)
                yield row

    @cached_property
    def model(self) -> Any:
        require_training_extra("Generating pictures")
        self._check_located()
        if self.name == "vae":
            from eegsight.decode.vae import VAEDecoder

            return VAEDecoder(self.space, self.placement.device)
        from eegsight.decode.unclip import UnCLIPDecoder

        return UnCLIPDecoder(self.space.source, **asdict(self.placement), **asdict(self.sampling))

    def _check_located(self) -> None:
        if self.space.weights and not self.space.folder:
            raise EEGSightError(
                f"The targets came from a local folder named {self.space.model}, and a study "
                "keeps no paths. Give that folder as the model (--model)."
            )


def _latents(
    result: Result, arm: str | None, alphas: Mapping[str, float | None]
) -> Iterator[np.ndarray]:
    """Per space, (pictures, *shape), at the spread that a decoder expects."""
    for space, alpha in alphas.items():
        targets = result.targets(space)
        own = (
            rescaler(result, arm, space, alpha)(result.latents(arm, space, alpha))
            if arm
            else targets.test
        )
        yield own.reshape(-1, *targets.shape).astype(np.float32, order="C")


def _replaced(space: LatentSpace, model: str | None) -> LatentSpace:
    """The space with `model` as its source. Two local copies can be compared, and must agree."""
    if model is None:
        return space
    if Path(model).expanduser().is_absolute() and not Path(model).expanduser().is_dir():
        raise EEGSightError(f"The model folder {model} is missing. Check the path.")
    other = space.model_copy(update={"weights": None}).with_model(model)
    if space.weights and other.weights and space.weights != other.weights:
        raise EEGSightError(
            f"{model} does not hold the weights of {space.model}, whose latents were predicted. "
            "Give the model that made the targets."
        )
    return other
