"""What every layout is read into: participants, their recordings and the pictures they saw."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from eegsight.data.montage import channel_key
from eegsight.data.preprocessing.fitted import Preprocessing
from eegsight.data.recording import Recording as Recording
from eegsight.data.recording import Trials as Trials
from eegsight.data.stimuli import Stimuli
from eegsight.errors import EEGSightError, check_choice, listing

Subjects = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class Participant:
    """`preprocessing` is known only for what `preprocess` wrote."""

    name: str
    train: Recording
    test: Recording
    preprocessing: Preprocessing | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """Participants and their pictures. Row i of a recording is the response to picture i."""

    layout: str
    participants: tuple[Participant, ...]
    stimuli: Stimuli | None

    def __post_init__(self) -> None:
        first = self.participants[0].train
        for participant in self.participants:
            for recording in (participant.train, participant.test):
                if recording.simulated != first.simulated:
                    raise EEGSightError(
                        f"Of {first.path} and {recording.path}, one is simulated and one is "
                        "recorded. Keep them in separate folders."
                    )
            self._check_splits_agree(participant.train, participant.test)
            self._check_counts(participant)

    @property
    def simulated(self) -> bool:
        return self.participants[0].train.simulated

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the results should know about the data, in sentences."""
        notes = [note for participant in self.participants for note in participant.notes]
        for participant in self.participants:
            if absent := np.count_nonzero(participant.train.counts == 0):
                notes.append(
                    f"{participant.name} has no trial of {absent} training pictures; the mean "
                    "training response stands in for them."
                )
        return tuple(dict.fromkeys(notes))

    @staticmethod
    def _check_splits_agree(train: Recording, test: Recording) -> None:
        differences = {
            "electrodes": set(map(channel_key, train.rows)) != set(map(channel_key, test.rows)),
            "sampling rate": not np.isclose(train.sfreq, test.sfreq),
            "epoch times": train.n_times != test.n_times or abs(train.tmin - test.tmin) > 1e-6,
        }
        if differing := [what for what, differs in differences.items() if differs]:
            raise EEGSightError(
                f"{train.path} and {test.path} differ in their {' and '.join(differing)}. "
                "Preprocess both in the same way."
            )

    def _check_counts(self, participant: Participant) -> None:
        if not participant.test.counts.all() or not participant.train.counts.any():
            raise EEGSightError(
                f"{participant.name} has no training trial, or none of test picture "
                f"{listing(np.flatnonzero(participant.test.counts == 0) + 1)}, in "
                f"{participant.test.path.parent}. Preprocess all of its recordings again."
            )
        if self.stimuli is None:
            return
        splits = ((participant.train, self.stimuli.train), (participant.test, self.stimuli.test))
        for recording, pictures in splits:
            if pictures is not None and recording.n_conditions != len(pictures):
                raise EEGSightError(
                    f"{recording.path} has {recording.n_conditions} conditions, but "
                    f"{pictures.folder} has {len(pictures)} pictures. Each condition needs exactly "
                    "one picture: restore the missing ones, remove extra ones, or check --images."
                )


def shared_pictures(split: str, seen: Sequence[Sequence[str]]) -> list[str]:
    """One list from each participant's: any training picture, but only everyone's test pictures."""
    everything = list(dict.fromkeys(picture for pictures in seen for picture in pictures))
    if split == "train":
        return everything
    common = set(everything).intersection(*seen)
    if not common:
        raise EEGSightError(
            "The participants have no test picture in common. Choose some who saw the same "
            "pictures with --subjects, and a new --out."
        )
    return [picture for picture in everything if picture in common]


def left_out(split: str, pictures: Collection[str]) -> tuple[str, ...]:
    """The note on pictures that `shared_pictures` did not keep, if there are any."""
    kind, who = ("training", "no") if split == "train" else ("test", "not every")
    note = (
        f"{len(pictures)} {kind} pictures are left out, since {who} participant has a trial of "
        f"them: {listing(sorted(pictures), 3)}."
    )
    return (note,) if pictures else ()


def participant_name(text: str | int) -> str:
    """`8`, `sub-8` and `sub-08__63_channels` all name `sub-08`; other names stay as they are."""
    text = str(text).strip()
    numbered = re.fullmatch(r"(?:sub[-_]?)?(\d+)(?:__\d+_channels)?", text, re.IGNORECASE)
    return f"sub-{int(numbered[1]):02d}" if numbered else text


def choose_participants(subjects: Subjects, present: Collection[str], where: object) -> list[str]:
    """The names that `subjects` asks for, sorted; all of them for None."""
    if subjects is None:
        return sorted(present)
    asked = str(subjects).split(",") if isinstance(subjects, str | int) else subjects
    names = {participant_name(subject) for subject in asked} or {""}
    names = {f"sub-{name}" if f"sub-{name}" in present else name for name in names}
    for name in names:
        check_choice(f"participant in {where} named", name, sorted(present))
    return sorted(names)
