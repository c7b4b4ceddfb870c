"""The one training loop: seeded, and resumable with identical results."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from eegsight import __version__
from eegsight.cache import Arrays, Cache
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.models.schedule import Schedule
from eegsight.progress import track

Network = TypeVar("Network", bound=nn.Module)
SECONDS_BETWEEN_CHECKPOINTS = 5.0


@dataclass(frozen=True)
class Job:
    """One fit. `key` identifies its data and architecture, and so its checkpoint."""

    name: str
    key: str
    seed: int
    device: str


def train(
    build: Callable[[], Network],
    loss_of: Callable[[Network, torch.Tensor], torch.Tensor],
    n_examples: int,
    schedule: Schedule,
    job: Job,
) -> tuple[Network, np.ndarray]:
    """Build and fit a network; return it in evaluation mode with its mean loss per epoch.

    `loss_of` gets the network and the indices of a batch. On small data a batch is at most an
    eighth of the examples.
    """
    with _seeded(job, 0):
        network = build().to(job.device)
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=schedule.weight_decay, fused=True
    )
    checkpoints = Cache("checkpoints")
    key = digest(
        job.key, job.seed, job.device, schedule.model_dump(), __version__, torch.__version__
    )
    losses = _restore(network, optimizer, checkpoints.get(key))
    n_batches = math.ceil(n_examples / max(2, min(schedule.batch_size, n_examples // 8)))

    saved = time.monotonic()
    remaining = range(len(losses), schedule.epochs)
    for epoch in track(remaining, job.name, len(remaining)):
        optimizer.param_groups[0]["lr"] = _learning_rate(schedule, epoch)
        total = torch.zeros((), device=job.device)
        with _seeded(job, epoch + 1):
            for batch in torch.randperm(n_examples).to(job.device).tensor_split(n_batches):
                optimizer.zero_grad()
                loss = loss_of(network, batch)
                loss.backward()
                optimizer.step()
                total += loss.detach()
        losses.append(total.item() / n_batches)
        if not math.isfinite(losses[-1]):
            raise EEGSightError(
                f"{job.name} diverged in epoch {epoch + 1}. Lower its learning_rate."
            )
        finished = epoch == remaining[-1]
        if finished or time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
            checkpoints.put(key, _snapshot(network, None if finished else optimizer, losses))
            saved = time.monotonic()
    return network.eval(), np.array(losses, np.float32)


def apply_in_batches(
    function: Callable[[torch.Tensor], torch.Tensor], inputs: np.ndarray, device: str
) -> np.ndarray:
    """Run inference over the first axis, and flatten each result."""
    with torch.inference_mode():
        batches = torch.from_numpy(inputs).split(128)
        return torch.cat([function(b.to(device)).flatten(1).cpu() for b in batches]).numpy()


def weights_of(network: nn.Module, prefix: str) -> Arrays:
    return {f"{prefix}/{name}": value.cpu().numpy() for name, value in network.state_dict().items()}


def _learning_rate(schedule: Schedule, epoch: int) -> float:
    share = (1 + math.cos(math.pi * epoch / schedule.epochs)) / 2
    return share * schedule.learning_rate + (1 - share) * schedule.final_learning_rate


@contextmanager
def _seeded(job: Job, stage: int) -> Iterator[None]:
    """A seed for each epoch makes a resumed run equal to an unbroken one."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(np.random.SeedSequence([job.seed, stage]).generate_state(1)[0]))
        yield


def _snapshot(
    network: nn.Module, optimizer: torch.optim.Optimizer | None, losses: list[float]
) -> Arrays:
    moments = optimizer.state_dict()["state"] if optimizer else {}
    return {
        "losses": np.array(losses),
        **weights_of(network, "network"),
        **{
            f"optimizer/{index}/{name}": value.cpu().numpy()
            for index, state in moments.items()
            for name, value in state.items()
        },
    }


def _restore(
    network: nn.Module, optimizer: torch.optim.Optimizer, snapshot: Arrays | None
) -> list[float]:
    if snapshot is None:
        return []
    network.load_state_dict(
        {k: torch.tensor(snapshot[f"network/{k}"]) for k in network.state_dict()}
    )
    state = optimizer.state_dict()
    for name, value in snapshot.items():
        if name.startswith("optimizer/"):
            _, index, moment = name.split("/")
            state["state"].setdefault(int(index), {})[moment] = torch.tensor(value)
    optimizer.load_state_dict(state)
    return snapshot["losses"].tolist()
