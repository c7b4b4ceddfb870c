"""MindAlign's first stage: rebuilding an epoch of which some patches were replaced by noise."""

import torch
import torch.nn.functional as F
from torch import nn

from eegsight.fast_ops import TokenLinear

HEADS = 8


class DecoderBlock(nn.Module):
    """A pre-norm transformer layer without dropout, on (batch, tokens, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query_key_value = nn.Sequential(nn.LayerNorm(width), TokenLinear(width, 3 * width))
        self.merge = TokenLinear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            TokenLinear(width, 4 * width),
            nn.GELU(),
            TokenLinear(4 * width, width),
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        projected = self.query_key_value(tokens).unflatten(-1, (3, HEADS, -1))
        attended = F.scaled_dot_product_attention(*(p.transpose(1, 2) for p in projected.unbind(2)))
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)


class MaskedAutoencoder(nn.Module):
    """The encoder's code is repeated for each patch of `patch` samples, and decoded to EEG."""

    positions: torch.Tensor

    def __init__(
        self,
        encoder: nn.Module,
        n_code: int,
        shape: tuple[int, int],
        patch: int,
        width: int,
        depth: int,
    ) -> None:
        super().__init__()
        (self.n_chans, self.n_times), self.patch = shape, patch
        self.encoder = encoder
        self.embed = nn.Linear(n_code, width)
        rates = 10_000 ** -torch.arange(0, 1, 2 / width)
        angles = torch.arange(-(-self.n_times // patch))[:, None] * rates
        self.register_buffer("positions", torch.cat([angles.sin(), angles.cos()], dim=1), False)
        self.decoder = nn.Sequential(
            *(DecoderBlock(width) for _ in range(depth)),
            nn.LayerNorm(width),
            TokenLinear(width, self.n_chans * patch),
        )

    def corrupt(self, eeg: torch.Tensor, ratio: float) -> tuple[torch.Tensor, torch.Tensor]:
        """The epochs with that share of their patches as N(0, 1), and the mask (batch, times)."""
        order = torch.rand(len(eeg), len(self.positions), device=eeg.device).argsort(dim=1)
        masked = order < round(ratio * len(self.positions))
        masked = masked.repeat_interleave(self.patch, dim=1)[:, : self.n_times]
        return torch.where(masked[:, None], torch.randn_like(eeg), eeg), masked

    def forward(self, corrupted: torch.Tensor) -> torch.Tensor:
        """(batch, channels, times)."""
        patches = self.decoder(self.embed(self.encoder(corrupted))[:, None] + self.positions)
        by_channel = patches.unflatten(-1, (self.n_chans, self.patch)).transpose(1, 2)
        return by_channel.flatten(2)[..., : self.n_times]
