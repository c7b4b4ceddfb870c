"""The EEG encoder of MindAlign and of its baselines, for any montage, rate and length."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from eegsight.models import channel_layers as layers
from eegsight.models.architecture import Architecture
from eegsight.models.dropout import Dropout
from eegsight.models.patches import PatchEmbedding


class ResidualHead(nn.Module):
    """LayerNorm(x + dropout(linear(GELU(x)))), on (batch, width)."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.dropout = Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self.norm(self.dropout(self.linear(F.gelu(values)), add_to=values))


class EEGEncoder(nn.Sequential):
    """Maps (batch, channels, times) to (batch, n_outputs). Parts that are off are never built.

    `directions` (channels, 3) points at each sensor, and is NaN where that is unknown.
    """

    def __init__(
        self,
        parts: Architecture,
        directions: np.ndarray,
        n_times: int,
        sfreq: float,
        n_outputs: int,
    ) -> None:
        super().__init__()
        n_chans = len(directions)
        builders = {
            "subject_layer": lambda: layers.SubjectLayer(n_chans),
            "graph": lambda: layers.GraphAttention(n_times),
            "transformer": lambda: layers.ChannelTransformer(
                n_times, parts.feed_forward, parts.transformer_residual, parts.participant_token
            ),
            "spectral_attention": lambda: layers.SpectralAttention(n_chans, n_times, sfreq),
            "gate": lambda: layers.ChannelGate(n_chans),
            "positions": lambda: layers.PositionPrior(directions),
            "norm": lambda: nn.LayerNorm([n_chans, n_times]),
        }
        for name, build in builders.items():
            if getattr(parts, name):
                self.add_module(name, build())
        if parts.patches:
            self.patches = PatchEmbedding(n_chans, n_times, sfreq)
            self.project = nn.Linear(self.patches.n_outputs, n_outputs)
        else:
            self.flat = nn.Flatten()
            self.project = nn.Linear(n_chans * n_times, n_outputs)
        if parts.head:
            self.head = ResidualHead(n_outputs, parts.head_dropout)
