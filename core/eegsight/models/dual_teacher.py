"""The dual-teacher model: a small EEG encoder, scored against learned mixes of picture features."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import nn

from eegsight.fast_ops import FastELU, TokenLinear
from eegsight.models.alignment import Embedder, Targets
from eegsight.models.dropout import Dropout
from eegsight.models.losses import info_nce

WIDTH = 1024
MIX_WEIGHT = 0.25
LEARNED_VECTORS = {"blur": 4, "dino": 0}


class FilterEncoder(nn.Module):
    """Spatial filters, then one MLP over time for all: (batch, channels, times) to 1,024."""

    def __init__(self, n_chans: int, n_times: int, meg: bool) -> None:
        super().__init__()
        (n_filters, hidden), self.meg = (50, 150) if meg else (25, 200), meg
        self.spatial = nn.Parameter((2 * torch.rand(n_filters, n_chans) - 1) / n_chans**0.5)
        self.norm = nn.BatchNorm1d(n_filters)
        self.temporal = nn.Sequential(
            TokenLinear(n_times, hidden),
            FastELU(),
            Dropout(0.25),
            TokenLinear(hidden, hidden),
            FastELU(),
            Dropout(0.65),
        )
        self.project = TokenLinear(n_filters * hidden, WIDTH)

    @property
    def filters(self) -> torch.Tensor:
        """(filters, channels); non-negative for EEG."""
        return self.spatial if self.meg else self.spatial.abs()

    def forward(self, eeg: torch.Tensor) -> torch.Tensor:
        filtered = self.norm(torch.bmm(self.filters.expand(len(eeg), -1, -1), eeg))
        return self.project(self.temporal(filtered).flatten(1))


class Teacher(nn.Module):
    """Mixes a stack (batch, layers, width) by a softmax per dimension, to unit length in 1,024."""

    def __init__(self, n_layers: int, width: int, n_learned: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(n_layers + n_learned, width))
        self.learned = nn.Parameter(torch.randn(n_learned, width) / width**0.5)
        self.project = nn.Sequential(
            TokenLinear(width, 768), FastELU(), Dropout(0.85), TokenLinear(768, WIDTH)
        )

    def forward(self, stack: torch.Tensor) -> torch.Tensor:
        given, own = self.logits.softmax(dim=0).split([stack.shape[1], len(self.learned)])
        mixed = (F.normalize(stack, dim=-1) * given).sum(dim=1) + (self.learned * own).sum(dim=0)
        return F.normalize(self.project(mixed))


class DualTeacher(Embedder):
    """`stacks` gives the (layers, width) of each teacher that takes part: `blur`, `dino` or both.

    A score is the EEG embedding's dot product with a weighted mean of unit vectors. One more
    dimension brings that mean to unit length, so that a cosine ranks as the score does.
    """

    def __init__(self, encoder: FilterEncoder, stacks: Mapping[str, tuple[int, int]]) -> None:
        super().__init__()
        self.encoder = encoder
        teachers = {name: Teacher(*shape, LEARNED_VECTORS[name]) for name, shape in stacks.items()}
        self.teachers, self.stacks = nn.ModuleDict(teachers), stacks
        self.mix = nn.Parameter(torch.zeros(len(stacks)))
        self.n_losses = len(stacks) + MIX_WEIGHT * (len(stacks) > 1)

    def embed_eeg(self, eeg: torch.Tensor) -> torch.Tensor:
        return F.pad(self.encoder(eeg), (0, 1))

    def embed_pictures(self, targets: Targets) -> torch.Tensor:
        mixed = torch.tensordot(self.mix.softmax(dim=0), self._teach(targets, slice(None)), 1)
        return torch.cat([mixed, (1 - mixed.square().sum(1, keepdim=True)).clamp(min=0).sqrt()], 1)

    def forward(self, eeg: torch.Tensor, targets: Targets, rows: torch.Tensor) -> torch.Tensor:
        scores = self.encoder(eeg) @ self._teach(targets, rows).mT
        loss = torch.stack([info_nce(own) for own in scores]).sum()
        if len(scores) == 1:
            return loss
        return loss + MIX_WEIGHT * info_nce(torch.tensordot(self.mix.softmax(dim=0), scores, 1))

    def _teach(self, targets: Targets, rows: torch.Tensor | slice) -> torch.Tensor:
        """(teachers, batch, 1,024). The blur bank starts with the picture as it is."""
        taught = []
        for name, teacher in self.teachers.items():
            stack = targets[name][rows]
            if name == "blur":
                stack = torch.cat([targets["clip"][rows], stack], dim=1)
            taught.append(teacher(stack.unflatten(1, self.stacks[name])))
        return torch.stack(taught)
