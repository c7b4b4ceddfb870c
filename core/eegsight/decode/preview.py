"""A linear stand-in for the VAE's decoder. It needs no PyTorch, and a blend of two latents gives
the same blend of their previews, so a browser can follow α by itself."""

import numpy as np
from PIL import Image

from eegsight.cache import Arrays
from eegsight.data.pictures import PictureSet
from eegsight.decode.rescaling import rescaler
from eegsight.models.ridge import Ridge
from eegsight.study.reader import Result

REACH = 2  # Latent cells to each side that decide a patch of pixels.
SIDE = 192
MAX_PATCH = 8
MAX_FITTED_CELLS = 100_000


def fit_preview(latents: np.ndarray, pictures: PictureSet) -> Arrays:
    """Fit a convolution from training latents (pictures, channels, H, H) to their pixels."""
    cells = latents.shape[-1]
    patch = int(np.clip(SIDE // cells, 1, MAX_PATCH))
    rows = range(0, len(latents), -(-len(latents) * cells**2 // MAX_FITTED_CELLS))

    def patches(picture: Image.Image) -> np.ndarray:
        pixels = np.asarray(picture.resize((cells * patch,) * 2, Image.Resampling.LANCZOS))
        return pixels.reshape(cells, patch, cells, patch, 3).swapaxes(1, 2).reshape(cells**2, -1)

    inputs = np.concatenate([_neighbourhoods(latents[row]) for row in rows])
    outputs = np.concatenate(list(pictures.map(patches, rows, at_least=SIDE)), dtype=np.float32)
    weight, bias = Ridge(inputs, penalty=1e-3 * len(inputs)).weights(outputs)
    return {"preview/weight": weight, "preview/bias": bias}


def has_preview(result: Result) -> bool:
    """Imported VAE latents come without the training pictures that a preview is fitted on."""
    return "vae" in result.method.spaces and "preview/weight" in result.targets("vae").arrays


class Previewer:
    """Previews of an arm's latents. They keep the frozen α's rescaling, to stay linear in α."""

    def __init__(self, result: Result, arm: str, repetitions: int | None = None) -> None:
        targets = result.targets("vae")
        self.shape, self.rescale = targets.shape, rescaler(result, arm, "vae", None, repetitions)
        self.weight, self.bias = targets.arrays["preview/weight"], targets.arrays["preview/bias"]

    def __call__(self, latent: np.ndarray) -> np.ndarray:
        """Pixels (side, side, 3) on a scale of 0…255, not clipped, for one flattened latent."""
        cells, patch = self.shape[-1], round((len(self.bias) / 3) ** 0.5)
        pixels = _neighbourhoods(self.rescale(latent).reshape(self.shape)) @ self.weight + self.bias
        patches = pixels.reshape(cells, cells, patch, patch, 3)
        return patches.swapaxes(1, 2).reshape(cells * patch, -1, 3)

    def picture(self, latent: np.ndarray) -> Image.Image:
        return Image.fromarray(self(latent).clip(0, 255).round().astype(np.uint8))


def _neighbourhoods(latent: np.ndarray) -> np.ndarray:
    padded = np.pad(latent, [(0, 0), (REACH, REACH), (REACH, REACH)], mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * REACH + 1,) * 2, axis=(1, 2))
    return windows.transpose(1, 2, 0, 3, 4).reshape(latent[0].size, -1)
