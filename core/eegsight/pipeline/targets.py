"""The latents that one run needs, of pictures and of captions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.pictures import PictureSet
from eegsight.data.stimuli import Stimuli
from eegsight.decode.preview import fit_preview
from eegsight.files import digest
from eegsight.methods.contrastive_settings import ContrastiveSettings
from eegsight.methods.settings import Settings
from eegsight.study.reader import Study
from eegsight.study.writer import StudyWriter
from eegsight.targets.captions import Captions, choose_captions
from eegsight.targets.extraction import Extractor, Texts
from eegsight.targets.spaces import LatentSpace


@dataclass(frozen=True)
class TargetLatents:
    """(pictures, width) per role. The role `text` holds the captions' latents."""

    train: Arrays
    test: Arrays
    shapes: dict[str, tuple[int, ...]]


class Targets:
    """Reads the captions at once, so that a bad file fails early, and encodes only when asked."""

    def __init__(self, stimuli: Stimuli, settings: Settings, device: str) -> None:
        assert stimuli.train is not None
        self.train, self.test, self.settings = stimuli.train, stimuli.test, settings
        self.views, self.device = settings.views(), device
        self.captions: Captions | None = None
        self.train_captions: list[str] = []
        if isinstance(settings, ContrastiveSettings):
            self.captions = choose_captions(settings.captions, stimuli)
            self.train_captions = self.captions.train if settings.objective.text_alpha else []

    @property
    def key(self) -> str:
        """Identifies what a network learns from, and nothing of the test pictures."""
        learned = [space.key for role, space in self.views.items() if role != "vae"]
        return digest(learned, self.train.fingerprint, self.train.concepts, self.train_captions)

    @property
    def spaces(self) -> dict[str, LatentSpace]:
        return {role: self.views[role] for role in ("clip", "vae") if role in self.views}

    @cached_property
    def extractors(self) -> dict[str, Extractor]:
        """Every model that is needed is loaded here, before any of them starts its long work."""
        extractors = {role: Extractor(space, self.device) for role, space in self.views.items()}
        for role, extractor in extractors.items():
            extractor.prepare(self.train)
            if role in self.spaces:
                extractor.prepare(self.test)
        if self.captions:
            extractors["text"] = Extractor(self.views["clip"].for_captions(), self.device)
            extractors["text"].prepare(Texts((*self.train_captions, *self.captions.test)))
        return extractors

    def extract(self) -> TargetLatents:
        found = TargetLatents({}, {}, {})
        for role in self.views:
            extract = self.extractors.pop(role)  # Which frees its model afterwards.
            latents = extract(self.train)
            found.train[role], found.shapes[role] = _flat(latents), latents.shape[1:]
            if role in self.spaces:
                found.test[role] = _flat(extract(self.test)).astype(self.settings.precision)
        if self.captions:
            extract = self.extractors.pop("text")
            found.test["text"] = extract.of_captions(self.captions.test).astype(
                self.settings.precision
            )
            if self.train_captions:
                found.train["text"] = extract.of_captions(self.train_captions)
        del self.extractors
        return found

    def store(self, latents: TargetLatents, writer: StudyWriter) -> None:
        """Give the study what browsing needs of each space."""
        for role, space in self.spaces.items():
            if space.key not in Study(writer.path).manifest.spaces:
                arrays = _summary(role, latents.train[role], latents.shapes[role], self.train)
                arrays["test"] = latents.test[role]
                writer.add_space(space.key, space, latents.shapes[role], arrays)


def _flat(latents: np.ndarray) -> np.ndarray:
    return latents.reshape(len(latents), -1)


def _summary(role: str, train: np.ndarray, shape: tuple[int, ...], pictures: PictureSet) -> Arrays:
    blocks = np.array_split(train, -(-train.shape[1] // 512), axis=1)  # `std` copies its input.
    mean, std = np.hstack(
        [(b.mean(0, np.float64), b.std(0, np.float64)) for b in blocks], dtype="f4"
    )
    if role == "vae":
        return {"mean": mean, "std": std} | fit_preview(train.reshape(-1, *shape), pictures)
    return {"mean": mean, "std": std, "train": train.astype(np.float16)}
