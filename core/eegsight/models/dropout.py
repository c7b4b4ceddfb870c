"""Dropout that is quick on a CPU."""

import numpy as np
import torch
from torch import nn

_LEVELS = 1 << 16


class Dropout(nn.Dropout):
    """`nn.Dropout`, with CPU masks from NumPy's raw bits: PyTorch draws them one by one.

    Each mask is seeded from PyTorch's generator, so `torch.manual_seed` still decides it.
    """

    def forward(self, values: torch.Tensor, add_to: torch.Tensor | None = None) -> torch.Tensor:
        """`add_to` is a residual, added in the same pass."""
        if not self.training or not 0 < self.p < 1 or values.device.type != "cpu":
            dropped = super().forward(values)
            return dropped if add_to is None else add_to + dropped
        mask = self._mask(values, 1 / (1 - self.p))
        return values * mask if add_to is None else torch.addcmul(add_to, values, mask)

    def rectified(self, values: torch.Tensor) -> torch.Tensor:
        """Dropout of ReLU(values), in place, and without the factor 1 / (1 - p).

        ReLU's gradient is zero where its output is, so the backward pass needs no mask.
        """
        if self.training and self.p:
            values.detach().mul_(self._mask(values, 1))
        return values.relu_()

    def _mask(self, values: torch.Tensor, level: float) -> torch.Tensor:
        if values.device.type != "cpu":
            return torch.empty_like(values).bernoulli_(1 - self.p) * level
        bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(-(-values.numel() // 4))
        kept = bits.view(np.uint16)[: values.numel()] >= round(self.p * _LEVELS)
        return torch.from_numpy(kept * np.float32(level)).view(values.shape)
