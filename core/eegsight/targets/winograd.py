"""Frozen 3 × 3 convolutions with a quarter of the products: Winograd's F(4 × 4, 3 × 3).

PyTorch's CPU convolutions run at the processor's peak, so only fewer products are quicker.
The method is Lavin and Gray's (2016).
"""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import nn

TILE, WINDOW = 4, 6
MIN_CHANNELS = 128  # With fewer, the transforms cost more than they save.
MIN_TILES = 100  # With fewer, reading the larger weights does.
TILES_PER_PASS = 1024
POINTS = np.array([0, 1, -1, 2, -2]) / 2**0.5  # Scaled, they lose a quarter as much to rounding.
Bags = dict[str, Any]  # A sparse matrix, as the arguments of `embedding_bag`.


def _at_points(n_terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points and at infinity."""
    return np.vstack([np.vander(POINTS, n_terms, increasing=True), np.eye(n_terms)[-1]])


FROM_KERNEL = _at_points(3)
FROM_WINDOW = np.linalg.inv(_at_points(WINDOW)).T.round(12)
TO_TILE = _at_points(TILE).T


def with_winograd(model: nn.Module) -> nn.Module:
    """For a model on a CPU, whose weights no longer change."""
    for own in model.modules():
        if type(own) is nn.Conv2d and min(own.weight.shape[:2]) >= MIN_CHANNELS:
            form = (own.kernel_size, own.stride, own.padding, own.dilation, own.padding_mode)
            if form == ((3, 3), (1, 1), (1, 1), (1, 1), "zeros") and own.groups == 1:
                own.__class__ = WinogradConv
    return model


class WinogradConv(nn.Conv2d):
    """Its outputs have their channels last in memory."""

    @cached_property
    def transformed(self) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The weight and bias of a 1 × 1 convolution with a group for each place in a window."""
        transform = torch.from_numpy(np.kron(FROM_KERNEL, FROM_KERNEL)).float()
        weight = (transform @ self.weight.reshape(-1, 9).T).view(-1, self.in_channels, 1, 1)
        if self.bias is None:
            return weight, None
        ones = np.linalg.pinv(TO_TILE).sum(axis=1)  # What becomes a tile of ones.
        return weight, torch.from_numpy(np.kron(ones, ones)).float().outer(self.bias).flatten()

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        batch, n_chans, height, width = maps.shape
        n_tiles = -(-height // TILE) * -(-width // TILE)
        if batch * n_tiles < MIN_TILES:
            return super().forward(maps)
        parts = []
        for part in maps.permute(0, 2, 3, 1).split(max(1, TILES_PER_PASS // n_tiles)):
            into, back = _transforms(len(part), height, width)
            tiles = F.embedding_bag(weight=part.reshape(-1, n_chans), mode="sum", **into)
            tiles = tiles.view(1, 1, len(part) * n_tiles, -1).permute(0, 3, 1, 2)
            tiles = F.conv2d(tiles, *self.transformed, groups=WINDOW**2)
            tiles = tiles.permute(0, 2, 3, 1).reshape(-1, self.out_channels)
            parts.append(F.embedding_bag(weight=tiles, mode="sum", **back))
        pixels = torch.cat(parts) if len(parts) > 1 else parts[0]
        return pixels.view(batch, height, width, -1).permute(0, 3, 1, 2)


@lru_cache(maxsize=16)
def _transforms(batch: int, height: int, width: int) -> tuple[Bags, Bags]:
    """Sparse matrices from pixels to (pictures, tiles, 36), and back. They also pad and crop."""

    def along(size: int) -> tuple[np.ndarray, np.ndarray]:
        n_tiles = -(-size // TILE)
        into = [FROM_WINDOW @ np.eye(WINDOW, size, TILE * tile - 1) for tile in range(n_tiles)]
        return np.vstack(into), np.kron(np.eye(n_tiles), TO_TILE)[:size]

    into, back = (
        sparse.kron(sparse.eye(batch), sparse.kron(down, across, "coo"), "csr")
        for down, across in zip(along(height), along(width), strict=True)
    )
    by_row = np.arange(into.shape[0]).reshape(-1, WINDOW, -(-width // TILE), WINDOW)
    by_tile = by_row.swapaxes(1, 2).ravel()
    first, second = (
        {
            "input": torch.from_numpy(matrix.indices),
            "offsets": torch.from_numpy(matrix.indptr[:-1]),
            "per_sample_weights": torch.from_numpy(matrix.data).float(),
        }
        for matrix in (into[by_tile], back[:, by_tile])
    )
    return first, second
