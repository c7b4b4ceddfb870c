"""What every layout is read into: participants, their recordings and the pictures they saw."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eegsight.cache import Cache
from eegsight.data.montage import electrode_directions
from eegsight.data.pickles import DiskArray
from eegsight.data.stimuli import Stimuli
from eegsight.errors import EEGSightError, listing
from eegsight.files import digest

CHUNK_BYTES = 32 << 20
_TIME_TOLERANCE = 1e-3  # Of a sample.


@dataclass(frozen=True)
class Trials:
    """EEG in memory, with its labels.

    `data` is float32 of shape (pictures, repetitions, channels, times); `tmin` is in seconds.
    """

    data: np.ndarray
    channels: tuple[str, ...]
    sfreq: float
    tmin: float

    def averaged(self) -> np.ndarray:
        """The mean over repetitions, (pictures, channels, times)."""
        return self.data.mean(axis=1)


@dataclass(frozen=True)
class Recording:
    """One participant's epochs for one split, still on disk.

    `stored` has shape (pictures, repetitions, rows, times). `rows` maps each electrode to its
    row, and leaves out trigger rows.
    """

    path: Path
    stored: np.ndarray | DiskArray
    rows: dict[str, int]
    sfreq: float
    tmin: float
    simulated: bool

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.rows)

    @property
    def n_conditions(self) -> int:
        return self.stored.shape[0]

    @property
    def n_repetitions(self) -> int:
        return self.stored.shape[1]

    @property
    def n_times(self) -> int:
        return self.stored.shape[3]

    def find_channels(self, names: Sequence[str]) -> list[int]:
        """The rows of these electrodes, whatever their letter case."""
        rows = {name.casefold(): row for name, row in self.rows.items()}
        if missing := [name for name in names if name.casefold() not in rows]:
            raise EEGSightError(
                f"{self.path} has no electrode {listing(missing)}. Choose with --set channels=… "
                f"from: {listing(self.rows, 64)}."
            )
        return [rows[name.casefold()] for name in names]

    def directions(self, channels: Sequence[str]) -> np.ndarray:
        """Unit vectors (channels, 3) from the head's centre to each sensor; NaN where unknown."""
        return electrode_directions(channels)

    def find_samples(self, window: tuple[float, float] | None) -> slice:
        """The stored samples with start <= time < stop, in seconds."""
        if window is None:
            return slice(0, self.n_times)
        edges = np.ceil((np.array(window) - self.tmin) * self.sfreq - _TIME_TOLERANCE)
        start, stop = (int(edge) for edge in edges.clip(0, self.n_times))
        if stop - start < 2:
            raise EEGSightError(
                f"{self.path} covers {self.tmin:g} to {self.tmin + self.n_times / self.sfreq:g} s, "
                f"which leaves under two samples in the window {window[0]:g} to {window[1]:g} s. "
                "Choose another with --set window=START,STOP, in seconds."
            )
        return slice(start, stop)

    def read(
        self,
        channels: Sequence[str],
        window: tuple[float, float] | None = None,
        *,
        average: bool = False,
    ) -> Trials:
        """Load electrodes by name and a window in seconds; `average` leaves one repetition."""
        samples = self.find_samples(window)
        repetitions = 1 if average else self.n_repetitions
        shape = (self.n_conditions, repetitions, len(channels), samples.stop - samples.start)
        data = np.empty(shape, np.float32)
        for conditions, chunk in self._chunks(channels, samples):
            data[conditions] = chunk.mean(axis=1, keepdims=True) if average else chunk
        tmin = round(self.tmin + samples.start / self.sfreq, 9)
        return Trials(data, tuple(channels), self.sfreq, tmin)

    def verify(self, channels: Sequence[str]) -> str:
        """Check every sample of these electrodes and return a fingerprint of them."""

        def scan() -> dict[str, np.ndarray]:
            content = hashlib.sha256(f"{channels} {self.sfreq} {self.tmin}".encode())
            for _, chunk in self._chunks(channels, self.find_samples(None)):
                content.update(chunk.data)
            return {"digest": np.frombuffer(content.digest(), np.uint8)}

        stat = self.path.stat()
        unchanged = (str(self.path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        scanned = Cache("verified").remember(digest(unchanged, channels), scan)
        return scanned["digest"].tobytes().hex()[:24]

    def _chunks(
        self, channels: Sequence[str], samples: slice
    ) -> Iterator[tuple[slice, np.ndarray]]:
        rows = self.find_channels(channels)
        step = max(1, CHUNK_BYTES // (8 * int(np.prod(self.stored.shape[1:]))))
        for start in range(0, self.n_conditions, step):
            conditions = slice(start, start + step)
            with np.errstate(over="ignore"):
                chunk = self.stored[conditions, :, rows, samples].astype(np.float32, order="C")
            if not np.isfinite(chunk).all():
                condition, repetition, channel, _ = np.argwhere(~np.isfinite(chunk))[0]
                raise EEGSightError(
                    f"{self.path} has non-finite samples (NaN or infinity), first at condition "
                    f"{start + condition}, repetition {repetition}, electrode {channels[channel]}. "
                    "Repair them, or list the intact electrodes with --set channels=…"
                )
            yield conditions, chunk


@dataclass(frozen=True)
class Participant:
    name: str
    train: Recording
    test: Recording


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

    @staticmethod
    def _check_splits_agree(train: Recording, test: Recording) -> None:
        differences = {
            "electrodes": {c.casefold() for c in train.rows} != {c.casefold() for c in test.rows},
            "sampling rate": not np.isclose(train.sfreq, test.sfreq),
            "epoch times": train.n_times != test.n_times or abs(train.tmin - test.tmin) > 1e-6,
        }
        if differing := [what for what, differs in differences.items() if differs]:
            raise EEGSightError(
                f"{train.path} and {test.path} differ in their {' and '.join(differing)}. "
                "Preprocess both in the same way."
            )

    def _check_counts(self, participant: Participant) -> None:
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


def participant_name(text: str | int) -> str:
    """`8`, `sub-8` and `sub-08__63_channels` all name `sub-08`; other names stay as they are."""
    text = str(text).strip()
    numbered = re.fullmatch(r"(?:sub[-_]?)?(\d+)(?:__\d+_channels)?", text, re.IGNORECASE)
    return f"sub-{int(numbered[1]):02d}" if numbered else text
