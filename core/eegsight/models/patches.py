"""NICE's temporal and spatial convolutions, which most contrastive encoders end with."""

import torch
import torch.nn.functional as F
from torch import nn

from eegsight.fast_ops import TokenLinear, elu_, per_token
from eegsight.models.dropout import Dropout

MAPS = 40
KERNEL_SECONDS, POOL_SECONDS, STRIDE_SECONDS = 0.1, 0.204, 0.02  # 25, 51 and 5 samples at 250 Hz.


class PatchEmbedding(nn.Module):
    """Maps (batch, channels, times) to (batch, `n_outputs`), time-major.

    Convolving and then pooling equals pooling and then convolving with a stride, which never forms
    the 40 maps at full length. The convolutions have no bias, which batch norm would cancel.
    """

    pooling: torch.Tensor

    def __init__(self, n_chans: int, n_times: int, sfreq: float) -> None:
        super().__init__()
        # An epoch under a third of a second gets the lengths that would fit it.
        rate = min(sfreq, (n_times - 1) / (KERNEL_SECONDS + POOL_SECONDS))
        self.kernel, self.pool, self.stride = (
            max(1, round(seconds * rate))
            for seconds in (KERNEL_SECONDS, POOL_SECONDS, STRIDE_SECONDS)
        )
        self.n_steps = (n_times - self.kernel - self.pool + 1) // self.stride + 1
        self.n_outputs, self.taps = MAPS * self.n_steps, -(-self.kernel // self.stride)
        pooling = F.avg_pool1d(torch.eye(n_times), self.pool, 1)
        whole_strides = (self.n_steps + self.taps - 1) * self.stride
        pooling = F.pad(pooling, (0, whole_strides - pooling.shape[1])).T.contiguous()
        self.register_buffer("pooling", pooling, persistent=False)
        self.temporal = nn.Linear(self.kernel, MAPS, bias=False)
        self.temporal_norm = nn.BatchNorm1d(MAPS)
        self.spatial = TokenLinear(n_chans * MAPS, MAPS, bias=False)
        self.spatial_norm = nn.BatchNorm1d(MAPS)
        self.dropout = Dropout(0.5)
        self.pointwise = nn.Linear(MAPS, MAPS)

    def forward(self, eeg: torch.Tensor) -> torch.Tensor:
        maps = elu_(self.temporal_norm(self._convolve(eeg).reshape(-1, MAPS)))
        maps = self.spatial(maps.view(len(eeg), self.n_steps, -1)).flatten(0, 1)
        return self.pointwise(self.dropout(F.elu(self.spatial_norm(maps)))).view(len(eeg), -1)

    def _convolve(self, eeg: torch.Tensor) -> torch.Tensor:
        """(batch, steps, channels, maps). The samples within a stride act as input maps."""
        phases = per_token(eeg, self.pooling).unflatten(-1, (-1, self.stride)).permute(0, 3, 2, 1)
        kernel = F.pad(self.temporal.weight, (0, self.taps * self.stride - self.kernel))
        kernel = kernel.view(MAPS, self.taps, self.stride).mT[..., None].contiguous()
        maps = F.conv2d(phases.contiguous(memory_format=torch.channels_last), kernel)
        return maps.permute(0, 2, 3, 1)
