"""The linear anchor: ridge from the averaged epoch to each latent space."""

from eegsight.methods.mapping import RAW, RidgeDecoder, Stream, assess, development_split
from eegsight.methods.recipe import Fitted, Recipe, Training
from eegsight.methods.settings import LinearSettings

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
    findings = assess(
        RidgeDecoder(training, features, streams, fit_rows), training, development, {}
    )
    return Fitted(RidgeDecoder(training, features, streams), findings)


RECIPE = Recipe(LinearSettings, ARMS, fit)
