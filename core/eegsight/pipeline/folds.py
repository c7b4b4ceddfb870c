"""Who is fitted and who is tested, with every sample checked before the first long step."""

from collections.abc import Sequence
from dataclasses import dataclass

from eegsight.data.dataset import Dataset, Participant
from eegsight.data.montage import channel_key
from eegsight.data.regions import REGIONS
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.methods.settings import Settings
from eegsight.pipeline.selection import Selection, choose_channels
from eegsight.progress import track

MIN_CONDITIONS = {"training": 10, "test": 2}


@dataclass(frozen=True)
class Checked:
    """A participant whose samples of `electrodes` are all finite. A method reads `channels`."""

    participant: Participant
    channels: tuple[str, ...]
    electrodes: tuple[str, ...]
    train_fingerprint: str
    test_fingerprint: str

    @property
    def name(self) -> str:
        return self.participant.name


@dataclass(frozen=True)
class Fold:
    """One model: fitted on the training recordings of `fitted`, and tested on `tested`."""

    tested: Checked
    fitted: tuple[Checked, ...]
    channels: tuple[str, ...]
    settings: Settings

    @property
    def name(self) -> str:
        return self.tested.name

    @property
    def sources(self) -> list[Selection]:
        return [Selection(c.participant.train, self.channels, self.settings) for c in self.fitted]

    @property
    def test(self) -> Selection:
        return Selection(self.tested.participant.test, self.channels, self.settings)

    @property
    def own(self) -> Selection:
        """The tested participant's training recording."""
        return Selection(self.tested.participant.train, self.channels, self.settings)

    @property
    def adapts(self) -> bool:
        return getattr(self.settings, "adapt", "none") != "none"

    @property
    def eeg_key(self) -> str:
        """Identifies the trials that the model learns from, and nothing of the test data."""
        selected = (self.channels, self.settings.window, self.sources[0].sfreq, self.settings.band)
        return digest([c.train_fingerprint for c in self.fitted], selected)

    @property
    def fingerprint(self) -> str:
        used = [*self.fitted, *[self.tested] * (self.adapts or self.settings.shortlist)]
        return digest(*(c.train_fingerprint for c in used), self.tested.test_fingerprint)


def plan_folds(dataset: Dataset, settings: Settings) -> list[Fold]:
    if settings.protocol == "across" and len(dataset.participants) < 2:
        raise EEGSightError(
            f"Leaving one participant out needs at least two, and this run has only "
            f"{dataset.participants[0].name}. Give more with --subjects or --data, pick whom to "
            "test with --leave-out, or use --protocol within."
        )
    participants = track(dataset.participants, "Checking samples", len(dataset.participants))
    everyone = [_check(participant, settings) for participant in participants]
    if settings.protocol == "within":
        return [Fold(own, (own,), own.channels, settings) for own in everyone]
    channels = _common_channels(everyone)
    _check_same_times(everyone, channels, settings)
    return [
        Fold(own, tuple(other for other in everyone if other is not own), channels, settings)
        for own in everyone
    ]


def _check(participant: Participant, settings: Settings) -> Checked:
    train, test = participant.train, participant.test
    for recording, (split, minimum) in zip((train, test), MIN_CONDITIONS.items(), strict=True):
        if recording.n_conditions < minimum:
            raise EEGSightError(
                f"{recording.path} has {recording.n_conditions} conditions. "
                f"At least {minimum} {split} conditions are needed."
            )
    channels = Selection(train, choose_channels(train, settings), settings).channels
    # Naming electrodes is the way around broken ones, so then only those are checked.
    by_name = isinstance(settings.channels, list) and set(settings.channels) - set(REGIONS)
    electrodes = channels if by_name else train.channels
    return Checked(
        participant, channels, electrodes, train.verify(electrodes), test.verify(electrodes)
    )


def _common_channels(everyone: Sequence[Checked]) -> tuple[str, ...]:
    shared = set.intersection(*({channel_key(name) for name in c.channels} for c in everyone))
    if not shared:
        raise EEGSightError(
            "These participants have no electrode in common. Choose others with --subjects."
        )
    return tuple(name for name in everyone[0].channels if channel_key(name) in shared)


def _check_same_times(
    everyone: Sequence[Checked], channels: tuple[str, ...], settings: Settings
) -> None:
    def timing(checked: Checked) -> str:
        selection = Selection(checked.participant.train, channels, settings)
        start = round(selection.times[0], 3) + 0  # Never minus zero.
        return f"{len(selection.times)} samples at {selection.sfreq:g} Hz from {start:g} s"

    first, *others = everyone
    for other in others:
        if timing(other) != timing(first):
            raise EEGSightError(
                f"One model cannot read both {first.name} ({timing(first)}) and {other.name} "
                f"({timing(other)}). Choose a window and an sfreq that all have, with --set."
            )
