"""TDE-Net's semantic stream: channel weighting, temporal filters at three scales, attention."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import nn

from eegsight.models.dropout import Dropout

DEPTH = 9
MAPS_PER_KERNEL = 8
ATTENTION_KERNEL = 7


class SemanticEncoder(nn.Module):
    """Maps (batch, channels, times) to (batch, n_outputs).

    The parameters are those of the paper's convolutions, but `forward` applies them as matrix
    products on (channels, maps, batch · times), and never forms the nine weighted copies of the
    input. `kernels` (odd) and `pool` are in samples.
    """

    def __init__(
        self,
        n_chans: int,
        n_times: int,
        n_outputs: int = 1024,
        kernels: Sequence[int] = (5, 15, 31),
        pool: int = 2,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        maps = MAPS_PER_KERNEL * len(kernels)
        self.span, self.pool = max(kernels), pool
        self.channel_weights = nn.init.xavier_uniform_(nn.Parameter(torch.empty(DEPTH, n_chans)))
        self.temporal = nn.ParameterList(_filters(MAPS_PER_KERNEL, DEPTH, k) for k in kernels)
        self.temporal_norm = nn.BatchNorm1d(maps)
        self.attention = nn.Conv1d(1, 1, ATTENTION_KERNEL, padding="same")
        self.pointwise = _filters(DEPTH, maps)
        self.pointwise_norm = nn.BatchNorm1d(DEPTH)
        self.spatial = _filters(DEPTH, n_chans)
        self.spatial_norm = nn.BatchNorm1d(DEPTH)
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(DEPTH * (n_times // pool), n_outputs)

    def forward(self, eeg: torch.Tensor) -> torch.Tensor:
        batch, n_chans, n_times = eeg.shape
        maps = F.gelu(self.temporal_norm(self._filter_in_time(eeg)))
        maps = maps * self._attend(maps.sum(dim=0) / n_chans)
        maps = self.pointwise_norm(torch.bmm(self.pointwise.expand(n_chans, -1, -1), maps))
        maps = (maps * self.spatial.T[:, :, None]).sum(dim=0, keepdim=True)
        maps = F.gelu(self.spatial_norm(maps)).view(DEPTH, batch, n_times).transpose(0, 1)
        return self.output(self.dropout(F.avg_pool1d(maps, self.pool).flatten(1)))

    def channel_importance(self) -> torch.Tensor:
        """Mean absolute weight of each electrode, (channels,)."""
        return self.channel_weights.detach().abs().mean(dim=0)

    def _filter_in_time(self, eeg: torch.Tensor) -> torch.Tensor:
        centred = [F.pad(k, [(self.span - k.shape[-1]) // 2] * 2) for k in self.temporal]
        per_channel = torch.einsum("hc,mhk->cmk", self.channel_weights, torch.cat(centred))
        lagged = F.pad(eeg, [self.span // 2] * 2).unfold(2, eeg.shape[2], 1)
        return torch.bmm(per_channel, lagged.permute(1, 2, 0, 3).flatten(2))

    def _attend(self, pooled: torch.Tensor) -> torch.Tensor:
        """Softmax over maps of a convolution along them, as one banded matrix product."""
        identity = torch.eye(len(pooled), dtype=pooled.dtype, device=pooled.device)
        banded = self.attention(identity[:, None])[:, 0].T - self.attention.bias
        # The bias is the same for every map, so the softmax cancels it.
        return len(pooled) * (banded @ pooled).softmax(dim=0)


def _filters(*shape: int) -> nn.Parameter:
    """Weights initialised as PyTorch's convolutions are."""
    weights = nn.Parameter(torch.empty(shape))
    nn.init.kaiming_uniform_(weights, a=5**0.5)
    return weights
