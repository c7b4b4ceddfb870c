"""TDE-Net's layers written as the paper states them, on the fast layers' own parameters.

They are the baseline of the step benchmarks, and the reference of the tests.
"""

import torch
import torch.nn.functional as F
from torch import nn

from eegsight.models.graph import GraphEncoder
from eegsight.models.semantic import SemanticEncoder


def batch_norm(norm: nn.BatchNorm1d | nn.BatchNorm2d, maps: torch.Tensor) -> torch.Tensor:
    statistics = norm.running_mean, norm.running_var
    return F.batch_norm(maps, *statistics, norm.weight, norm.bias, norm.training)


def semantic_forward(model: SemanticEncoder, eeg: torch.Tensor) -> torch.Tensor:
    maps = torch.einsum("hc,bct->bhct", model.channel_weights, eeg)
    maps = torch.cat([F.conv2d(maps, k[:, :, None], padding="same") for k in model.temporal], 1)
    maps = F.gelu(batch_norm(model.temporal_norm, maps))

    pooled = F.adaptive_avg_pool2d(maps, (1, eeg.shape[-1])).transpose(1, 2)
    attention = F.conv2d(
        pooled, model.attention.weight[..., None], model.attention.bias, padding=(3, 0)
    )
    maps = maps * maps.shape[1] * attention.softmax(dim=2).transpose(1, 2)

    maps = batch_norm(model.pointwise_norm, F.conv2d(maps, model.pointwise[..., None, None]))
    maps = F.conv2d(maps, model.spatial[:, None, :, None], groups=maps.shape[1])
    maps = F.avg_pool2d(F.gelu(batch_norm(model.spatial_norm, maps)), (1, model.pool))
    return model.output(F.dropout(maps, model.dropout.p, model.training).flatten(1))


def graph_of(eeg: torch.Tensor, neighbours: int = 4) -> tuple[torch.Tensor, torch.Tensor]:
    spectra = torch.log(torch.fft.fft(eeg).abs()[..., : eeg.shape[-1] // 2] + 1e-6)
    scores = (spectra - spectra.mean(-1, keepdim=True)) / spectra.std(-1, keepdim=True)
    correlation = (scores @ scores.mT / (spectra.shape[-1] - 1)).abs()
    kept = correlation * (correlation >= correlation.topk(neighbours).values[..., -1:])
    adjacency = torch.maximum(kept, kept.mT)
    degree = torch.diag_embed(adjacency.sum(-1) ** -0.5)
    return spectra, degree @ adjacency @ degree


def graph_forward(model: GraphEncoder, eeg: torch.Tensor) -> torch.Tensor:
    nodes, adjacency = graph_of(eeg)
    for index, weight in enumerate(model.layers.parameters()):
        if index:
            nodes = F.dropout(nodes, model.dropout.p, model.training)
        nodes = torch.relu(adjacency @ nodes @ weight.T)
    return nodes
