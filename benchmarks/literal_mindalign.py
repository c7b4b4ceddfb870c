"""MindAlign's layers and loss as the paper states them, on the fast layers' own parameters.

They are the baseline of the step benchmark, and the reference of the tests.
"""

from typing import Any

import torch
import torch.nn.functional as F

from benchmarks.literal import batch_norm


def loss(
    model: Any, eeg: torch.Tensor, pictures: torch.Tensor, texts: torch.Tensor
) -> torch.Tensor:
    project, head = model.image_head
    pictures = residual_head(head, project(F.normalize(pictures)))
    eeg, pictures, texts = map(F.normalize, (encode(model.encoder, eeg), pictures, texts))
    labels = torch.arange(len(eeg))

    def symmetric(similarities: torch.Tensor) -> torch.Tensor:
        logits = similarities * model.log_scale.exp()
        return (F.cross_entropy(logits, labels) + F.cross_entropy(logits.T, labels)) / 2

    alpha = model.objective.text_alpha * model.training  # Validation leaves the text out.
    return (1 - alpha) * symmetric(eeg @ pictures.T) + alpha * symmetric(pictures @ texts.T)


def encode(model: Any, eeg: torch.Tensor) -> torch.Tensor:
    x1 = model.subject_layer.weight @ eeg
    x2 = graph_attention(model.graph, x1) + x1
    x3 = transformer(model.transformer, x2) + x2
    x4 = x3 * model.gate.weigh(x3.mean(dim=-1))[..., None] + x3
    x5 = x4 + model.positions.embed(model.positions.places)
    return residual_head(model.head, model.project(patches(model.patches, model.norm(x5))))


def graph_attention(layer: Any, eeg: torch.Tensor) -> torch.Tensor:
    """aᵀ[W hᵢ ‖ W hⱼ] as a sum of two terms: forming every pair would make a slower baseline."""
    nodes, (own, other) = _linear(layer.project, eeg), layer.attend.weight
    scores = (nodes * own).sum(dim=-1)[:, :, None] + (nodes * other).sum(dim=-1)[:, None]
    return F.leaky_relu(scores, 0.2).softmax(dim=-1) @ nodes


def transformer(layer: Any, eeg: torch.Tensor) -> torch.Tensor:
    tokens = _drop(layer, _linear(layer.embed, eeg))
    weights, biases = layer.query_key_value.weight.chunk(3), layer.query_key_value.bias.chunk(3)
    query, key, value = (
        F.linear(tokens, weight, bias).unflatten(-1, (4, -1))
        for weight, bias in zip(weights, biases, strict=True)
    )
    scores = torch.einsum("bihd,bjhd->bhij", query, key) / query.shape[-1] ** 0.5
    attended = torch.einsum("bhij,bjhd->bihd", _drop(layer, scores.softmax(dim=-1)), value)
    tokens = layer.norms[0](tokens + _drop(layer, _linear(layer.merge, attended.flatten(2))))
    hidden = _drop(layer, F.gelu(_linear(layer.expand, tokens)))
    return layer.norms[2](layer.norms[1](tokens + _drop(layer, _linear(layer.contract, hidden))))


def patches(layer: Any, eeg: torch.Tensor) -> torch.Tensor:
    maps = F.conv2d(eeg[:, None], layer.temporal.weight[:, None, None])
    maps = F.avg_pool2d(maps, (1, layer.pool), (1, layer.stride))
    maps = F.elu(batch_norm(layer.temporal_norm, maps))
    spatial = layer.spatial.weight.unflatten(1, (eeg.shape[1], -1)).mT[..., None]
    maps = _drop(layer, F.elu(batch_norm(layer.spatial_norm, F.conv2d(maps, spatial))))
    maps = F.conv2d(maps, layer.pointwise.weight[..., None, None], layer.pointwise.bias)
    return maps[:, :, 0].mT.flatten(1)


def residual_head(head: Any, values: torch.Tensor) -> torch.Tensor:
    return head.norm(values + _drop(head, head.linear(F.gelu(values))))


def _drop(layer: Any, values: torch.Tensor) -> torch.Tensor:
    return F.dropout(values, layer.dropout.p, layer.training)


def _linear(layer: Any, values: torch.Tensor) -> torch.Tensor:
    return F.linear(values, layer.weight, layer.bias)
