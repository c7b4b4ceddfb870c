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
    """`F.linear` on (batch, tokens, width).

    PyTorch's matrix products skip AVX-512 on AMD processors, and its convolutions do not.
    """
    if tokens.device.type != "cpu":
        return F.linear(tokens, weight, bias)
    mapped = F.conv2d(tokens[:, :, None].permute(0, 3, 1, 2), weight[..., None, None], bias)
    return mapped.permute(0, 2, 3, 1).squeeze(2)


class TokenLinear(nn.Linear):
    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return per_token(tokens, self.weight, self.bias)


def elu_(values: torch.Tensor) -> torch.Tensor:
    """In place, on a contiguous tensor. PyTorch's own `expm1` takes ten times as long as `exp`."""
    return _Elu.apply(values) if values.device.type == "cpu" else F.elu_(values)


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
