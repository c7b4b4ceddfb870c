"""What a method is: a function from training data to a decoder. It never receives test data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.recording import Trials
from eegsight.files import digest
from eegsight.methods.settings import Settings

Latents = dict[str, dict[str, np.ndarray]]  # Space, stream, (pictures, width).
Arms = Mapping[str, tuple[str, Mapping[str, list[str]]]]  # A label and, per space, the streams.


class Source(Protocol):
    """One participant's training recording, still on disk."""

    @property
    def n_repetitions(self) -> int: ...

    def read(self, average: bool = False) -> Trials: ...


@dataclass(frozen=True)
class SomePictures:
    source: Source
    rows: np.ndarray

    @property
    def n_repetitions(self) -> int:
        return self.source.n_repetitions

    def read(self, average: bool = False) -> Trials:
        trials = self.source.read(average)
        return replace(trials, data=trials.data[self.rows], counts=trials.counts[self.rows])


@dataclass(frozen=True)
class Sensors:
    """What a model reads. `directions` (channels, 3) points at each sensor, or is NaN."""

    channels: tuple[str, ...]
    directions: np.ndarray
    n_times: int
    sfreq: float


@dataclass(frozen=True)
class Training:
    """What one model may learn from. The keys fingerprint the trials and the targets.

    `newcomer` is the tested participant's own training data, given only to adapt to them.
    `for_stream` is the same data with the targets of an encoder that serves as a stream.
    """

    label: str
    sources: Sequence[Source]
    sensors: Sensors
    targets: Mapping[str, np.ndarray]  # Per role, (pictures, width).
    concepts: Sequence[str]
    eeg_key: str
    targets_key: str
    device: str
    newcomer: "Training | None" = None
    for_stream: "Training | None" = None

    @cached_property
    def trials(self) -> Trials:
        """Every trial, for methods that fit one participant."""
        (source,) = self.sources
        return source.read()

    def subset(self, rows: np.ndarray) -> "Training":
        """The same without any trace of the other pictures."""
        return replace(
            self,
            sources=[SomePictures(source, rows) for source in self.sources],
            targets={role: latents[rows] for role, latents in self.targets.items()},
            concepts=[self.concepts[row] for row in rows],
            eeg_key=digest(self.eeg_key, rows.tolist()),
            newcomer=self.newcomer and self.newcomer.subset(rows),
            for_stream=self.for_stream and self.for_stream.subset(rows),
        )


class Predictor(Protocol):
    @property
    def averages_first(self) -> bool:
        """Whether a picture's trials matter only through their mean."""

    def predict(self, trials: Trials) -> Latents:
        """Latents for each picture on its own."""

    def galleries(self, pictures: Mapping[str, np.ndarray]) -> Arrays:
        """Per stream that has a space of its own, these pictures' latents (by role) in it."""


class Decoder(Predictor, Protocol):
    def weights(self, wide: bool = True) -> Arrays:
        """`wide` includes the maps to a space as large as Stable UnCLIP's VAE."""


@dataclass(frozen=True)
class Fitted:
    decoder: Decoder
    findings: Arrays  # Whatever training data alone tells: curves, losses, variances.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Recipe:
    """The last of the `arms` is the method proper.

    `restore` rebuilds a decoder from its weights, settings, sensors and device. `defaults` are the
    settings that set this method apart from others with the same `fit`.
    """

    settings: type[Settings]
    arms: Callable[[Any], Arms]
    fit: Callable[[Training, Any], Fitted]
    restore: Callable[[Arrays, Any, Sensors, str], Predictor]
    defaults: Mapping[str, Any] = field(default_factory=dict)
