"""Choosing where PyTorch computes."""

import gc
import os
import re
from importlib.util import find_spec

from eegsight.errors import EEGSightError, require_training_extra


def resolve_device(requested: str = "auto") -> str:
    """Turn `auto`, `cpu`, `mps`, `cuda` or `cuda:N` into a device that exists here."""
    if requested == "cpu" or (requested == "auto" and find_spec("torch") is None):
        return "cpu"
    require_training_extra(f"The device {requested}")
    import torch

    available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    device = available[0] if requested == "auto" else re.sub("^cuda$", "cuda:0", requested)
    if device not in available:
        raise EEGSightError(
            f"Device {requested!r} is not available. Pass --device with one of: "
            f"{', '.join(available)}."
        )
    return device


def free_memory(device: str) -> None:
    """PyTorch keeps a card's freed memory, which another process then cannot use."""
    if device.startswith("cuda"):
        import torch

        gc.collect()
        torch.cuda.empty_cache()


def gpu_names() -> list[str]:
    """For each CUDA device, the CUDA_VISIBLE_DEVICES that shows a process only that one."""
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return (
        [name.strip() for name in visible.split(",")[:count]]
        if visible
        else [*map(str, range(count))]
    )
