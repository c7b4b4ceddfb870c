"""What stands in for pictures and latents that may not be published."""

import textwrap
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.fft import dct, idct

from eegsight.data.pictures import to_webp

ROUNDS = 4
FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")  # Pillow's own lacks even é.


def name_tile(concept: str, side: int) -> bytes:
    """A WebP square with the concept's name, as large as fits."""
    longest = max(map(len, concept.split()), default=0)
    lines = textwrap.wrap(concept, min(max(longest, 10), 20), max_lines=4, placeholder="…")
    widest = max(map(ImageFont.truetype(FONT, side).getlength, lines), default=0) / side  # In em.
    font = ImageFont.truetype(FONT, 0.88 * side / max(widest, 4.8))
    tile = Image.new("RGB", (side, side), "#5b6472")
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
