"""The copy of a study that an export is made from. It gets only what is allowed here by name."""

import json
import secrets
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from eegsight.analysis.controls import controls
from eegsight.analysis.scores import pcc_spaces
from eegsight.cache import Arrays
from eegsight.pipeline.predicting import has_model
from eegsight.privacy import without_folders
from eegsight.progress import log, track
from eegsight.sharing.disguises import name_tile, scramble
from eegsight.study.change import store
from eegsight.study.decodes import DecodeEntry
from eegsight.study.reader import Gallery, Result, Study
from eegsight.study.schema import MANIFEST_FILE, GalleryEntry, Manifest, MethodEntry
from eegsight.study.storage import pack_arrays, pack_pictures, reading
from eegsight.study.writer import PICTURE_SIDE, THUMBNAIL_SIDE


class Holds(Enum):
    """What an array holds, which decides whether it is copied."""

    RESULTS = auto()
    EEG = auto()
    PICTURES = auto()  # A decoder turns it back into the pictures.
    TRUE_CLIP = auto()  # So it does with these, but ranks need them.
    OTHER_CLIP = auto()  # Compared with those, and so scrambled with them.
    CLIP_SCALES = auto()  # Per dimension, and so meaningless once scrambled.


Allowed = Mapping[str, Holds]
_SCORES = "products mean_only development windows loss validation chance controls"
_CHECKS = "prestimulus repetitions resampled shortlist time"
RESULT: Allowed = {f"{name}/*": Holds.RESULTS for name in _SCORES.split()} | {
    "channel_weights": Holds.RESULTS,
    "latents/vae/*": Holds.RESULTS,
    "spread/vae": Holds.RESULTS,
    "latents/clip/*": Holds.OTHER_CLIP,
    "spread/clip": Holds.CLIP_SCALES,
    "gallery/clip/*": Holds.TRUE_CLIP,
    "pretraining/trace": Holds.EEG,
    "pretraining/mask": Holds.EEG,
}
TRUST: Allowed = {f"{name}/*": Holds.RESULTS for name in _CHECKS.split()} | {
    "weight_map": Holds.EEG
}
SPACES: Mapping[str, Allowed] = {
    "clip": {
        "test": Holds.TRUE_CLIP,
        "train": Holds.TRUE_CLIP,
        "mean": Holds.OTHER_CLIP,
        "std": Holds.CLIP_SCALES,
    },
    "vae": {"test": Holds.PICTURES} | dict.fromkeys(("mean", "std", "preview/*"), Holds.RESULTS),
}
CAPTIONS: Allowed = {"test": Holds.OTHER_CLIP}
EVOKED: Allowed = dict.fromkeys(("evoked", "scale", "positions"), Holds.EEG)
SWEEP: Allowed = dict.fromkeys(("pictures/*", "captions/*", "data/*"), Holds.RESULTS)
IMAGE_SCORES: Allowed = {"*": Holds.RESULTS}  # One value per picture, named by its metric.


@dataclass(frozen=True)
class Policy:
    """Whether the EEG and the pictures may be published.

    Without the pictures, CLIP latents are scrambled, which keeps every score. A copy that
    `generates` needs its predictions as they are, and so loses the true latents altogether.
    """

    eeg: bool
    pictures: bool
    generates: bool = False

    @property
    def scrambles(self) -> bool:
        return not (self.pictures or self.generates)

    @property
    def models(self) -> bool:
        """Weights hold means of the EEG, and mixtures of the training pictures' latents."""
        return self.eeg and self.pictures

    def keeps(self, holds: Holds) -> bool:
        return {
            Holds.EEG: self.eeg,
            Holds.PICTURES: self.pictures,
            Holds.TRUE_CLIP: self.pictures or self.scrambles,
            Holds.CLIP_SCALES: not self.scrambles,
        }.get(holds, True)


def copy_study(study: Study, out: Path, methods: Sequence[str], policy: Policy) -> Study:
    """Write these methods of a study, with what the policy allows, into the new folder `out`."""
    manifest = _Copier(study, out, policy).manifest(methods)
    content = without_folders(manifest.model_dump(mode="json"))
    for method, own in zip(manifest.methods.values(), content["methods"].values(), strict=True):
        if method.captions:  # They are data, and scores count the distinct ones.
            own["captions"]["test"] = method.captions.test
    (out / MANIFEST_FILE).write_text(json.dumps(content, indent=1), "utf-8")
    return Study(out)


