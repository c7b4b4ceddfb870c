"""The one training loop: seeded, and resumable with identical results."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from eegsight import __version__
from eegsight.allocator import reusing_memory
from eegsight.cache import Arrays, Cache
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.models.schedule import Schedule
from eegsight.models.stepping import make_optimizer, make_step, set_rate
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

    @contextmanager
    def seeded(self, stage: int = 0) -> Iterator[None]:
        """A seed for each epoch makes a resumed run equal to an unbroken one."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(np.random.SeedSequence([self.seed, stage]).generate_state(1)[0]))
            yield


@dataclass
class History:
    """Mean loss per epoch. `validation` is empty where there is no validation data."""

    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)

    @property
    def epochs_since_best(self) -> int:
        return len(self.validation) - 1 - int(np.argmin(self.validation)) if self.validation else 0

    def findings(self, stage: str) -> Arrays:
        curves = {f"loss/{stage}": self.training, f"validation/{stage}": self.validation}
        return {name: np.array(curve, np.float32) for name, curve in curves.items() if curve}


@reusing_memory()
def train(
    build: Callable[[], Network],
    loss_of: Callable[[Network, torch.Tensor], torch.Tensor],
    examples: np.ndarray,
    schedule: Schedule,
    job: Job,
    validation: np.ndarray | None = None,
) -> tuple[Network, History]:
    """Build and fit a network, and return it in evaluation mode.

    `loss_of` gets the network and a batch of the indices in `examples`, or, in evaluation mode,
    of those in `validation`. With those, the epoch of the lowest validation loss is kept.
    """
    with job.seeded():
        network = build().to(job.device)
    optimizer = make_optimizer(network, schedule, job.device)
    checkpoints = Cache("checkpoints")
    versions = (__version__, torch.__version__)
    split = [rows.tolist() for rows in (examples, validation) if rows is not None]
    key = digest(job.key, job.seed, job.device, schedule.identity(), split, versions)
    history, best = _restore(network, optimizer, checkpoints.get(key))
    indices, n_batches = torch.from_numpy(examples), schedule.n_batches(len(examples))

    step = make_step(partial(loss_of, network), optimizer, schedule, job.device)

    def is_finished() -> bool:
        out_of_patience = history.epochs_since_best >= schedule.epochs_to_wait(n_batches)
        return out_of_patience or len(history.training) == schedule.epochs

    saved = time.monotonic()
    remaining = range(0) if is_finished() else range(len(history.training), schedule.epochs)
    for epoch in track(remaining, job.name, len(remaining)):
        set_rate(optimizer, schedule.rate_at(epoch))
        total = torch.zeros((), device=job.device)
        network.train()
        with job.seeded(epoch + 1):
            shuffled = indices[torch.randperm(len(indices))].to(job.device)
            for batch in shuffled.tensor_split(n_batches):
                total += step(batch)
        history.training.append(total.item() / n_batches)
        if validation is not None:
            history.validation.append(_validate(network, loss_of, validation, schedule, job))
        if not np.isfinite(history.training + history.validation).all():
            raise EEGSightError(
                f"{job.name} diverged in epoch {epoch + 1}. Lower its learning_rate."
            )
        if not history.epochs_since_best:
            best = {name: array.copy() for name, array in weights_of(network, "best").items()}
        if is_finished():
            checkpoints.put(key, _curves(history) | best)
            break
        if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
            checkpoints.put(key, _curves(history) | best | _progress(network, optimizer))
            saved = time.monotonic()
    load_weights(network, best, "best")
    return network.eval(), history


def apply_in_batches(
    function: Callable[[torch.Tensor], torch.Tensor], inputs: np.ndarray, device: str
) -> np.ndarray:
    """Run inference over the first axis, and flatten each result."""
    with torch.inference_mode():
        batches = torch.from_numpy(inputs).split(128)
        return torch.cat([function(b.to(device)).flatten(1).cpu() for b in batches]).numpy()


def weights_of(network: nn.Module, prefix: str) -> Arrays:
    return {f"{prefix}/{name}": value.cpu().numpy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, arrays: Mapping[str, np.ndarray], prefix: str) -> None:
    network.load_state_dict(
        {k: torch.tensor(arrays[f"{prefix}/{k}"]) for k in network.state_dict()}
    )


def _validate(
    network: Network,
    loss_of: Callable[[Network, torch.Tensor], torch.Tensor],
    examples: np.ndarray,
    schedule: Schedule,
    job: Job,
) -> float:
    """Every epoch meets the same batches and random draws, so that their losses compare."""
    network.eval()
    with job.seeded(), torch.no_grad():
        indices = torch.from_numpy(examples).to(job.device)
        batches = indices.tensor_split(schedule.n_validation_batches(len(indices)))
        return torch.stack([loss_of(network, batch) for batch in batches]).mean().item()


def _curves(history: History) -> Arrays:
    return {name: np.array(curve) for name, curve in asdict(history).items()}


def _progress(network: nn.Module, optimizer: torch.optim.Optimizer) -> Arrays:
    return weights_of(network, "network") | {
        f"optimizer/{index}/{name}": value.cpu().numpy()
        for index, state in optimizer.state_dict()["state"].items()
        for name, value in state.items()
    }


def _restore(
    network: nn.Module, optimizer: torch.optim.Optimizer, snapshot: Arrays | None
) -> tuple[History, Arrays]:
    """The history and the best weights so far. Unfinished training also gets its state back."""
    if snapshot is None:
        return History(), {}
    state = optimizer.state_dict()
    for name, value in snapshot.items():
        if name.startswith("optimizer/"):
            _, index, moment = name.split("/")
            state["state"].setdefault(int(index), {})[moment] = torch.tensor(value)
    if state["state"]:
        load_weights(network, snapshot, "network")
        optimizer.load_state_dict(state)
    history = History(snapshot["training"].tolist(), snapshot["validation"].tolist())
    return history, {name: a for name, a in snapshot.items() if name.startswith("best/")}
