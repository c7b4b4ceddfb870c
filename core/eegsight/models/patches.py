"""NICE's temporal and spatial convolutions, which most contrastive encoders end with."""

import torch
import torch.nn.functional as F
from torch import nn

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
        self.n_outputs = MAPS * ((n_times - self.kernel - self.pool + 1) // self.stride + 1)
        pooling = F.avg_pool1d(torch.eye(n_times), self.pool, 1).T.contiguous()
        self.register_buffer("pooling", pooling, persistent=False)
        self.temporal = nn.Linear(self.kernel, MAPS, bias=False)
        self.temporal_norm = nn.BatchNorm1d(MAPS)
        self.spatial = nn.Linear(n_chans * MAPS, MAPS, bias=False)
        self.spatial_norm = nn.BatchNorm1d(MAPS)
        self.dropout = Dropout(0.5)
        self.pointwise = nn.Linear(MAPS, MAPS)

    def forward(self, eeg: torch.Tensor) -> torch.Tensor:
        pooled = torch.bmm(self.pooling.expand(len(eeg), -1, -1), eeg.mT)
        windows = pooled.unfold(1, self.kernel, self.stride).reshape(-1, self.kernel)
        maps = F.elu(self.temporal_norm(self.temporal(windows)), inplace=True)
        maps = self.spatial(maps.view(-1, self.spatial.in_features))
        return self.pointwise(self.dropout(F.elu(self.spatial_norm(maps)))).view(len(eeg), -1)
