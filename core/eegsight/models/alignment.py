"""Contrastive alignment of EEG with pictures and captions."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from eegsight.models.architecture import Objective
from eegsight.models.encoder import ResidualHead
from eegsight.models.losses import info_nce

MAX_SCALE = 100  # As in CLIP.
IMAGE_DROPOUT = 0.3


class Aligner(nn.Module):
    """An EEG encoder, a head on the frozen picture features, and the temperature."""

    def __init__(self, encoder: nn.Module, width: int, objective: Objective) -> None:
        super().__init__()
        self.encoder, self.objective = encoder, objective
        self.image_head = nn.Sequential()
        if objective.image_head == "joint":
            self.image_head.append(nn.Linear(width, width))
        if objective.image_head != "none":
            self.image_head.append(ResidualHead(width, IMAGE_DROPOUT))
        start = torch.tensor(-math.log(objective.temperature))
        self.log_scale = nn.Parameter(start, requires_grad=objective.learn_temperature)

    def embed_eeg(self, eeg: torch.Tensor) -> torch.Tensor:
        embedded = self.encoder(eeg)
        return F.normalize(embedded) if self.objective.unit_eeg else embedded

    def embed_pictures(self, features: torch.Tensor) -> torch.Tensor:
        return F.normalize(self.image_head(F.normalize(features)))

    def forward(
        self, eeg: torch.Tensor, features: torch.Tensor, captions: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The loss, and each epoch's score for its own picture. Captions add the text loss."""
        scale = self.log_scale.exp().clamp(max=MAX_SCALE)
        embedded, pictures = self.embed_eeg(eeg), self.embed_pictures(features)
        seen = pictures.detach() if self.objective.image_head == "text-only" else pictures
        scores = scale * embedded @ seen.T
        loss = info_nce(scores)
        if captions is not None:
            described = embedded if self.objective.text_pairs_with == "eeg" else pictures
            text_loss = info_nce(scale * described @ F.normalize(captions).T)
            loss = torch.lerp(loss, text_loss, self.objective.text_alpha)
        return loss, scores.diagonal().detach()


class BlurPrior(nn.Module):
    """UBP's choice of blur per example: 0 (weaker), 1 or 2 (stronger).

    An example whose running score stands out above its batch gets the sharper picture next time,
    and one that falls below gets the more blurred one.
    """

    running: torch.Tensor
    levels: torch.Tensor

    def __init__(self, n_examples: int) -> None:
        super().__init__()
        self.register_buffer("running", torch.ones(n_examples))
        self.register_buffer("levels", torch.ones(n_examples, dtype=torch.long))

    def update(self, examples: torch.Tensor, scores: torch.Tensor) -> None:
        self.running[examples] = running = torch.lerp(self.running[examples], scores, 0.3)
        centred, margin = running - running.mean(), 1.96 * running.std()
        self.levels[examples] = 1 + (centred < -margin).long() - (centred > margin).long()
