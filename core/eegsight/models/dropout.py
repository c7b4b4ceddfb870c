"""Dropout that is quick on a CPU."""

import numpy as np
import torch
from torch import nn

_LEVELS = 1 << 16


class Dropout(nn.Dropout):
    """`nn.Dropout`, with CPU masks from NumPy's raw bits: PyTorch draws them one by one.

    Each mask is seeded from PyTorch's generator, so `torch.manual_seed` still decides it.
    """

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training or not 0 < self.p < 1 or values.device.type != "cpu":
            return super().forward(values)
        bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(-(-values.numel() // 4))
        kept = bits.view(np.uint16)[: values.numel()] >= round(self.p * _LEVELS)
        mask = torch.from_numpy(kept * np.float32(1 / (1 - self.p)))
        return values * mask.view(values.shape)
