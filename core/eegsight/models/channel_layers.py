"""Layers that treat each channel as a token. All map (batch, channels, times) to the same shape."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from eegsight.fast_ops import TokenLinear
from eegsight.models.bands import BANDS
from eegsight.models.dropout import Dropout

HEADS = 4
POSITION_WIDTH = 40


class SubjectLayer(nn.Module):
    """One learned mixing of the channels, starting at I / √C."""

    def __init__(self, n_chans: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.eye(n_chans) / math.sqrt(n_chans))

    def forward(self, eeg: torch.Tensor) -> torch.Tensor:
        return torch.bmm(self.weight.expand(len(eeg), -1, -1), eeg)


class GraphAttention(nn.Module):
    """One head of graph attention over all pairs of channels, with a residual."""

    def __init__(self, n_times: int) -> None:
        super().__init__()
        self.project = TokenLinear(n_times, n_times, bias=False)
        self.attend = nn.Linear(n_times, 2, bias=False)  # The two halves of the vector a.
        for weight in self.parameters():
            nn.init.xavier_uniform_(weight)

    def forward(self, eeg: torch.Tensor) -> torch.Tensor:
        nodes = self.project(eeg)
        own, other = self.attend(nodes).unbind(-1)
        weights = F.leaky_relu(own[:, :, None] + other[:, None], 0.2).softmax(dim=-1)
        return torch.baddbmm(eeg, weights, nodes)


class ChannelTransformer(nn.Module):
    """A linear embedding and one post-norm layer. Each head has ⌊times / 4⌋ dimensions."""

    def __init__(self, n_times: int, feed_forward: int, residual: bool, token: bool) -> None:
        super().__init__()
        inner, self.residual = HEADS * max(1, n_times // HEADS), residual
        self.embed = TokenLinear(n_times, n_times)
        self.token = nn.Parameter(torch.randn(1, 1, n_times)) if token else None
        self.query_key_value = TokenLinear(n_times, 3 * inner)
        self.merge = TokenLinear(inner, n_times)
        self.expand = TokenLinear(n_times, feed_forward)
        self.contract = TokenLinear(feed_forward, n_times)
        self.norms = nn.ModuleList(nn.LayerNorm(n_times) for _ in range(3))
        self.dropout = Dropout(0.25)

    def forward(self, eeg: torch.Tensor) -> torch.Tensor:
        tokens = self.embed(eeg)
        if self.token is not None:
            tokens = torch.cat([self.token.expand(len(eeg), -1, -1), tokens], dim=1)
        tokens = self.dropout(tokens)
        tokens = self.norms[0](self.dropout(self._attend(tokens), add_to=tokens))
        hidden = self.dropout(F.gelu(self.expand(tokens)))
        tokens = self.norms[2](self.norms[1](self.dropout(self.contract(hidden), add_to=tokens)))
        if self.token is not None:
            tokens = tokens[:, 1:]
        return eeg + tokens if self.residual else tokens

    def _attend(self, tokens: torch.Tensor) -> torch.Tensor:
        projected = self.query_key_value(tokens).unflatten(-1, (3, HEADS, -1))
        query, key, value = (part.transpose(1, 2) for part in projected.unbind(2))
        weights = (query @ key.mT).div_(math.sqrt(query.shape[-1])).softmax(dim=-1)
        return self.merge((self.dropout(weights) @ value).transpose(1, 2).flatten(2))


class ChannelGate(nn.Module):
    """X ⊙ σ(MLP(mean over time)) + X."""

    def __init__(self, n_chans: int) -> None:
        super().__init__()
        self.weigh = _two_layers(n_chans, nn.Sigmoid())

    def forward(self, eeg: torch.Tensor) -> torch.Tensor:
        return eeg * (1 + self.weigh(eeg.mean(dim=-1)))[..., None]


class PositionPrior(nn.Module):
    """Adds one learned number per channel, from its place (channels, 3) and that place's length."""

    places: torch.Tensor

    def __init__(self, directions: np.ndarray) -> None:
        super().__init__()
        known = torch.from_numpy(np.nan_to_num(directions)).float()
        self.register_buffer("places", torch.cat([known, known.norm(dim=1, keepdim=True)], dim=1))
        self.embed = nn.Sequential(
            nn.Linear(4, POSITION_WIDTH),
            nn.Tanh(),
            nn.Linear(POSITION_WIDTH, POSITION_WIDTH),
            nn.Linear(POSITION_WIDTH, 1),
        )

    def forward(self, eeg: torch.Tensor) -> torch.Tensor:
        return eeg + self.embed(self.places)


class SpectralAttention(nn.Module):
    """MCRL's reweighting of channels and of five bands, mixed back into its input."""

    bands: torch.Tensor

    def __init__(self, n_chans: int, n_times: int, sfreq: float) -> None:
        super().__init__()
        hz = torch.fft.rfftfreq(n_times, 1 / sfreq)
        masks = [(low <= hz) & (hz <= high) for low, high in BANDS.values()]
        self.register_buffer("bands", torch.stack(masks).float(), persistent=False)
        self.weigh_channels = _two_layers(n_chans, nn.Sigmoid())
        self.weigh_bands = _two_layers(len(BANDS), nn.Softmax(dim=-1))
        self.norm = nn.LayerNorm(n_times)
        self.mix = nn.Parameter(torch.zeros(()))

    def forward(self, eeg: torch.Tensor) -> torch.Tensor:
        eeg = eeg.to(self.bands.dtype)  # There is no FFT in bfloat16.
        spectra = torch.fft.rfft(eeg)
        power = torch.view_as_real(spectra).square().sum(dim=-1).mean(dim=1) @ self.bands.T
        gains = (self.weigh_bands(power) @ self.bands)[:, None]
        gains = gains * self.weigh_channels(eeg.mean(dim=-1))[..., None]
        filtered = self.norm(torch.fft.irfft(spectra * gains.to(eeg.dtype), eeg.shape[-1]))
        return torch.lerp(eeg, filtered, self.mix.sigmoid())


def _two_layers(width: int, last: nn.Module) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, width), last)