class _Copier:
    """Each method copies an entry's files, and makes the entry list the copies."""

    def __init__(self, study: Study, out: Path, policy: Policy) -> None:
        self.study, self.out, self.policy = study, out, policy
        self.ids = without_folders(study.test.ids)
        self.secrets: dict[str, int] = defaultdict(lambda: secrets.randbits(128))  # By space.
        self.tile = cache(name_tile)

    def manifest(self, methods: Sequence[str]) -> Manifest:
        study, manifest = self.study, self.study.manifest.model_copy(deep=True)
        self.gallery("test", manifest.test, study.test)
        if manifest.train and study.train:
            self.gallery("train", manifest.train, study.train)
        manifest.methods = {name: manifest.methods[name] for name in methods}
        roles = {key: role for m in manifest.methods.values() for role, key in m.spaces.items()}
        manifest.spaces = {key: manifest.spaces[key] for key in roles}
        for key, entry in manifest.spaces.items():
            entry.arrays = self.arrays(entry.arrays, SPACES[roles[key]], key)
            if self.policy.scrambles and roles[key] == "clip":  # No decoder may take it.
                entry.space = entry.space.model_copy(update={"kind": "imported"})
        used = {
            r.evoked or s for method in manifest.methods.values() for s, r in method.results.items()
        }
        manifest.evoked = {
            s: entry for s, entry in manifest.evoked.items() if self.policy.eeg and s in used
        }
        for evoked in manifest.evoked.values():
            evoked.arrays = self.arrays(evoked.arrays, EVOKED)
        for name, method in track(manifest.methods.items(), "Copying the study", len(methods)):
            self.method(name, method)
        return manifest

    def gallery(self, split: str, entry: GalleryEntry, gallery: Gallery) -> None:
        table = {
            "id": without_folders(gallery.ids),
            "concept": gallery.concepts,
            "category": gallery.categories,
        }
        entry.table = store(self.out, "tables", split, ".json", json.dumps(table).encode())
        entry.thumbnails = self.pictures(entry.thumbnails, gallery, THUMBNAIL_SIDE)
        entry.pictures = entry.pictures and self.pictures(entry.pictures, gallery, PICTURE_SIDE)

    def method(self, name: str, method: MethodEntry) -> None:
        space = method.spaces.get("clip", "")
        if method.captions and method.captions.arrays:
            method.captions.arrays = self.arrays(method.captions.arrays, CAPTIONS, space)
        for ceiling in method.ceilings.values():
            ceiling.pictures = self.pictures(ceiling.pictures, self.study.test, PICTURE_SIDE)
            self.scores(ceiling)
        for subject, entry in method.results.items():
            result = Result(self.study, name, subject)
            if entry.arrays:
                entry.arrays = self.arrays(entry.arrays, RESULT, space, self.controls(result))
            entry.trust = entry.trust and self.arrays(entry.trust, TRUST)
            entry.sweeps = {kind: self.arrays(file, SWEEP) for kind, file in entry.sweeps.items()}
            has_weights = self.policy.models and has_model(result)
            entry.weights = (
                self.arrays(entry.weights, {"*": Holds.EEG})
                if entry.weights and has_weights
                else None
            )
            for decode in entry.decodes.values():
                self.file(decode.pictures)
                self.scores(decode)

    def controls(self, result: Result) -> Arrays:
        """The one figure that is worked out from the true VAE latents while browsing."""
        if not self.policy.scrambles or "vae" not in pcc_spaces(result):
            return {}
        found = {arm: controls(result, arm)["pcc_vae"] for arm in result.method.arms}
        return {
            f"controls/vae/{arm}": np.r_[own.value, own.mean_only, own.permuted]
            for arm, own in found.items()
        }

    def scores(self, decode: DecodeEntry) -> None:
        for scores in decode.scores.values():
            scores.arrays = self.arrays(scores.arrays, IMAGE_SCORES)

    def pictures(self, file: str, gallery: Gallery, side: int) -> str:
        if self.policy.pictures:
            return self.file(file)
        tiles = pack_pictures(self.tile(concept, side) for concept in gallery.concepts)
        return store(self.out, "pictures", "names", ".zip", tiles)

    def arrays(
        self, file: str, allowed: Allowed, space: str = "", added: Arrays | None = None
    ) -> str:
        source, kept = self.study.arrays(file).path, dict(added or {})
        with reading(source):
            stored = load_file(source)
        for name, array in stored.items():
            holds = next((h for pattern, h in allowed.items() if fnmatchcase(name, pattern)), None)
            if holds is None:
                log.warning("Leaving out the array %s, which is not known to be safe", name)
            elif self.policy.scrambles and holds in (Holds.TRUE_CLIP, Holds.OTHER_CLIP):
                scrambled = scramble(array, self.secrets[space])
                kept[name] = scrambled.astype(array.dtype) if name == "train" else scrambled
            elif self.policy.keeps(holds):
                kept[name] = array
        folder, _, name = file.partition("/")
        content = pack_arrays(kept, self.ids)
        return store(self.out, folder, name.partition(".")[0], ".safetensors", content)

    def file(self, file: str) -> str:
        (self.out / file).parent.mkdir(parents=True, exist_ok=True)
        with reading(self.study.path / file):
            shutil.copyfile(self.study.path / file, self.out / file)
        return file
