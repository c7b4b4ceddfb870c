"""CLIP's ResNet, frozen, with the same outputs for less work."""

from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from open_clip.modified_resnet import ModifiedResNet
from torch import nn

from eegsight.fast_ops import per_token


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
    """open_clip's attention pool answers a query for each of 50 tokens, and keeps the first."""

    def __init__(self, pool: Any) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        pool, tokens = self.pool, maps.flatten(2).mT
        tokens = (
            torch.cat([tokens.mean(dim=1, keepdim=True), tokens], 1) + pool.positional_embedding
        )
        parts = [pool.q_proj(tokens[:, :1])]
        parts += [per_token(tokens, own.weight, own.bias) for own in (pool.k_proj, pool.v_proj)]
        heads = (part.unflatten(-1, (pool.num_heads, -1)).transpose(1, 2) for part in parts)
        return pool.c_proj(F.scaled_dot_product_attention(*heads).flatten(1))
