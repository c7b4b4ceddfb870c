"""Standard operations, by their quicker route on a CPU."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

_VALUES_PER_CHUNK = 1 << 17  # Stays in a core's cache.


def per_token(
    tokens: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """`F.linear` on (batch, tokens, width) or (tokens, width).

    PyTorch's matrix products skip AVX-512 on AMD processors, and its convolutions do not.
    """
    if tokens.device.type != "cpu":
        return F.linear(tokens, weight, bias)
    if tokens.ndim == 2:  # On one thread, PyTorch convolves quickly only from 16 images on.
        if len(tokens) < 64:
            return F.linear(tokens, weight, bias)
        padded = F.pad(tokens, (0, 0, 0, -len(tokens) % 16)).unflatten(0, (16, -1))
        return per_token(padded, weight, bias).flatten(0, 1)[: len(tokens)]
    mapped = F.conv2d(tokens[:, :, None].permute(0, 3, 1, 2), weight[..., None, None], bias)
    return mapped.permute(0, 2, 3, 1).squeeze(2)


class TokenLinear(nn.Linear):
    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return per_token(tokens, self.weight, self.bias)


def elu_(values: torch.Tensor) -> torch.Tensor:
    """In place, on a contiguous tensor. PyTorch's own `expm1` takes ten times as long as `exp`."""
    return _Elu.apply(values) if values.device.type == "cpu" else F.elu_(values)


class FastELU(nn.Module):
    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return elu_(values.clone(memory_format=torch.contiguous_format))


class _Elu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: torch.Tensor) -> torch.Tensor:
        for chunk in values.view(-1).split(_VALUES_PER_CHUNK):
            chunk.clamp_(min=chunk.clamp(max=0).mul_(1 / math.log(2)).exp2_().sub_(1))
        context.mark_dirty(values)
        context.save_for_backward(values)
        return values

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> torch.Tensor:
        return context.saved_tensors[0].clamp(max=0).add_(1).mul_(gradient)


def with_token_linears(model: nn.Module) -> nn.Module:
    """Send a pretrained transformer's linear layers the same way."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = TokenLinear
    return model
