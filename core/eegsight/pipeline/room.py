"""Whether a run fits in this machine's memory and disk."""

from pathlib import Path

import psutil

from eegsight.cache import cache_root
from eegsight.data.disk import free_bytes
from eegsight.errors import EEGSightError
from eegsight.methods.network_settings import NetworkSettings
from eegsight.pipeline.folds import Fold
from eegsight.progress import log
from eegsight.targets.spaces import LatentSpace

BYTES_PER_BATCH_VALUE = 220  # Of MindAlign's activations, per value of the batch's input.


def check_room(
    pending: list[Fold], spaces: dict[str, LatentSpace], out: Path, is_local: bool = True
) -> int:
    """Refuse a run whose largest arrays alone exceed this machine's memory or free disk.

    Returns the bytes of memory that one fold takes.
    """
    width = sum(map(_width, spaces.values()))
    train, test = pending[0].sources[0].recording, pending[0].test.recording
    targets = 4 * width * (train.n_conditions + test.n_conditions)
    memory = targets + max(map(_fitting_bytes, pending))
    study = 4 * width * test.n_conditions * (3 * len(pending) + 1)
    log.info(
        "Expect about %.1f GB of arrays in memory, %.1f GB of cache and a %.1f GB study",
        *(size / 1e9 for size in (memory, targets, study)),
    )
    if is_local and memory > psutil.virtual_memory().total:
        raise EEGSightError(
            f"This run needs about {memory / 1e9:.0f} GB of memory, more than this machine has. "
            "Use fewer channels, a shorter window, a lower sfreq or batch size, or --preset laptop."
        )
    for folder in (out, cache_root()):
        needed = study if folder is out else targets
        if free_bytes(folder) < needed:
            raise EEGSightError(
                f"{folder} needs {needed / 1e9:.1f} GB, and its disk has less free. "
                "Free some space, or choose another --out or EEGSIGHT_CACHE."
            )
    return memory


def _fitting_bytes(fold: Fold) -> int:
    first, settings = fold.sources[0], fold.settings
    n_pictures, n_values = first.recording.n_conditions, len(fold.channels) * len(first.times)
    if not isinstance(settings, NetworkSettings):
        trials = 4 * n_values * n_pictures * first.n_repetitions
        return 2 * trials + 32 * n_pictures * n_values + 32 * min(n_pictures, n_values) ** 2
    options = settings.alignment
    counts = [n_pictures * (s.n_repetitions if options.single_trials else 1) for s in fold.sources]
    batch = sum(counts) // options.n_batches(sum(counts))
    return n_values * (2 * sum(counts) + max(4 * max(counts), BYTES_PER_BATCH_VALUE * batch))


def _width(space: LatentSpace) -> int:
    layers = len(space.blur.widths) if space.blur else space.blocks or 1
    return 4 * (space.size // 8) ** 2 if space.size else 1024 * layers
