"""The training epochs of one or many participants as one tensor."""

from dataclasses import dataclass

import numpy as np
import torch

from eegsight.methods.recipe import Training
from eegsight.methods.windows import samples_within
from eegsight.models.ridge import Standardizer


@dataclass(frozen=True)
class Examples:
    """`eeg` (examples, channels, times) is scaled by `scaler`; `rows` are its pictures.

    Half precision lets nine full-size participants fit in 5 GB.
    """

    eeg: torch.Tensor
    rows: torch.Tensor
    scaler: Standardizer

    def __getitem__(self, batch: torch.Tensor | np.ndarray) -> torch.Tensor:
        return self.eeg[batch].float()

    def split(self, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Examples to fit and, in a fixed random order, those of the held-out pictures."""
        held = held_out[self.rows.cpu().numpy()]
        return np.flatnonzero(~held), np.random.default_rng(0).permutation(np.flatnonzero(held))


def load_examples(
    training: Training,
    single_trials: bool,
    keep: tuple[float, float] | None,
    scaler: Standardizer | None = None,
) -> Examples:
    """Z-score each channel over all sources together, and zero the samples outside `keep`.

    Given a `scaler`, it is used instead.
    """
    n_pictures = len(training.concepts)
    room = sum(n_pictures * (s.n_repetitions if single_trials else 1) for s in training.sources)
    eeg = torch.empty(0)
    rows: list[int] = []
    parts: list[tuple[torch.Tensor, ...]] = []
    for source in training.sources:
        trials = source.read(average=not single_trials)
        kept = samples_within(trials, keep)
        if not parts:
            eeg = torch.empty(room, *trials.data.shape[2:], dtype=torch.float16)
        real = np.argwhere(np.arange(trials.data.shape[1]) < trials.counts[:, None])
        data = torch.from_numpy(trials.data)
        std, mean = (part[:, None] for part in torch.std_mean(data[..., kept], dim=(0, 1, 3)))
        # Volts would underflow half precision, so each source is first stored at its own scale.
        own = eeg[len(rows) : len(rows) + len(real)]
        for target, chunk in zip(own.split(256), torch.from_numpy(real).split(256), strict=True):
            target[:] = (data[chunk[:, 0], chunk[:, 1]] - mean) / std.where(std > 0, 1)
        rows += real[:, 0].tolist()
        parts.append((own, mean.double(), std.double()))
        del trials, data

    means, stds = (torch.stack([part[index] for part in parts]) for index in (1, 2))
    mean, std = means.mean(dim=0), (stds.square().mean(dim=0) + means.var(0, correction=0)).sqrt()
    gain = torch.zeros(eeg.shape[1:], dtype=torch.float64)
    gain[:, kept] = std.reciprocal().where(std > 1e-6 * mean.abs(), 0)
    if scaler is not None:
        mean, gain = torch.from_numpy(scaler.mean), torch.from_numpy(scaler.inverse_std)
    for own, own_mean, own_std in parts:
        own.mul_((own_std * gain).float()).add_(((own_mean - mean) * gain).float())
    return Examples(
        eeg[: len(rows)].to(training.device),
        torch.tensor(rows, device=training.device),
        Standardizer(mean.numpy(), gain.numpy()),
    )
