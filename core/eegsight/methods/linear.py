"""The linear anchor: ridge from the averaged epoch to each latent space."""

from eegsight.cache import Arrays
from eegsight.methods.mapping import RAW, RidgeDecoder, StoredMaps, Stream, assess
from eegsight.methods.recipe import Fitted, Recipe, Sensors, Training
from eegsight.methods.settings import LinearSettings
from eegsight.methods.splits import development_split

ARMS = {"anchor": ("Linear anchor", {"clip": ["anchor"], "vae": ["anchor"]})}


def anchor_streams(settings: LinearSettings) -> list[Stream]:
    return [
        Stream("clip", "anchor", ("raw",), settings.clip_penalty),
        Stream("vae", "anchor", ("raw",), settings.vae_penalty),
    ]


def fit(training: Training, settings: LinearSettings) -> Fitted:
    features, streams = {"raw": RAW}, anchor_streams(settings)
    fit_rows, development = development_split(
        len(training.trials.data), settings.development_share, settings.seed
    )
    findings = assess(RidgeDecoder(training, features, streams, fit_rows), training, development)
    return Fitted(RidgeDecoder(training, features, streams), findings)


def restore(weights: Arrays, settings: LinearSettings, sensors: Sensors, device: str) -> StoredMaps:
    return StoredMaps(weights, {"raw": RAW}, anchor_streams(settings))


RECIPE = Recipe(LinearSettings, lambda _: ARMS, fit, restore)
