"""Training losses."""

import torch
import torch.nn.functional as F


def info_nce(logits: torch.Tensor) -> torch.Tensor:
    """Symmetric cross-entropy of a (batch, batch) score matrix whose diagonal holds the pairs."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    pairs = torch.arange(len(logits), device=logits.device)
    return (F.cross_entropy(logits, pairs) + F.cross_entropy(logits.T, pairs)) / 2


def cosine_matrix(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    return F.normalize(first, dim=1) @ F.normalize(second, dim=1).T


def cosine_loss(predicted: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return 1 - F.cosine_similarity(predicted, targets).mean()
