"""TDE-Net's graph stream: a graph of electrodes per trial, and a network over it."""

import torch
import torch.nn.functional as F
from torch import nn

from eegsight.models.dropout import Dropout


def log_spectra(eeg: torch.Tensor) -> torch.Tensor:
    """Log amplitude of the first T // 2 bins: (..., channels, T) to (..., channels, T // 2)."""
    bins = torch.fft.rfft(eeg)[..., : eeg.shape[-1] // 2]
    return torch.addcmul(bins.real.square(), bins.imag, bins.imag).sqrt_().add_(1e-6).log_()


def functional_graph(spectra: torch.Tensor, neighbours: int) -> torch.Tensor:
    """The normalised adjacency D^-1/2 A D^-1/2, (..., channels, channels).

    A keeps the `neighbours` largest absolute correlations of each row, the diagonal included,
    and is symmetrised by the maximum. A flat channel is connected to itself alone.
    """
    shifted = spectra - spectra[..., :1]  # Exactly zero when flat; the mean leaves rounding noise.
    unit = F.normalize(shifted - shifted.mean(dim=-1, keepdim=True), dim=-1)
    correlation = (unit @ unit.mT).abs()
    correlation.diagonal(dim1=-2, dim2=-1).fill_(2)  # Above any tie, so that it is always kept.
    values, columns = correlation.topk(min(neighbours, spectra.shape[-2]), sorted=False)
    kept = torch.zeros_like(correlation).scatter_(-1, columns, values.clamp(max=1))
    adjacency = torch.maximum(kept, kept.mT)
    scale = adjacency.sum(dim=-1).rsqrt()
    return adjacency * scale[..., :, None] * scale[..., None, :]


class GraphEncoder(nn.Module):
    """Layers of H' = ReLU(Â H W), with dropout between them and a head for the contrastive loss."""

    def __init__(self, n_times: int, width: int = 80, depth: int = 5, dropout: float = 0.3) -> None:
        super().__init__()
        widths = [n_times // 2] + [width] * (depth - 1)
        self.layers = nn.ModuleList(nn.Linear(inputs, width, bias=False) for inputs in widths)
        for weight in self.layers.parameters():
            nn.init.xavier_uniform_(weight)
        self.dropout = Dropout(dropout)
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, spectra: torch.Tensor, adjacency: torch.Tensor) -> torch.Tensor:
        """Node features (batch, channels, width)."""
        first, *others = self.layers
        nodes = first(torch.bmm(adjacency, spectra))
        if self.training:  # Dropout's factor, on the smaller tensor.
            adjacency = adjacency / (1 - self.dropout.p)
        for layer in others:
            nodes = layer(torch.bmm(adjacency, self.dropout.rectified(nodes)))
        return nodes.relu_()

    def project(self, nodes: torch.Tensor) -> torch.Tensor:
        """One vector per graph, (batch, width)."""
        return self.head(nodes.mean(dim=1))
