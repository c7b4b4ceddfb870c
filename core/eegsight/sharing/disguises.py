"""What stands in for pictures and latents that may not be published."""

import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.fft import dct, idct

from eegsight.data.pictures import to_webp

ROUNDS = 4


def name_tile(concept: str, side: int) -> bytes:
    """A WebP square with the concept's name."""
    lines = textwrap.wrap(concept, 12, max_lines=4, placeholder="…")
    tile, font = Image.new("RGB", (side, side), "#5b6472"), ImageFont.load_default(side / 7.2)
    ImageDraw.Draw(tile).multiline_text(
        (side / 2, side / 2), "\n".join(lines), "white", font, "mm", align="center"
    )
    return to_webp(tile, side)


def scramble(latents: np.ndarray, secret: int) -> np.ndarray:
    """Rotate (..., width) latents so that no decoder can read them.

    Latents under one secret keep their inner products and their sums, and so every cosine, PCC and
    distance. Shuffles and sign flips of cosine coefficients serve any width without a matrix.
    """
    rng, width = np.random.default_rng(secret), latents.shape[-1]
    rotated = latents.astype(np.float64)
    for _ in range(ROUNDS):
        signs = np.r_[1, rng.choice([-1, 1], width - 1)]  # The first coefficient is the sum.
        coefficients = dct(rotated[..., rng.permutation(width)], norm="ortho")
        rotated = idct(coefficients * signs, norm="ortho")
    return rotated.astype(np.float32)
