"""Contrastive alignment of EEG with pictures and captions."""

import math
from abc import abstractmethod
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import nn

from eegsight.models.architecture import Objective
from eegsight.models.encoder import ResidualHead
from eegsight.models.losses import info_nce

MAX_SCALE = 100  # As in CLIP.
IMAGE_DROPOUT = 0.3


Targets = Mapping[str, torch.Tensor]  # Per role, (pictures, width).


class Embedder(nn.Module):
    """Brings EEG and pictures into one space, where a cosine ranks them.

    A call with EEG (batch, channels, times), targets and each epoch's row in them gives the loss.
    """

    n_losses = 1.0  # The summed weights of the InfoNCE terms in a validation loss.

    @abstractmethod
    def embed_eeg(self, eeg: torch.Tensor) -> torch.Tensor: ...

    @abstractmethod
    def embed_pictures(self, targets: Targets) -> torch.Tensor: ...


class Aligner(Embedder):
    """An EEG encoder, a head on the frozen picture features, and the temperature."""

    def __init__(
        self, encoder: nn.Module, width: int, objective: Objective, n_pictures: int = 0
    ) -> None:
        super().__init__()
        self.encoder, self.objective = encoder, objective
        self.image_head = nn.Sequential()
        if objective.image_head == "joint":
            self.image_head.append(nn.Linear(width, width))
        if objective.image_head != "none":
            self.image_head.append(ResidualHead(width, IMAGE_DROPOUT))
        start = torch.tensor(-math.log(objective.temperature))
        self.log_scale = nn.Parameter(start, requires_grad=objective.learn_temperature)
        self.prior = BlurPrior(n_pictures) if objective.blur_prior and n_pictures else None

    def embed_eeg(self, eeg: torch.Tensor) -> torch.Tensor:
        embedded = self.encoder(eeg)
        return F.normalize(embedded) if self.objective.unit_eeg else embedded

    def embed_pictures(self, targets: Targets) -> torch.Tensor:
        return F.normalize(self.image_head(F.normalize(targets["clip"])))

    def forward(self, eeg: torch.Tensor, targets: Targets, rows: torch.Tensor) -> torch.Tensor:
        """Validation, which picks the epoch, goes by the EEG–picture loss alone."""
        features, scale = targets["clip"][rows], self.log_scale.exp().clamp(max=MAX_SCALE)
        if self.prior is not None and self.training:
            views = torch.stack(
                [targets["sharper"][rows], features, targets["softer"][rows]], dim=1
            )
            features = views.take_along_dim(self.prior.levels[rows, None, None], dim=1)[:, 0]
        embedded, pictures = self.embed_eeg(eeg), self.embed_pictures({"clip": features})
        seen = pictures.detach() if self.objective.image_head == "text-only" else pictures
        scores = scale * embedded @ seen.T
        loss = info_nce(scores)
        if self.prior is not None and self.training:
            self.prior.update(rows, scores.diagonal().detach().float())
        if self.objective.text_alpha and self.training:
            described = embedded if self.objective.text_pairs_with == "eeg" else pictures
            text_loss = info_nce(scale * described @ F.normalize(targets["text"][rows]).T)
            loss = torch.lerp(loss, text_loss, self.objective.text_alpha)
        return loss


class BlurPrior(nn.Module):
    """UBP's choice of blur per picture: 0 (weaker), 1 or 2 (stronger).

    A picture whose running score stands out above its batch gets the sharper view next time,
    and one that falls below gets the more blurred one.
    """

    running: torch.Tensor
    levels: torch.Tensor

    def __init__(self, n_pictures: int) -> None:
        super().__init__()
        self.register_buffer("running", torch.ones(n_pictures))
        self.register_buffer("levels", torch.ones(n_pictures, dtype=torch.long))

    def update(self, rows: torch.Tensor, scores: torch.Tensor) -> None:
        self.running[rows] = running = torch.lerp(self.running[rows], scores, 0.3)
        centred, margin = running - running.mean(), 1.96 * running.std()
        self.levels[rows] = 1 + (centred < -margin).long() - (centred > margin).long()
