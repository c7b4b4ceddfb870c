"""Resizing and blurring as matrix products, which run several times faster than filter loops."""

import numpy as np

_BLOCK_ROWS = 16  # Wider blocks multiply more zeros, and make BLAS start threads of its own.


class SeparableFilter:
    """Applies one banded matrix (out, in) along both axes, skipping the zeros outside the band."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.side, self.blocks = len(matrix), []
        for start in range(0, self.side, _BLOCK_ROWS):
            outputs = slice(start, start + _BLOCK_ROWS)
            used = np.flatnonzero(matrix[outputs].any(axis=0))
            inputs = slice(used[0], used[-1] + 1)
            block = matrix[outputs, inputs].astype(np.float32)
            self.blocks.append((outputs, inputs, block, block.T.copy()))

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        """Float32 (planes, in, in) to (planes, out, out)."""
        count, side, _ = planes.shape
        across = np.empty((count, side, self.side), np.float32)
        for outputs, inputs, _, transposed in self.blocks:
            np.matmul(planes[:, :, inputs], transposed, out=across[:, :, outputs])
        filtered = np.empty((count, self.side, self.side), np.float32)
        for outputs, inputs, block, _ in self.blocks:
            np.matmul(block, across[:, inputs], out=filtered[:, outputs])
        return filtered


def bilinear_enlargement(side: int, new_side: int) -> SeparableFilter:
    """Interpolation between pixel centres, as torchvision enlarges a tensor."""
    positions = ((np.arange(new_side) + 0.5) * side / new_side - 0.5).clip(0, side - 1)
    return SeparableFilter((1 - np.abs(positions[:, None] - np.arange(side))).clip(0))


def gaussian_window(side: int, sigma: float, radius: int) -> SeparableFilter:
    """Local means wherever the whole window fits, so the result is 2 × `radius` smaller."""
    offsets = np.arange(side) - np.arange(radius, side - radius)[:, None]
    weights = np.exp(-0.5 * (offsets / sigma) ** 2) * (np.abs(offsets) <= radius)
    return SeparableFilter(weights / weights.sum(axis=1, keepdims=True))
