"""Everything that can be found wrong before the first long step."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import psutil

from eegsight.cache import cache_root
from eegsight.data.dataset import Participant, Recording
from eegsight.data.montage import POSTERIOR
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.methods.settings import Settings
from eegsight.progress import log
from eegsight.targets.spaces import LatentSpace

MIN_CONDITIONS = {"training": 10, "test": 2}


@dataclass(frozen=True)
class Checked:
    """A participant whose samples are all finite.

    The method reads `channels`; the evoked responses cover `electrodes`.
    """

    participant: Participant
    channels: tuple[str, ...]
    electrodes: tuple[str, ...]
    n_times: int
    train_fingerprint: str
    test_fingerprint: str

    @property
    def name(self) -> str:
        return self.participant.name

    @property
    def fingerprint(self) -> str:
        return digest(self.train_fingerprint, self.test_fingerprint)


def check_participant(participant: Participant, settings: Settings) -> Checked:
    train, test = participant.train, participant.test
    for recording, (split, minimum) in zip((train, test), MIN_CONDITIONS.items(), strict=True):
        if recording.n_conditions < minimum:
            raise EEGSightError(
                f"{recording.path} has {recording.n_conditions} conditions. "
                f"At least {minimum} {split} conditions are needed."
            )
    channels = _choose_channels(train, settings)
    electrodes = channels if isinstance(settings.channels, list) else train.channels
    samples = train.find_samples(settings.window)
    fingerprints = (recording.verify(electrodes) for recording in (train, test))
    return Checked(participant, channels, electrodes, samples.stop - samples.start, *fingerprints)


def _choose_channels(recording: Recording, settings: Settings) -> tuple[str, ...]:
    present = {name.casefold() for name in recording.channels}
    if isinstance(settings.channels, list) and settings.channels:
        wanted = tuple(settings.channels)
    elif settings.channels == "auto" and all(name.casefold() in present for name in POSTERIOR):
        wanted = POSTERIOR
    else:
        wanted = recording.channels
    names = {row: name for name, row in recording.rows.items()}
    return tuple(names[row] for row in dict.fromkeys(recording.find_channels(wanted)))


def check_room(pending: list[Checked], spaces: dict[str, LatentSpace], out: Path) -> None:
    """Refuse a run whose largest arrays alone exceed this machine's memory or free disk."""
    width = sum(4 * (s.size // 8) ** 2 if s.size else 1024 for s in spaces.values())
    train, test = pending[0].participant.train, pending[0].participant.test
    features = max(len(checked.channels) * checked.n_times for checked in pending)
    targets = 4 * width * (train.n_conditions + test.n_conditions)
    trials = 4 * features * train.n_conditions * train.n_repetitions
    memory = targets + 2 * trials + 32 * features * (train.n_conditions + features)
    study = 4 * width * test.n_conditions * (3 * len(pending) + 1)
    log.info(
        "Expect about %.1f GB of arrays in memory, %.1f GB of cache and a %.1f GB study",
        *(size / 1e9 for size in (memory, targets, study)),
    )
    if memory > psutil.virtual_memory().total:
        raise EEGSightError(
            f"This run needs about {memory / 1e9:.0f} GB of memory, more than this machine has. "
            "Use fewer channels, a shorter window, or --preset laptop."
        )
    for folder in (out, cache_root()):
        existing = next(p for p in (folder.absolute(), *folder.absolute().parents) if p.exists())
        needed = study if folder is out else targets
        if shutil.disk_usage(existing).free < needed:
            raise EEGSightError(
                f"{folder} needs {needed / 1e9:.1f} GB, and its disk has less free. "
                "Free some space, or choose another --out or EEGSIGHT_CACHE."
            )
