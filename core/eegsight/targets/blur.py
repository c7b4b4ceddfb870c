"""Blurred views of pictures, as some methods align EEG with."""

from collections.abc import Iterator

import torch

from eegsight.targets.spaces import Blur

REFERENCE_SIDE = 224  # Kernel widths are in pixels of a picture of this size.


def blurred(pictures: torch.Tensor, blur: Blur) -> Iterator[torch.Tensor]:
    """Square pictures (batch, 3, side, side) at each width. It commutes with normalising them."""
    side = pictures.shape[-1]
    for width in blur.widths:
        smooth = _gaussian(width, side).to(pictures)
        soft = smooth @ pictures @ smooth.T
        yield torch.lerp(soft, pictures, _fovea(side).to(pictures)) if blur.foveated else soft


def _gaussian(width: int, side: int) -> torch.Tensor:
    """OpenCV's kernel of this width, mirrored at the edges, as a (side, side) matrix."""
    scale = side / REFERENCE_SIDE
    radius, sigma = round(scale * (width // 2)), scale * (0.3 * ((width - 1) / 2 - 1) + 0.8)
    offsets = torch.arange(-radius, radius + 1)
    weights = (-0.5 * (offsets / sigma) ** 2).softmax(dim=0)
    sources = (side - 1) - ((side - 1) - (torch.arange(side)[:, None] + offsets).abs()).abs()
    return torch.zeros(side, side).scatter_add_(1, sources, weights.expand(side, -1))


def _fovea(side: int) -> torch.Tensor:
    """UBP's share of the sharp picture: a half at the centre, fading toward the corners."""
    from_centre = torch.arange(side, dtype=torch.float32) - side // 2
    distance = torch.hypot(from_centre[:, None], from_centre)
    return 0.5 * torch.exp(-3 * (distance / distance[-1, -1]).clamp(max=1))
