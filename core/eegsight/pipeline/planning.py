"""From a method's name and the user's options to checked folds, settings and targets."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from eegsight import __version__
from eegsight.data.dataset import Dataset
from eegsight.data.pictures import PictureSet
from eegsight.errors import EEGSightError, listing
from eegsight.files import digest
from eegsight.methods.network_settings import NetworkSettings
from eegsight.methods.recipe import Recipe, Sensors, Training
from eegsight.methods.registry import build_settings, load_recipe
from eegsight.methods.settings import Settings
from eegsight.methods.splits import calibration_rows
from eegsight.pipeline.folds import Fold, plan_folds
from eegsight.pipeline.targets import TargetLatents, Targets
from eegsight.study.schema import WARNING, Arm, CaptionsEntry, Manifest, MethodEntry
from eegsight.targets.spaces import LatentSpace

RECORDED_VERSIONS = ("numpy", "scipy", "torch", "open_clip_torch", "transformers", "diffusers")


@dataclass(frozen=True)
class Plan:
    """`calibration_rows` are the training pictures that no fit or choice may touch."""

    method: str
    recipe: Recipe
    settings: Settings
    targets: Targets
    folds: dict[str, Fold]
    device: str
    calibration_rows: np.ndarray | None
    notes: tuple[str, ...]

    @property
    def fitted_rows(self) -> np.ndarray | slice:
        if self.calibration_rows is None:
            return slice(None)
        return np.delete(np.arange(len(self.targets.train)), self.calibration_rows)

    def training(self, fold: Fold, latents: TargetLatents) -> Training:
        first, is_own = fold.sources[0], self.settings.protocol == "within"
        directions = first.recording.directions(fold.channels)
        training = Training(
            label=fold.name if is_own else f"Without {fold.name}",
            sources=fold.sources,
            sensors=Sensors(fold.channels, directions, len(first.times), first.sfreq),
            targets=latents.train,
            concepts=self.targets.train.concepts,
            eeg_key=fold.eeg_key,
            targets_key=self.targets.key,
            device=self.device,
        )
        if fold.adapts:
            own = replace(
                training, sources=[fold.own], eeg_key=fold.tested.train_fingerprint, targets={}
            )
            training = replace(training, newcomer=own)
        if self.targets.for_stream and latents.for_stream:
            key = self.targets.for_stream.key
            own = replace(training, targets=latents.for_stream.train, targets_key=key)
            training = replace(training, for_stream=own)
        rows = self.fitted_rows
        return training if isinstance(rows, slice) else training.subset(rows)

    def describe(self) -> MethodEntry:
        targets = self.targets
        entry = describe_method(
            self.method, self.recipe, self.settings, targets.spaces, self.device
        )
        entry.views = {role: s for role, s in targets.views.items() if role not in entry.spaces}
        if nested := targets.for_stream:
            entry.views |= {f"encoder_settings.{role}": s for role, s in nested.views.items()}
            entry.settings["encoder_settings"]["targets"] = nested.key
        if captions := targets.captions:
            fingerprint = digest(captions.train, captions.test)
            entry.captions = CaptionsEntry(
                source=captions.source, fingerprint=fingerprint, test=captions.test
            )
        return entry


def make_plan(method: str, dataset: Dataset, device: str, *layers: Mapping[str, Any]) -> Plan:
    """`layers` of settings lie over the method's defaults, later ones winning."""
    assert dataset.stimuli is not None
    recipe, preset = load_recipe(method), "laptop" if device == "cpu" else "paper"
    settings = build_settings(recipe.settings, {"preset": preset}, recipe.defaults, *layers)
    if settings.protocol == "across" and not isinstance(settings, NetworkSettings):
        raise EEGSightError(
            f"{method} fits each participant by themselves. Across participants, run dual-teacher, "
            "mindalign or one of its baselines; linear-contrastive is the linear one."
        )
    targets = Targets(dataset.stimuli, settings, device)
    notes = [*dataset.notes, *overlap_notes(targets.train, targets.test, settings.allow_overlap)]
    rows, n_test = None, len(targets.test)
    if settings.shortlist:
        rows = calibration_rows(targets.train.concepts, n_test, settings.seed)
        notes.append(
            f"No shortlist could be calibrated: that needs {2 * n_test} training concepts, twice "
            "as many as there are test pictures."
            if rows is None
            else f"The {len(rows)} pictures of {n_test} training concepts were kept from every fit "
            "and choice, to calibrate the shortlist."
        )
    folds = {fold.name: fold for fold in plan_folds(dataset, settings)}
    return Plan(method, recipe, settings, targets, folds, device, rows, tuple(notes))


def overlap_notes(train: PictureSet, test: PictureSet, allowed: bool) -> Iterator[str]:
    trained = dict(zip(train.digests, train.ids, strict=True))
    same = {
        own: trained[key] for key, own in zip(test.digests, test.ids, strict=True) if key in trained
    }
    if same and not allowed:
        pairs = (f"{own} = {other}" for own, other in same.items())
        raise EEGSightError(
            f"{len(same)} test pictures are also training pictures ({listing(pairs, 3)}), which "
            "would inflate every score. Remove them from one side, or pass --set "
            "allow_overlap=true."
        )
    if same:
        yield f"{WARNING} {len(same)} of {len(test)} test pictures are also training pictures."
    known = set(map(str.casefold, train.concepts))
    if shared := sorted({concept for concept in test.concepts if concept.casefold() in known}):
        yield (
            f"{WARNING} {len(shared)} test concepts also occur in training ({listing(shared, 3)}), "
            "so these scores are not zero-shot."
        )


def stored_settings(manifest: Manifest, name: str) -> dict[str, Any]:
    """A method's settings with its models' hub ids. Paths are never stored, and must be given."""
    entry = manifest.methods[name]
    views = {role: manifest.spaces[key].space for role, key in entry.spaces.items()} | entry.views
    models = {
        role.rpartition(".")[0] + "." * ("." in role) + space.setting: space.model
        for role, space in views.items()
        if space.weights is None
    }
    settings = copy.deepcopy(entry.settings)
    settings.get("encoder_settings", {}).pop("targets", None)
    return settings | models


def describe_method(
    method: str, recipe: Recipe, settings: Settings, spaces: dict[str, LatentSpace], device: str
) -> MethodEntry:
    arms: dict[str, Arm] = {}
    for arm, (label, streams) in recipe.arms(settings).items():
        kept = {space: streams[space] for space in spaces}
        # Without VAE targets some arms coincide; the first of them stands for the rest.
        if all(kept != other.streams for other in arms.values()):
            arms[arm] = Arm(label=label, streams=kept)
    adapted = {"calibrate": ", calibrated", "finetune": ", fine-tuned"}
    across = "cross-participant" + adapted.get(getattr(settings, "adapt", ""), "")
    return MethodEntry.model_validate(
        {
            "recipe": method,
            "protocol": "within-participant" if settings.protocol == "within" else across,
            "settings": settings.record(),
            "versions": {"eegsight": __version__, **_versions(), "device": device},
            "spaces": {role: space.key for role, space in spaces.items()},
            "arms": arms,
        }
    )


@cache
def _versions() -> dict[str, str]:
    found = {}
    for package in RECORDED_VERSIONS:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
