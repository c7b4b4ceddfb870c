"""What a method is: a function from training data to a decoder. It never receives test data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.dataset import Trials
from eegsight.methods.settings import Settings

Latents = dict[str, dict[str, np.ndarray]]  # Space, stream, (pictures, width).


@dataclass(frozen=True)
class Training:
    """One participant's training data. `key` fingerprints the trials and the CLIP targets."""

    subject: str
    trials: Trials
    targets: Mapping[str, np.ndarray]  # Per space, (pictures, width).
    key: str
    device: str


class Decoder(Protocol):
    def predict(self, eeg: np.ndarray) -> Latents:
        """Latents for trials (pictures, repetitions, channels, times), each picture on its own."""

    def weights(self, large: bool) -> Arrays: ...


@dataclass(frozen=True)
class Fitted:
    decoder: Decoder
    findings: Arrays  # Whatever training data alone tells: curves, losses, variances.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Recipe:
    """`arms` gives each arm's label and, per space, its streams. The last is the method proper."""

    settings: type[Settings]
    arms: Mapping[str, tuple[str, Mapping[str, list[str]]]]
    fit: Callable[[Training, Any], Fitted]
