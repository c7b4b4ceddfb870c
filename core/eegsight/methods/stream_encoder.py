"""Another method's encoder as a further stream of TDE-Net, with its own λ and α."""

from dataclasses import replace

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.recording import Trials
from eegsight.methods.mapping import RAW, Features, RidgeDecoder, Stream, assess
from eegsight.methods.recipe import Predictor, Sensors, Training
from eegsight.methods.registry import stream_recipe
from eegsight.methods.settings import TDENetSettings

NAME = "encoder"
PREFIX = "stream_encoder/"
PENALTIES = (1e1, 1e2, 1e3, 1e4, 1e5, 1e6)


def spaces_served(settings: TDENetSettings) -> list[str]:
    served = {"semantic": ["clip"], "structural": ["vae"], "both": ["clip", "vae"]}
    return served[settings.encoder_serves] if settings.stream_encoder else []


def streams(penalties: dict[str, float]) -> list[Stream]:
    """Like the graph stream, it reaches the VAE together with the raw EEG."""
    inputs = {"clip": (NAME,), "vae": ("raw", NAME)}
    return [Stream(space, NAME, inputs[space], penalty) for space, penalty in penalties.items()]


def fit(training: Training, settings: TDENetSettings, rows: np.ndarray | None) -> Features:
    """On these rows, or all. It is fitted here, as a stored one would know the development rows."""
    assert training.for_stream is not None
    recipe, own = stream_recipe(settings)
    data = training.for_stream if rows is None else training.for_stream.subset(rows)
    decoder = recipe.fit(data, own).decoder
    weights = {PREFIX + name: array for name, array in decoder.weights().items()}
    return _features(decoder, training.sensors, weights)


def restore(weights: Arrays, settings: TDENetSettings, sensors: Sensors, device: str) -> Features:
    recipe, own = stream_recipe(settings)
    stored = {k.removeprefix(PREFIX): v for k, v in weights.items() if k.startswith(PREFIX)}
    return _features(recipe.restore(stored, own, sensors, device), sensors, {})


def choose_penalties(
    training: Training,
    settings: TDENetSettings,
    encoder: Features,
    anchors: list[Stream],
    split: tuple[np.ndarray, np.ndarray],
) -> dict[str, float]:
    """Per space, the λ whose best fusion with the anchor has the highest development PCC."""
    spaces = [space for space in spaces_served(settings) if space in training.targets]
    candidates = [
        replace(stream, name=f"{penalty:g}")
        for penalty in PENALTIES
        for stream in streams(dict.fromkeys(spaces, penalty))
    ]
    decoder = RidgeDecoder(training, {"raw": RAW, NAME: encoder}, anchors + candidates, split[0])
    curves = assess(decoder, training, split[1], spread=False)
    return {
        space: max(PENALTIES, key=lambda penalty: curves[f"development/{space}/{penalty:g}"].max())
        for space in spaces
    }


def _features(decoder: Predictor, sensors: Sensors, weights: Arrays) -> Features:
    def extract(eeg: np.ndarray) -> np.ndarray:
        streams = decoder.predict(Trials(eeg[:, None], sensors.channels, sensors.sfreq, 0))["clip"]
        return list(streams.values())[-1]

    return Features(extract, weights)
