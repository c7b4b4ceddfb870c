"""Creating a study, and adding results to it."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.pictures import PictureSet, to_webp
from eegsight.data.stimuli import Stimuli
from eegsight.errors import EEGSightError, listing
from eegsight.files import digest
from eegsight.models.metrics import ALPHAS, FROZEN_ALPHAS, inner_products
from eegsight.progress import track
from eegsight.study.change import LOCK_FILE, changing, store, store_arrays
from eegsight.study.reader import Study
from eegsight.study.schema import (
    MANIFEST_FILE,
    EvokedEntry,
    Fusion,
    GalleryEntry,
    Manifest,
    MethodEntry,
    Origin,
    ResultEntry,
    SpaceEntry,
    read_manifest,
)
from eegsight.study.storage import pack_pictures
from eegsight.targets.spaces import LatentSpace

PICTURE_SIDE = 384
THUMBNAIL_SIDE = 112
Latents = Mapping[str, Mapping[str, np.ndarray]]  # Space, stream, (pictures, width).


@dataclass(frozen=True)
class Outcome:
    """What one participant gives a study. `captions` holds the test captions' latents."""

    entry: ResultEntry
    latents: Latents = field(default_factory=dict)
    findings: Arrays = field(default_factory=dict)
    weights: Arrays = field(default_factory=dict)
    trust: Arrays = field(default_factory=dict)
    captions: np.ndarray | None = None


class StudyWriter:
    """Checks on construction that the pictures are readable and belong in this study."""

    def __init__(self, path: Path, origin: Origin, stimuli: Stimuli) -> None:
        self.path, self.origin, self.stimuli = path, origin, stimuli
        if self.exists:
            self._check_belongs(read_manifest(path))
        elif path.is_file() or (any(path.glob("[!.]*")) and not (path / LOCK_FILE).exists()):
            raise EEGSightError(f"{path} is neither empty nor a study. Choose a new --out.")
        stored = read_manifest(path) if self.exists else None
        self._galleries = {
            split: self._encode_gallery(split, pictures)
            for split, pictures in (("test", stimuli.test), ("train", stimuli.train))
            if pictures is not None and getattr(stored, split, None) is None
        }

    @property
    def exists(self) -> bool:
        return (self.path / MANIFEST_FILE).exists()

    def start(self) -> None:
        """Create the study, or add the training pictures that it lacked."""
        if self._galleries:
            with self._change():
                pass

    def is_finished(
        self, name: str, method: MethodEntry, subject: str, fingerprint: str, overwrite: bool
    ) -> bool:
        """Whether this result is there already. Raises if writing it would replace another."""
        stored = read_manifest(self.path).methods.get(name) if self.exists else None
        if stored is None:
            return False
        if differences := _differences(stored, method):
            conflict, lost = f"other settings ({listing(differences)})", list(stored.results)
        elif subject in stored.results and stored.results[subject].fingerprint != fingerprint:
            conflict, lost = f"other data for {subject}", [subject]
        else:
            return subject in stored.results
        if overwrite:
            return False
        raise EEGSightError(
            f"{self.path} already holds {name} with {conflict}. Keep both with --name or another "
            f"--out, or pass --overwrite, which discards its results for {listing(lost, 12)}."
        )

    def add_space(
        self, key: str, space: LatentSpace, shape: tuple[int, ...], arrays: Arrays
    ) -> None:
        self.start()
        with self._change() as manifest:
            file = store_arrays(self.path, f"targets-{space.kind}", arrays)
            manifest.spaces.setdefault(key, SpaceEntry(space=space, shape=shape, arrays=file))

    def add_evoked(self, subject: str, arrays: Arrays, **description: object) -> str:
        """Returns the key, which is the participant's name unless other data has that."""
        with self._change() as manifest:
            file = store_arrays(self.path, f"evoked-{subject}", arrays)
            entry = EvokedEntry.model_validate({**description, "arrays": file})
            is_free = manifest.evoked.get(subject, entry).fingerprint == entry.fingerprint
            key = subject if is_free else f"{subject} {entry.fingerprint}"
            manifest.evoked = dict(sorted((manifest.evoked | {key: entry}).items()))
        return key

    def add_result(
        self,
        name: str,
        method: MethodEntry,
        subject: str,
        outcome: Outcome,
        overwrite: bool = False,
    ) -> None:
        """Store one participant, then choose α again from all participants' development curves."""
        result, stem = outcome.entry, f"{name}-{subject}"
        with self._change() as manifest:
            self.is_finished(name, method, subject, result.fingerprint, overwrite)
            if name not in manifest.methods or _differences(manifest.methods[name], method):
                manifest.methods[name] = method.model_copy(deep=True)
            stored, arrays, study = manifest.methods[name], dict(outcome.findings), Study(self.path)
            for space, streams in outcome.latents.items():
                arrays |= {f"latents/{space}/{stream}": a for stream, a in streams.items()}
                ordered = method.streams(space)
                if f"gallery/{space}/{ordered[0]}" not in arrays:  # A learned space has no PCC.
                    arrays |= _products(study, method, space, [streams[s] for s in ordered])
            result.arrays = store_arrays(self.path, stem, arrays)
            if outcome.trust:
                result.trust = store_arrays(self.path, f"{stem}-trust", outcome.trust)
            if outcome.weights:
                result.weights = store_arrays(self.path, stem, outcome.weights, "models")
            if stored.captions and outcome.captions is not None:
                stored.captions.arrays = store_arrays(
                    self.path, "captions", {"test": outcome.captions}
                )
            stored.results = dict(sorted((stored.results | {subject: result}).items()))
            _freeze_alphas(study, stored)

    def _change(self) -> AbstractContextManager[Manifest]:
        self.path.mkdir(parents=True, exist_ok=True)
        return changing(self.path, self._load)

    def _load(self, path: Path) -> Manifest:
        galleries = {s: self._store_gallery(s, parts) for s, parts in self._galleries.items()}
        self._galleries = {}
        if self.exists:
            manifest = read_manifest(path)
            self._check_belongs(manifest)
        else:
            licence = self.stimuli.description.licence
            manifest = Manifest(origin=self.origin, licence=licence, test=galleries["test"])
        manifest.train = manifest.train or galleries.get("train")
        return manifest

    def _check_belongs(self, manifest: Manifest) -> None:
        if manifest.origin != self.origin:
            raise EEGSightError(
                f"{self.path} holds {manifest.origin} data, and this is {self.origin} data. "
                "The two are never mixed: choose another --out."
            )
        pairs = ((manifest.test, self.stimuli.test), (manifest.train, self.stimuli.train))
        for stored, pictures in pairs:
            if stored and pictures and stored.fingerprint != _fingerprint(pictures):
                raise EEGSightError(
                    f"The pictures in {pictures.folder} differ in content, names or order from "
                    f"those of the study {self.path}. Choose another --out."
                )

    def _encode_gallery(self, split: str, pictures: PictureSet) -> dict[str, bytes]:
        table = {
            "id": pictures.ids,
            "concept": pictures.concepts,
            "category": self.stimuli.description.categorise(pictures.concepts),
        }
        sides = {"thumbnails": THUMBNAIL_SIDE}
        if split == "test":
            sides["pictures"] = PICTURE_SIDE
        encoded = pictures.map(
            lambda picture: [to_webp(picture, side) for side in sides.values()],
            at_least=max(sides.values()),
        )
        columns = zip(*track(encoded, f"Reading {split} pictures", len(pictures)), strict=True)
        packs = dict(zip(sides, map(pack_pictures, columns), strict=True))
        return {"table": json.dumps(table).encode(), **packs}

    def _store_gallery(self, split: str, parts: dict[str, bytes]) -> GalleryEntry:
        pictures: PictureSet = getattr(self.stimuli, split)
        files = {
            part: store(self.path, "pictures", f"{split}-{part}", ".zip", content)
            for part, content in parts.items()
            if part != "table"
        }
        table = store(self.path, "tables", split, ".json", parts["table"])
        return GalleryEntry(
            count=len(pictures), fingerprint=_fingerprint(pictures), table=table, **files
        )


