"""From a method's name and the user's options to checked folds, settings and targets."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from eegsight import __version__
from eegsight.data.dataset import Dataset
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.methods.contrastive_settings import ContrastiveSettings
from eegsight.methods.recipe import Recipe, Training
from eegsight.methods.registry import build_settings, load_recipe
from eegsight.methods.settings import Settings
from eegsight.pipeline.folds import Fold, plan_folds
from eegsight.pipeline.targets import TargetLatents, Targets
from eegsight.study.schema import Arm, CaptionsEntry, MethodEntry
from eegsight.targets.spaces import LatentSpace

RECORDED_VERSIONS = ("numpy", "scipy", "torch", "open_clip_torch", "transformers", "diffusers")


@dataclass(frozen=True)
class Plan:
    method: str
    recipe: Recipe
    settings: Settings
    targets: Targets
    folds: dict[str, Fold]
    device: str

    def training(self, fold: Fold, latents: TargetLatents) -> Training:
        sources, is_own = fold.sources, self.settings.protocol == "within"
        return Training(
            label=fold.name if is_own else f"Without {fold.name}",
            sources=sources,
            directions=sources[0].recording.directions(fold.channels),
            targets=latents.train,
            concepts=self.targets.train.concepts,
            eeg_key=fold.eeg_key,
            targets_key=self.targets.key,
            device=self.device,
        )

    def describe(self) -> MethodEntry:
        entry = describe_method(
            self.method, self.recipe, self.settings, self.targets.spaces, self.device
        )
        if captions := self.targets.captions:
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
    if settings.protocol == "across" and not isinstance(settings, ContrastiveSettings):
        raise EEGSightError(
            f"{method} fits each participant by themselves. Across participants, run mindalign or "
            "one of its baselines; linear-contrastive is the linear one."
        )
    targets = Targets(dataset.stimuli, settings, device)
    folds = {fold.name: fold for fold in plan_folds(dataset, settings)}
    return Plan(method, recipe, settings, targets, folds, device)


def describe_method(
    method: str, recipe: Recipe, settings: Settings, spaces: dict[str, LatentSpace], device: str
) -> MethodEntry:
    arms: dict[str, Arm] = {}
    for arm, (label, streams) in recipe.arms.items():
        kept = {space: streams[space] for space in spaces}
        # Without VAE targets some arms coincide; the first of them stands for the rest.
        if all(kept != other.streams for other in arms.values()):
            arms[arm] = Arm(label=label, streams=kept)
    versions = {package: version(package) for package in RECORDED_VERSIONS}
    return MethodEntry(
        recipe=method,
        protocol="within-participant" if settings.protocol == "within" else "cross-participant",
        settings=settings.record(),
        versions={"eegsight": __version__, **versions, "device": device},
        spaces={role: space.key for role, space in spaces.items()},
        arms=arms,
    )
