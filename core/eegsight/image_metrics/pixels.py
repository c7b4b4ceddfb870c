"""PixCorr and SSIM, in NumPy."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from eegsight.data.pictures import PictureSet, open_picture
from eegsight.image_metrics.catalogue import Protocol
from eegsight.image_metrics.filters import bilinear_enlargement, gaussian_window
from eegsight.progress import track

_GREY = np.array([0.2125, 0.7154, 0.0721], np.float32)
_SIGMA, _RADIUS = 1.5, 5
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2  # SSIM's constants for pixels in 0…255.
_MAX_THREADS = 8


def score_pixels(
    originals: PictureSet, sets: Sequence[PictureSet], protocol: Protocol
) -> list[dict[str, np.ndarray]]:
    """`pixcorr` and `ssim`, each (pictures,), for every set. Each original is read once."""
    comparison = _Comparison(protocol)

    def score_row(row: int) -> list[tuple[float, float]]:
        original = comparison.read(originals.folder / originals.ids[row])
        others = (comparison.read(pictures.folder / pictures.ids[row]) for pictures in sets)
        return [(_pixcorr(original, other), comparison.ssim(original, other)) for other in others]

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        rows = pool.map(score_row, range(len(originals)))
        values = np.array(list(track(rows, "PixCorr and SSIM", len(originals))))
    return [{"pixcorr": pixcorr, "ssim": ssim} for pixcorr, ssim in values.transpose(1, 2, 0)]


@dataclass(frozen=True)
class _Picture:
    """All that one picture contributes on its own.

    `colour` (3, side, side) and `grey` (1, side, side) lie about zero, so that their float32
    moments lose no digits. The local values are those of SSIM's windows.
    """

    colour: np.ndarray
    colour_sum: float
    colour_scatter: float
    grey: np.ndarray
    local_mean: np.ndarray
    local_brightness: np.ndarray
    local_variance: np.ndarray


class _Comparison:
    def __init__(self, protocol: Protocol) -> None:
        side = protocol.pixel_side
        self.first_side = protocol.first_side or side
        self.enlarge = bilinear_enlargement(self.first_side, side) if protocol.first_side else None
        self.window = gaussian_window(side, _SIGMA, _RADIUS)

    def read(self, path: Path) -> _Picture:
        picture = open_picture(path).resize((self.first_side,) * 2, Image.Resampling.BICUBIC)
        colour = np.array([np.asarray(band) for band in picture.split()], np.float32)
        offset = colour.mean().round()  # A whole number, so a blank picture becomes exactly zero.
        colour -= offset
        if self.enlarge:
            colour = self.enlarge(colour)
        total = _sum(colour)
        scatter = _dot(colour, colour) - total**2 / colour.size
        grey = np.einsum("c,cyx->yx", _GREY, colour)[None]
        mean = self.window(grey)
        variance = self.window(grey * grey)
        variance -= mean * mean
        return _Picture(colour, total, scatter, grey, mean, mean + offset, variance)

    def ssim(self, x: _Picture, y: _Picture) -> float:
        covariance = self.window(x.grey * y.grey)
        covariance -= x.local_mean * y.local_mean
        structure = (2 * covariance + _C2) / (x.local_variance + y.local_variance + _C2)
        a, b = x.local_brightness, y.local_brightness
        luminance = (2 * a * b + _C1) / (a * a + b * b + _C1)
        return _dot(luminance, structure) / structure.size


def _pixcorr(x: _Picture, y: _Picture) -> float:
    """Pearson correlation; 0 where a picture is one shade of grey and has none."""
    scatter = x.colour_scatter * y.colour_scatter
    cross = _dot(x.colour, y.colour) - x.colour_sum * y.colour_sum / x.colour.size
    return cross / scatter**0.5 if scatter > 0 else 0.0


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    """Rows in float32 for speed, their total in float64 for accuracy."""
    return float(np.vecdot(a, b).sum(dtype=np.float64))


def _sum(a: np.ndarray) -> float:
    return _dot(a, np.ones(a.shape[-1], np.float32))
