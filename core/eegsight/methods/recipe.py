"""What a method is: a function from training data to a decoder. It never receives test data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.dataset import Trials
from eegsight.methods.settings import Settings

Latents = dict[str, dict[str, np.ndarray]]  # Space, stream, (pictures, width).


class Source(Protocol):
    """One participant's training recording, still on disk."""

    @property
    def n_repetitions(self) -> int: ...

    def read(self, average: bool = False) -> Trials: ...


@dataclass(frozen=True)
class Training:
    """What one model may learn from. The keys fingerprint the trials and the targets."""

    label: str
    sources: Sequence[Source]
    directions: np.ndarray  # To each sensor, (channels, 3).
    targets: Mapping[str, np.ndarray]  # Per space, (pictures, width).
    concepts: Sequence[str]
    eeg_key: str
    targets_key: str
    device: str

    @cached_property
    def trials(self) -> Trials:
        """Every trial, for methods that fit one participant."""
        (source,) = self.sources
        return source.read()


class Decoder(Protocol):
    def predict(self, trials: Trials) -> Latents:
        """Latents for each picture on its own."""

    def weights(self, large: bool) -> Arrays: ...


@dataclass(frozen=True)
class Fitted:
    """A method that learns its own space also gives `gallery`, from picture latents into it."""

    decoder: Decoder
    findings: Arrays  # Whatever training data alone tells: curves, losses, variances.
    notes: list[str] = field(default_factory=list)
    gallery: Callable[[np.ndarray], np.ndarray] | None = None


@dataclass(frozen=True)
class Recipe:
    """`arms` gives each arm's label and, per space, its streams. The last is the method proper.

    `defaults` are the settings that set this method apart from others with the same `fit`.
    """

    settings: type[Settings]
    arms: Mapping[str, tuple[str, Mapping[str, list[str]]]]
    fit: Callable[[Training, Any], Fitted]
    defaults: Mapping[str, Any] = field(default_factory=dict)
