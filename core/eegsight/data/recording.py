"""Epochs on disk, and the part of them that a method asks for."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from eegsight.cache import Cache
from eegsight.data.mapped import remember_mapped
from eegsight.data.montage import channel_key, electrode_directions, is_trigger, plain_name
from eegsight.data.pickles import DiskArray
from eegsight.data.resampling import along_time, resampling_matrix
from eegsight.errors import EEGSightError, listing
from eegsight.files import digest
from eegsight.progress import track

CHUNK_BYTES = 32 << 20
MIN_CACHED_BYTES = 16 << 20  # Smaller recordings are as quick to read again.
NO_TRIAL = -1
_TIME_TOLERANCE = 1e-3  # Of a sample.
Window = tuple[float, float] | None


@dataclass(frozen=True)
class Trials:
    """EEG in memory, with its labels.

    `data` is float32 of shape (pictures, repetitions, channels, times); `tmin` is in seconds.
    Picture i has `counts[i]` real repetitions, which come first; the rest hold their mean. A
    training picture with none holds the mean over all other pictures. `preprocessed` is false for
    new data that a participant's stored preprocessing has yet to see.
    """

    data: np.ndarray
    channels: tuple[str, ...]
    sfreq: float
    tmin: float
    counts: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    preprocessed: bool = False

    def __post_init__(self) -> None:
        if not len(self.counts):
            object.__setattr__(self, "counts", np.full(len(self.data), self.data.shape[1]))

    def averaged(self) -> np.ndarray:
        """The mean over repetitions, (pictures, channels, times)."""
        return self.data.mean(axis=1)

    def select(
        self, channels: Sequence[str], window: Window = None, *, sfreq: float | None = None
    ) -> "Trials":
        """What `Recording.read` would give of these epochs."""
        recording = Recording(
            Path("The data"),
            ArrayStore(self.data),
            in_order(self.data.shape[:2]),
            electrode_rows(self.channels, "The data"),
            self.sfreq,
            self.tmin,
        )
        chosen = recording.read(channels, window, sfreq=sfreq)
        return replace(chosen, counts=self.counts, preprocessed=self.preprocessed)


class Store(Protocol):
    """Numbered epochs. `files` are those that hold them, and empty for epochs in memory."""

    @property
    def files(self) -> Sequence[Path]: ...

    @property
    def epoch_shape(self) -> tuple[int, ...]: ...

    def take(self, trials: np.ndarray, rows: Sequence[int], samples: slice) -> np.ndarray: ...


@dataclass(frozen=True)
class ArrayStore:
    """An array (…, rows, times), whose leading axes number the epochs in row-major order."""

    array: np.ndarray | DiskArray
    files: Sequence[Path] = ()

    @property
    def epoch_shape(self) -> tuple[int, ...]:
        return self.array.shape[-2:]

    def take(self, trials: np.ndarray, rows: Sequence[int], samples: slice) -> np.ndarray:
        index: Any = (*np.unravel_index(trials[:, None], self.array.shape[:-2]), rows, samples)
        return self.array[index]


@dataclass(frozen=True)
class Recording:
    """One participant's epochs for one split, still on disk.

    `trials` (pictures, repetitions) holds each picture's epoch numbers in `store`, then
    `NO_TRIAL`. `rows` maps each electrode to its row, and leaves out trigger rows. `pictures`
    names the pictures where the files do, and `positions` has measured unit vectors by sensor.
    """

    path: Path
    store: Store
    trials: np.ndarray
    rows: dict[str, int]
    sfreq: float
    tmin: float
    simulated: bool = False
    pictures: tuple[str, ...] | None = None
    positions: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.rows)

    @property
    def n_conditions(self) -> int:
        return self.trials.shape[0]

    @property
    def n_repetitions(self) -> int:
        """The most that any picture has."""
        return self.trials.shape[1]

    @property
    def n_times(self) -> int:
        return self.store.epoch_shape[1]

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of trials of each picture."""
        return (self.trials != NO_TRIAL).sum(axis=1)

    def for_pictures(self, pictures: Sequence[str]) -> "Recording":
        """The same epochs under another list of pictures, of which some may then have none."""
        own = {picture: row for row, picture in enumerate(self.pictures or ())}
        padded = np.vstack([self.trials, np.full(self.n_repetitions, NO_TRIAL)])
        trials = padded[[own.get(picture, -1) for picture in pictures]]
        used = (trials != NO_TRIAL).any(axis=0)
        return replace(self, trials=trials[:, used], pictures=tuple(pictures))

    def find_channels(self, names: Sequence[str]) -> list[int]:
        """The rows of these electrodes, whatever their letter case or `EEG ` prefix."""
        return find_rows(self.rows, names, self.path)

    def directions(self, channels: Sequence[str]) -> np.ndarray:
        """Unit vectors (channels, 3) from the head's centre to each sensor; NaN where unknown."""
        return sensor_directions(channels, self.positions)

    def find_samples(self, window: Window) -> slice:
        """The stored samples with start <= time < stop, in seconds."""
        return self._within(window, self.sfreq, self.tmin, self.n_times)

    def times(self, window: Window = None, sfreq: float | None = None) -> np.ndarray:
        """The seconds of the samples that `read` gives for this window and rate."""
        rate, tmin, n_times = self._grid(window, sfreq)
        return (tmin + np.arange(n_times) / rate).round(9)

    def read(
        self,
        channels: Sequence[str],
        window: Window = None,
        *,
        average: bool = False,
        sfreq: float | None = None,
    ) -> Trials:
        """Load electrodes by name and a window in seconds. Large reads are cached.

        `average` leaves one repetition, while `counts` still tells how many went into it.
        `sfreq` is the highest rate wanted, in Hz: faster data is low-passed and resampled.
        """
        rate, tmin, n_times = self._grid(window, sfreq)
        shape = (self.n_conditions, 1 if average else self.n_repetitions, len(channels), n_times)
        self.find_channels(channels)

        def pieces() -> Iterator[np.ndarray]:
            if rate == self.sfreq:
                yield from self._chunks(channels, self.find_samples(window), average)
                return
            matrix = resampling_matrix(self.n_times, self.sfreq, self.tmin, n_times, rate, tmin)
            for chunk in self._chunks(channels, self.find_samples(None), average):
                yield along_time(chunk, matrix)

        data = None
        stored_bytes = 4 * self.trials.size * math.prod(self.store.epoch_shape)
        if self.store.files and stored_bytes >= MIN_CACHED_BYTES:
            data = remember_mapped(self._key(channels, shape, rate, tmin), shape, pieces())
        if data is None:
            data, start = np.empty(shape, np.float32), 0
            for piece in pieces():
                data[start : start + len(piece)] = piece
                start += len(piece)
        return Trials(data, tuple(channels), rate, tmin, self.counts, preprocessed=True)

    def verify(self, channels: Sequence[str]) -> str:
        """Check every sample of these electrodes and return a fingerprint of them."""

        def scan() -> dict[str, np.ndarray]:
            content = hashlib.sha256(f"{channels} {self.sfreq} {self.tmin}".encode())
            for chunk in self._chunks(channels, self.find_samples(None), average=False):
                content.update(chunk.data)
            return {"digest": np.frombuffer(content.digest(), np.uint8)}

        cache = Cache("verified")
        scanned = cache.remember(self._key(channels), scan) if self.store.files else scan()
        return scanned["digest"].tobytes().hex()[:24]

    def _key(self, channels: Sequence[str], *request: object) -> str:
        stats = [(str(path.resolve()), path.stat()) for path in self.store.files]
        unchanged = [(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats]
        order = hashlib.sha256(self.trials.tobytes()).hexdigest()
        rows = self.find_channels(channels)
        return digest(unchanged, order, channels, rows, self.sfreq, self.tmin, request)

    def _grid(self, window: Window, sfreq: float | None) -> tuple[float, float, int]:
        """The rate, first time and length of a read. A new rate has a sample at 0 s."""
        rate, tmin, n_times = self.sfreq, self.tmin, self.n_times
        if sfreq is not None and sfreq < rate * (1 - 1e-6):
            span = np.array([tmin, tmin + n_times / rate]) * sfreq
            first, stop = (int(edge) for edge in np.ceil(span - _TIME_TOLERANCE))
            rate, tmin, n_times = float(sfreq), first / sfreq, stop - first
        samples = self._within(window, rate, tmin, n_times)
        return rate, round(tmin + samples.start / rate, 9), samples.stop - samples.start

    def _within(self, window: Window, sfreq: float, tmin: float, n_times: int) -> slice:
        if window is None:
            return slice(0, n_times)
        edges = np.ceil((np.array(window) - tmin) * sfreq - _TIME_TOLERANCE)
        start, stop = (int(edge) for edge in edges.clip(0, n_times))
        if stop - start < 2:
            raise EEGSightError(
                f"{self.path} covers {tmin:g} to {tmin + n_times / sfreq:g} s, "
                f"which leaves under two samples in the window {window[0]:g} to {window[1]:g} s. "
                "Choose another with --set window=START,STOP, in seconds."
            )
        return slice(start, stop)

    def _chunks(
        self, channels: Sequence[str], samples: slice, average: bool
    ) -> Iterator[np.ndarray]:
        """Successive pictures as (pictures, repetitions or 1, channels, times), padded."""
        overall = None
        if not self.counts.all():
            sums = (
                means.sum(axis=0, dtype=np.float64) for *_, means in self._load(channels, samples)
            )
            overall = sum(sums) / np.count_nonzero(self.counts)
        for present, chunk, means in self._load(channels, samples):
            if overall is not None:
                means[~present[:, 0]] = overall
            if not average and not present.all():
                np.copyto(chunk, means, where=~present[:, :, None, None])
            yield means if average else chunk

    def _load(
        self, channels: Sequence[str], samples: slice
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Which trials exist, their samples with zeros for the others, and each picture's mean."""
        rows = self.find_channels(channels)
        step = max(1, CHUNK_BYTES // (8 * self.n_repetitions * math.prod(self.store.epoch_shape)))
        starts = range(0, self.n_conditions, step)
        many = len(starts) > 8
        for start in track(starts, f"Reading {self.path.name}", len(starts)) if many else starts:
            trials = self.trials[start : start + step]
            present = trials != NO_TRIAL
            chunk = np.zeros((*trials.shape, len(rows), samples.stop - samples.start), np.float32)
            with np.errstate(over="ignore", invalid="ignore"):
                if present.any():
                    chunk[present] = self.store.take(trials[present], rows, samples)
                means = chunk.sum(axis=1, keepdims=True)
            if not np.isfinite(means).all():
                worst = np.nan_to_num(np.abs(chunk), nan=np.inf, posinf=np.inf).argmax()
                condition, repetition, channel, _ = map(int, np.unravel_index(worst, chunk.shape))
                raise EEGSightError(
                    f"{self.path} has non-finite samples (NaN or infinity), first at condition "
                    f"{start + condition}, repetition {repetition}, electrode {channels[channel]}. "
                    "Repair them, or list the intact electrodes with --set channels=…"
                )
            means /= present.sum(axis=1, dtype=np.float32).clip(1)[:, None, None, None]
            yield present, chunk, means


def in_order(shape: Sequence[int]) -> np.ndarray:
    """`trials` for epochs stored as (pictures, repetitions)."""
    return np.arange(math.prod(shape)).reshape(shape)


def padded(groups: Sequence[Sequence[int]]) -> np.ndarray:
    """`trials` from each picture's epoch numbers."""
    trials = np.full((len(groups), max(map(len, groups), default=0)), NO_TRIAL)
    for row, numbers in zip(trials, groups, strict=True):
        row[: len(numbers)] = numbers
    return trials


def electrode_rows(names: Sequence[str], source: object) -> dict[str, int]:
    """`rows` for channels of these names; `source` is the file to blame."""
    keys = [channel_key(name) for name in names]
    if len(set(keys)) < len(keys):
        twice = next(name for name, key in zip(names, keys, strict=True) if keys.count(key) > 1)
        raise EEGSightError(f"{source} names a channel twice ({twice}). Rename one of them.")
    rows = {plain_name(name): row for row, name in enumerate(names) if not is_trigger(name)}
    if not rows:
        raise EEGSightError(f"{source} has no electrodes, only {listing(names)}. Export it again.")
    return rows


def find_rows(
    rows: Mapping[str, int], names: Sequence[str], source: object, option: str = "--set channels=…"
) -> list[int]:
    known = {channel_key(name): row for name, row in rows.items()}
    if missing := [name for name in names if channel_key(name) not in known]:
        remedy = f"Choose with {option} from" if option else "It needs them, and has"
        raise EEGSightError(
            f"{source} has no electrode {listing(missing)}. {remedy}: {listing(rows, 64)}."
        )
    return [known[channel_key(name)] for name in names]


def sensor_directions(
    channels: Sequence[str], positions: Mapping[str, Sequence[float]]
) -> np.ndarray:
    """Measured unit vectors (channels, 3) where there are any, else the standard ones."""
    measured = {channel_key(name): place for name, place in positions.items()}
    pairs = zip(channels, electrode_directions(channels), strict=True)
    return np.array([measured.get(channel_key(name), standard) for name, standard in pairs])
