"""CLIP's ResNet, frozen, with the same outputs for less work."""

from itertools import pairwise
from typing import Any

import torch
from open_clip.modified_resnet import ModifiedResNet
from torch import nn


def quickened(tower: nn.Module) -> nn.Module:
    """Any other kind of tower stays as it is."""
    if not isinstance(tower, ModifiedResNet):
        return tower
    for parent in list(tower.eval().modules()):
        for (name, first), (norm, second) in pairwise(list(parent.named_children())):
            if type(first) is nn.Conv2d and type(second) is nn.BatchNorm2d:
                setattr(parent, name, nn.utils.fuse_conv_bn_eval(first, second))
                setattr(parent, norm, nn.Identity())
    tower.attnpool = FirstQueryPool(tower.attnpool)
    return tower


class FirstQueryPool(nn.Module):
    """open_clip's attention pool answers a query for each of 50 tokens, and keeps the first.

    With one query, it is cheaper to project that query and its answer than all the tokens.
    """

    def __init__(self, pool: Any) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        pool, tokens = self.pool, maps.flatten(2).mT
        tokens = (
            torch.cat([tokens.mean(dim=1, keepdim=True), tokens], 1) + pool.positional_embedding
        )
        keys, values = (
            own.weight.unflatten(0, (pool.num_heads, -1)) for own in (pool.k_proj, pool.v_proj)
        )
        query = pool.q_proj(tokens[:, 0]).unflatten(-1, (pool.num_heads, -1))
        asked = torch.einsum("bhd,hdc->bhc", query, keys) / keys.shape[1] ** 0.5
        pooled = (asked @ tokens.mT).softmax(dim=-1) @ tokens  # The softmax cancels the keys' bias.
        answer = torch.einsum("bhc,hdc->bhd", pooled, values).flatten(1) + pool.v_proj.bias
        return pool.c_proj(answer)
