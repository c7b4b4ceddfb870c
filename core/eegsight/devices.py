"""Choosing where PyTorch computes."""

import re

from eegsight.errors import EEGSightError


def resolve_device(requested: str = "auto") -> str:
    """Turn `auto`, `cpu`, `mps`, `cuda` or `cuda:N` into a device that exists here."""
    if requested == "cpu":
        return requested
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
