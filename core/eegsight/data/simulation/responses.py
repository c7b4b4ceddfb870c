"""How strongly each simulated source responds to each picture."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from eegsight.data.pictures import PictureSet
from eegsight.targets.extraction import Extractor

FIELD = 32  # Pixels a side of the simulated visual field.
# Receptive fields per side of the visual field, for each low-level feature.
GRIDS = {"luminance": 5, "red-green": 3, "blue-yellow": 3, "edges": 4}
N_LATE = 64


@dataclass(frozen=True)
class Responses:
    """Amplitudes (pictures, sources) per split: early sources first, then `N_LATE` late ones.

    `fields` (early sources, 2) holds each receptive field's centre, right and down in -1…1.
    """

    train: np.ndarray
    test: np.ndarray
    fields: np.ndarray


def picture_responses(train: PictureSet, test: PictureSet, network: Extractor) -> Responses:
    """Scales and principal axes come from the training pictures alone."""
    early, deep = [_early(s) for s in (train, test)], [network(s) for s in (train, test)]
    early, deep = _standardized(*early), _standardized(*deep)
    axes = np.linalg.svd(deep[0], full_matrices=False)[2][:N_LATE]
    mixing = np.random.default_rng(0).standard_normal((len(axes), N_LATE))
    late = _standardized(*(features @ axes.T @ mixing for features in deep))
    fields = np.concatenate([_centres(side) for side in GRIDS.values()])
    return Responses(np.hstack([early[0], late[0]]), np.hstack([early[1], late[1]]), fields)


def _standardized(train: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
    return [(split - train.mean(axis=0)) / (train.std(axis=0) + 1e-6) for split in (train, test)]


def _centres(side: int) -> np.ndarray:
    steps = (np.arange(side) + 0.5) * 2 / side - 1
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)


def _early(pictures: PictureSet) -> np.ndarray:
    def shrink(picture: Image.Image) -> np.ndarray:
        return np.asarray(picture.resize((FIELD, FIELD), Image.Resampling.BOX), np.float32) / 255

    red, green, blue = np.moveaxis(np.stack(list(pictures.map(shrink, at_least=FIELD))), -1, 0)
    luminance = (red + green + blue) / 3
    edges = np.hypot(*np.gradient(luminance, axis=(1, 2)))
    features = (luminance, red - green, blue - (red + green) / 2, edges)
    responses = []
    for feature, side in zip(features, GRIDS.values(), strict=True):
        distances = np.linalg.norm(_centres(FIELD)[:, None] - _centres(side), axis=-1)
        responses.append(feature.reshape(len(feature), -1) @ np.exp(-((distances * side) ** 2)))
    return np.hstack(responses)
