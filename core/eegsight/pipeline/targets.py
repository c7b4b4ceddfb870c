"""The latents that one run needs, of pictures and of captions."""

from dataclasses import dataclass

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.pictures import PictureSet
from eegsight.data.stimuli import Stimuli
from eegsight.decode.preview import fit_preview
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.methods.network_settings import ContrastiveSettings
from eegsight.methods.registry import stream_recipe
from eegsight.methods.settings import Settings, TDENetSettings
from eegsight.pipeline.features import Features, read_features
from eegsight.study.reader import Study
from eegsight.study.writer import StudyWriter
from eegsight.targets.captions import Captions, choose_captions
from eegsight.targets.extraction import Extractor, Texts, extract_together
from eegsight.targets.spaces import LatentSpace


@dataclass(frozen=True)
class TargetLatents:
    """(pictures, width) per role. The role `text` holds the captions' latents."""

    train: Arrays
    test: Arrays
    shapes: dict[str, tuple[int, ...]]
    for_stream: "TargetLatents | None" = None

    @property
    def pictures(self) -> Arrays:
        """The test pictures in every view that a gallery is made from."""
        return {
            r: own.astype(np.float32) for r, own in self.test.items() if r not in ("text", "vae")
        }


class Targets:
    """Reads captions and features at once, so that a bad file fails early; encodes when asked."""

    def __init__(self, stimuli: Stimuli, settings: Settings, device: str) -> None:
        assert stimuli.train is not None
        self.train, self.test, self.settings = stimuli.train, stimuli.test, settings
        self.views, self.device = settings.views(), device
        self.imported: dict[str, Features] = {}
        if settings.clip_features:
            if any(space.blur for space in self.views.values()):
                raise EEGSightError(
                    "This method encodes blurred pictures itself. Leave out clip_features."
                )
            if settings.clip_model or getattr(settings, "captions", None):
                raise EEGSightError(
                    "clip_features replaces the picture and text model, so clip_model and captions "
                    "would have no effect. Give one or the other."
                )
            self.imported["clip"] = read_features(settings.clip_features, self.train, self.test)
            self.views["clip"] = self.imported["clip"].space
        self.captions: Captions | None = None
        self.train_captions: list[str] = []
        if isinstance(settings, ContrastiveSettings):
            self._choose_text(stimuli, settings)
        self.for_stream: Targets | None = None
        if isinstance(settings, TDENetSettings) and settings.stream_encoder:
            self.for_stream = Targets(stimuli, stream_recipe(settings)[1], device)

    def _choose_text(self, stimuli: Stimuli, settings: ContrastiveSettings) -> None:
        if settings.text_features:
            text = self.imported["text"] = read_features(
                settings.text_features, self.train, self.test, by_concept=True
            )
            if "clip" not in self.imported or text.train.shape != self.imported["clip"].train.shape:
                raise EEGSightError(
                    "text_features needs clip_features of the same model and width."
                )
            self.views["text"] = text.space
            self.captions = Captions(text.space.model, self.train.concepts, self.test.concepts)
        elif not self.imported:
            self.captions = choose_captions(settings.captions, stimuli)
            self.train_captions = self.captions.train if settings.objective.text_alpha else []
        elif settings.objective.text_alpha:
            raise EEGSightError(
                "Imported picture features come without a text model. Give the same model's "
                "--set text_features=TRAIN,TEST, or drop the text loss with --set text_alpha=0. "
                "For TDE-Net's stream_encoder, put encoder_settings. before either."
            )

    @property
    def key(self) -> str:
        """Identifies what a network learns from."""
        learned = [space.key for role, space in self.views.items() if role != "vae"]
        return digest(learned, self.train.fingerprint, self.train.concepts, self.train_captions)

    @property
    def identity(self) -> str:
        """Identifies all that `extract` gives."""
        views = {role: space.key for role, space in self.views.items()}
        others = self.captions and self.captions.test, self.for_stream and self.for_stream.identity
        return digest(self.key, views, others, self.settings.precision)

    @property
    def spaces(self) -> dict[str, LatentSpace]:
        return {role: self.views[role] for role in ("clip", "vae") if role in self.views}

    def extract(self) -> TargetLatents:
        """Every model that is needed is loaded before any of them starts its long work."""
        extractors = self._extractors()
        nested = self.for_stream._extractors() if self.for_stream else {}
        for pictures in (self.train, self.test):
            both = (*extractors.items(), *nested.items())
            extract_together([own for role, own in both if role != "text"], pictures)
        return self._read(
            extractors, self.for_stream._read(nested, None) if self.for_stream else None
        )

    def _extractors(self) -> dict[str, Extractor]:
        own = {
            r: Extractor(s, self.device) for r, s in self.views.items() if r not in self.imported
        }
        for extractor in own.values():
            extractor.prepare(self.train)
            extractor.prepare(self.test)
        if self.captions and not self.imported:
            own["text"] = Extractor(self.views["clip"].for_captions(), self.device)
            own["text"].prepare(Texts((*self.train_captions, *self.captions.test)))
        return own

    def _read(
        self, extractors: dict[str, Extractor], nested: TargetLatents | None
    ) -> TargetLatents:
        train = {role: features.train for role, features in self.imported.items()}
        test = {role: features.test for role, features in self.imported.items()}
        for role, extract in extractors.items():
            if role != "text":
                train[role], test[role] = extract(self.train), extract(self.test)
            elif self.captions:
                test[role] = extract.of_captions(self.captions.test)
                train |= (
                    {role: extract.of_captions(self.train_captions)} if self.train_captions else {}
                )
        return TargetLatents(
            {role: _flat(latents) for role, latents in train.items()},
            {
                role: _flat(latents).astype(self.settings.precision)
                for role, latents in test.items()
            },
            {role: latents.shape[1:] for role, latents in test.items()},
            nested,
        )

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