def _fingerprint(pictures: PictureSet) -> str:
    return digest(pictures.ids, pictures.fingerprint)


def _differences(stored: MethodEntry, method: MethodEntry) -> list[str]:
    """Names of the settings in which two runs differ."""
    if stored.recipe != method.recipe:
        return ["recipe"]
    settings = [key for key, value in method.settings.items() if stored.settings.get(key) != value]
    if len({entry.captions and entry.captions.fingerprint for entry in (stored, method)}) > 1:
        settings.append("captions")
    spaces = [(own.spaces, {r: s.key for r, s in own.views.items()}) for own in (stored, method)]
    return settings or ["latent spaces"] * (spaces[0] != spaces[1])


def _products(study: Study, method: MethodEntry, space: str, streams: list[np.ndarray]) -> Arrays:
    """Stored so that a PCC at any α never has to read the latents."""
    targets = study.targets(method.spaces[space])
    truth = targets.test
    products = {f"products/{space}": inner_products(truth, streams)}
    if targets.mean is not None:
        mean_only = np.broadcast_to(targets.mean, truth.shape)
        products[f"mean_only/{space}"] = inner_products(truth, [mean_only])
    return products


def _freeze_alphas(study: Study, method: MethodEntry) -> None:
    """α maximises the participants' equally weighted mean development PCC, on the paper's grid."""
    main = method.arms[method.main_arm].streams
    for arm in method.arms.values():
        for space, streams in ((s, own) for s, own in arm.streams.items() if len(own) == 2):
            files = (result.arrays for result in method.results.values() if result.arrays)
            curves = [study.arrays(file)[f"development/{space}/{streams[1]}"] for file in files]
            best = np.mean(curves, axis=0)[np.isin(ALPHAS, FROZEN_ALPHAS)].argmax()
            fusion = method.fusion if streams == main[space] else arm.fusion
            fusion[space] = Fusion(alpha=FROZEN_ALPHAS[best], chosen_on=list(method.results))
    method.fusion = dict(sorted(method.fusion.items()))
