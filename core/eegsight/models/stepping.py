"""One training step, and on CUDA its replay as a single launch."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import nn

from eegsight.models.schedule import Schedule
from eegsight.progress import log

WARM_UP_STEPS = 3
Step = Callable[[torch.Tensor], torch.Tensor]  # From a batch of indices to its loss.


def make_optimizer(network: nn.Module, schedule: Schedule, device: str) -> torch.optim.Optimizer:
    """On CUDA its rate is a tensor, which a replayed step can read anew."""
    on_cuda = device.startswith("cuda")
    return torch.optim.AdamW(
        network.parameters(),
        lr=torch.tensor(schedule.learning_rate, device=device)
        if on_cuda
        else schedule.learning_rate,
        betas=(schedule.beta1, schedule.beta2),
        weight_decay=schedule.weight_decay,
        fused=True,
        capturable=on_cuda,
    )


def set_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    (group,) = optimizer.param_groups
    group["lr"] = group["lr"].fill_(rate) if torch.is_tensor(group["lr"]) else rate


def mixed_precision(device: str) -> AbstractContextManager[Any]:
    """bfloat16 on cards that compute in it; elsewhere it is slower than float32."""
    if device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 8:
        return torch.autocast("cuda", torch.bfloat16, cache_enabled=False)
    return nullcontext()


def make_step(
    loss_of: Step, optimizer: torch.optim.Optimizer, schedule: Schedule, device: str
) -> Step:
    def step(batch: torch.Tensor) -> torch.Tensor:
        optimizer.zero_grad()
        with mixed_precision(device):
            loss = loss_of(batch)
        loss.backward()
        if schedule.max_gradient_norm:
            nn.utils.clip_grad_norm_(
                optimizer.param_groups[0]["params"], schedule.max_gradient_norm
            )
        optimizer.step()
        return loss.detach()

    return Replayed(step, device) if device.startswith("cuda") else step


class Replayed:
    """A step as a CUDA graph, one for each size of batch. Its loss is valid until the next call.

    These networks are so small that launching their kernels takes longer than running them.
    """

    def __init__(self, step: Step, device: str) -> None:
        self.step, self.device, self.can_capture = step, device, True
        self.side = torch.cuda.Stream(device)  # Freed memory is reused only on its own stream.
        self.calls: Counter[int] = Counter()
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, torch.Tensor, torch.Tensor]] = {}

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        size = len(batch)
        self.calls[size] += 1
        with torch.cuda.device(self.device):
            if self.can_capture and size not in self.graphs and self.calls[size] > WARM_UP_STEPS:
                self._capture(batch)
            if size not in self.graphs:
                return self._aside(batch) if self.can_capture else self.step(batch)
            graph, indices, loss = self.graphs[size]
            indices.copy_(batch)
            graph.replay()
            return loss

    def _aside(self, batch: torch.Tensor) -> torch.Tensor:
        """PyTorch asks for the steps before a capture to run on a side stream."""
        main = torch.cuda.current_stream()
        self.side.wait_stream(main)
        with torch.cuda.stream(self.side):
            loss = self.step(batch)
        main.wait_stream(self.side)
        return loss

    def _capture(self, batch: torch.Tensor) -> None:
        graph, indices = torch.cuda.CUDAGraph(), batch.clone()
        pool = next((other.pool() for other, _, _ in self.graphs.values()), None)
        try:
            # By itself, a failed capture would leave this thread on its stream.
            with torch.cuda.stream(self.side), torch.cuda.graph(graph, pool, self.side):
                loss = self.step(indices)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:  # Capturing computes nothing, so nothing is half done.
            log.info("Training without CUDA graphs (%s)", str(error).partition("\n")[0])
            self.can_capture = False
        else:
            self.graphs[len(batch)] = graph, indices, loss
