"""Preprocessing one participant, a recording at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import mne
import numpy as np

from eegsight.cache import to_bytes
from eegsight.data.bringing import check_finite
from eegsight.data.mapped import growing_array
from eegsight.data.montage import channel_key, is_auxiliary, measured_directions
from eegsight.data.preprocessing import things_raw
from eegsight.data.preprocessing.fitted import NEW_RECORDING, Preprocessing, typical_amplitude
from eegsight.data.preprocessing.settings import PreprocessingSettings
from eegsight.data.preprocessing.sources import Source
from eegsight.data.preprocessing.spatial import Cleaning, fit_cleaning
from eegsight.data.preprocessing.temporal import Timing
from eegsight.data.readers.prepared import FILES, PREPROCESSING_FILE, RECORD_FILE, Record, Report
from eegsight.data.recording import electrode_rows, find_rows
from eegsight.errors import EEGSightError, listing
from eegsight.files import digest
from eegsight.progress import track

MIN_TRAINING_TRIALS = 20  # A recording with fewer is cleaned as a new one would be.
POOLED_TRIALS = 2000
TOO_LARGE, SURPLUS = "too large", "beyond the published number of repetitions"
OVERLAP = (
    "Some training and test epochs overlap in time, so they share samples, though never a "
    "picture. A shorter epoch or separate blocks would prevent that."
)


@dataclass(frozen=True)
class Plan:
    """A recording's trials: each one's sample or epoch number, picture and split."""

    source: Source
    positions: np.ndarray
    pictures: np.ndarray
    is_test: np.ndarray


@dataclass
class _Cut:
    """A recording's epochs (trials, channels, times) after the steps along time."""

    epochs: np.ndarray
    pictures: np.ndarray
    is_test: np.ndarray
    dropped: Counter[str]


class Preparation:
    """Checks on construction what can be checked without reading samples."""

    def __init__(self, plans: Sequence[Plan], settings: PreprocessingSettings) -> None:
        self.settings, first = settings, plans[0].source
        self.name, self._is_things = first.participant, isinstance(first, things_raw.ThingsSource)
        self.recordings: dict[str, list[Plan]] = defaultdict(list)
        for plan in plans:
            self.recordings[plan.source.name].append(plan)
        self.channels = _choose_channels(first, settings)
        for plan in plans:
            self._rows(plan.source)
        self.timing = Timing.plan(settings, min(plan.source.info["sfreq"] for plan in plans))
        self.info = mne.pick_info(first.info, self._rows(first))
        mne.rename_channels(self.info, dict(zip(self.info["ch_names"], self.channels, strict=True)))
        if settings.montage:
            _set_montage(self.info, settings.montage)
        self.named_bads: set[str] = set()
        if isinstance(settings.bads, list):
            rows = {channel: row for row, channel in enumerate(self.channels)}
            bads = find_rows(rows, settings.bads, first, "--bads")
            self.named_bads = {self.channels[row] for row in bads}
        for split, is_test in (("training", False), ("test", True)):
            if not any((plan.is_test == is_test).any() for plan in plans):
                raise EEGSightError(f"{self.name} saw no {split} picture. Check the event table.")
        inputs = [
            (p.source.signature(), p.positions.tolist(), p.pictures.tolist(), p.is_test.tolist())
            for p in plans
        ]
        self.key = digest(settings.model_dump(mode="json"), asdict(self.timing), inputs)

    def write(self, folder: Path, simulated: bool) -> None:
        """Fill a new folder. Only training trials reach `fit_cleaning`."""
        self._trials: dict[str, dict[str, list[int]]] = {s: defaultdict(list) for s in FILES}
        self._n_rows = dict.fromkeys(FILES, 0)
        self._spares: dict[str, tuple[float, np.ndarray, Report]] = {}
        self._reports: list[Report] = []
        with ExitStack() as files:
            shape = (len(self.channels), self.timing.n_times)
            self._append: dict[str, Callable[[np.ndarray], None]] = {
                split: files.enter_context(growing_array(folder / name, shape))
                for split, name in FILES.items()
            }
            fitted = self._process()
            notes = self._keep_spares()
        for split, name in (("train", "training"), ("test", "test")):
            if not self._trials[split]:
                raise EEGSightError(
                    f"No {name} trial of {self.name} is left. Check the onsets, and the segments "
                    "marked bad."
                )
        plans = [plan for plans in self.recordings.values() for plan in plans]
        record = Record(
            key=self.key,
            channels=self.channels,
            sfreq=self.timing.sfreq,
            tmin=self.timing.first,
            simulated=simulated,
            numbered=self._is_things,
            positions=measured_directions(self.info),
            trials={split: self._ordered(split) for split in FILES},
            reports=self._reports,
            notes=notes + [OVERLAP] * any(map(self._overlaps, plans)),
        )
        (folder / PREPROCESSING_FILE).write_bytes(to_bytes(fitted.to_arrays()))
        (folder / RECORD_FILE).write_text(record.model_dump_json(), "utf-8")

    def _process(self) -> Preprocessing:
        cleanings: dict[str, Cleaning] = {}
        pooled, labels, amplitudes, waiting = [], [], [], {}
        bad_counts: Counter[str] = Counter()
        for name in track(self.recordings, f"Preprocessing {self.name}", len(self.recordings)):
            cut = self._cut(name)
            epochs, pictures = cut.epochs[~cut.is_test], cut.pictures[~cut.is_test]
            if len(epochs):
                amplitudes.append(typical_amplitude(epochs))
            # Whole pictures, so that the pool keeps its repetitions.
            share = np.argsort(pictures, kind="stable")[: POOLED_TRIALS // len(self.recordings) + 2]
            sample = epochs[share]
            by_itself = len(self.recordings) == 1 or self._is_things
            if by_itself or len(epochs) >= MIN_TRAINING_TRIALS:
                cleanings[name] = self._fit(epochs, pictures, self._marked(name), name)
                del epochs
                self._store(name, cut, cleanings[name])
                sample = cleanings[name].repair.astype(np.float32) @ sample
                bad_counts.update(cleanings[name].bads)
            else:
                waiting[name] = cut
            pooled.append(sample)
            labels.append(pictures[share])
            del cut

        if len(self.recordings) == 1:
            (new,) = cleanings.values()
        else:
            pool = np.concatenate(pooled), np.concatenate(labels)
            mostly_bad = {c for c, count in bad_counts.items() if count > len(cleanings) / 2}
            new = self._fit(*pool, mostly_bad | self.named_bads, "all recordings")
            for name, cut in waiting.items():
                cleanings[name] = self._fit(*pool, mostly_bad | self._marked(name), name)
                self._store(name, cut, cleanings[name])
        matrices = {n: c.whitener @ c.repair for n, c in (cleanings | {NEW_RECORDING: new}).items()}
        amplitude = float(np.median(amplitudes))
        return Preprocessing(self.settings, self.timing, tuple(self.channels), amplitude, matrices)

    def _rows(self, source: Source) -> list[int]:
        rows = electrode_rows(source.info["ch_names"], source)
        return find_rows(rows, self.channels, source, "--channels")

    def _marked(self, name: str) -> set[str]:
        if self.settings.bads is None:
            return set()
        marked = {
            channel_key(c) for plan in self.recordings[name] for c in plan.source.info["bads"]
        }
        return self.named_bads | {c for c in self.channels if channel_key(c) in marked}

    def _fit(
        self, epochs: np.ndarray, pictures: np.ndarray, marked: set[str], name: str
    ) -> Cleaning:
        if len(epochs) < 2:
            raise EEGSightError(
                f"{self.name} has {len(epochs)} training trials inside its recordings. "
                "Check the onsets, and the segments marked bad."
            )
        where = f"{self.name} ({name})"
        return fit_cleaning(epochs, pictures, self.info, marked, self.settings, where)

    def _cut(self, name: str) -> _Cut:
        parts = []
        dropped: Counter[str] = Counter()
        intact = ~np.isin(self.channels, list(self._marked(name)))
        for plan in self.recordings[name]:
            source = plan.source
            data = source.load(self._rows(source))
            if not intact.all():  # A channel marked bad may hold anything.
                data.apply_function(
                    lambda x: np.zeros_like(x), np.flatnonzero(~intact), verbose="error"
                )
            if source.is_epoched:
                samples = data.get_data(item=plan.positions, verbose="error")
                epochs = self.timing.from_epochs(samples, data.info["sfreq"], data.tmin, source)
                kept = np.arange(len(epochs))
            else:
                epochs, reasons = self.timing.from_raw(data, plan.positions)
                kept = np.flatnonzero(np.array(reasons) == "")
                dropped.update(filter(None, reasons))
            del data
            check_finite(epochs, self.channels, source)
            if isinstance(source, things_raw.ThingsSource) and self.settings.published:
                drawn = things_raw.as_published(plan.pictures[kept].tolist(), source.split)
                dropped[SURPLUS] += len(kept) - len(drawn)
                epochs, kept = epochs[drawn], kept[drawn]
            parts.append((epochs, plan.pictures[kept], plan.is_test[kept]))
        epochs, pictures, is_test = (np.concatenate(part) for part in zip(*parts, strict=True))
        return _Cut(epochs, pictures, is_test, dropped)

    def _store(self, name: str, cut: _Cut, cleaning: Cleaning) -> None:
        excess = cleaning.excess(cut.epochs)
        matrix = cleaning.whitener @ cleaning.repair
        report = Report(
            recording=name,
            found=len(excess) + cut.dropped.total(),
            kept=int((excess <= 1).sum()),
            dropped=+(cut.dropped + Counter({TOO_LARGE: int((excess > 1).sum())})),
            bad_channels=cleaning.bads,
        )
        self._reports.append(report)
        for split, in_split in (("train", ~cut.is_test), ("test", cut.is_test)):
            kept = np.flatnonzero(in_split & (excess <= 1))
            for part in np.array_split(kept, len(kept) // 512 + 1):
                self._add(split, matrix @ cut.epochs[part], cut.pictures[part].tolist())
        for trial in np.flatnonzero(cut.is_test & (excess > 1)):
            picture = str(cut.pictures[trial])
            if picture not in self._spares or excess[trial] < self._spares[picture][0]:
                self._spares[picture] = (excess[trial], matrix @ cut.epochs[trial], report)

    def _add(self, split: str, epochs: np.ndarray, pictures: list[str]) -> None:
        self._append[split](epochs)
        for row, picture in enumerate(pictures, self._n_rows[split]):
            self._trials[split][picture].append(row)
        self._n_rows[split] += len(pictures)

    def _keep_spares(self) -> list[str]:
        """A test picture keeps its quietest trial, or rejection would shrink everyone's gallery."""
        lost = [picture for picture in self._spares if picture not in self._trials["test"]]
        for picture in lost:
            _, epoch, report = self._spares[picture]
            self._add("test", epoch[None], [picture])
            report.kept += 1
            report.dropped = dict(Counter(report.dropped) - Counter([TOO_LARGE]))
        note = (
            f"For {len(lost)} test pictures of {self.name}, every trial was too large, and the "
            "quietest was kept."
        )
        return [note] if lost else []

    def _ordered(self, split: str) -> dict[str, list[int]]:
        trials = self._trials[split]
        if not self._is_things:
            return dict(sorted(trials.items()))
        orders = {n: things_raw.shuffled(range(n)) for n in set(map(len, trials.values()))}
        numbers = map(str, range(1, max(map(int, trials)) + 1))
        return {n: [trials[n][i] for i in orders.get(len(trials[n]), ())] for n in numbers}

    def _overlaps(self, plan: Plan) -> bool:
        if plan.source.is_epoched:
            return False
        length = (self.timing.tmax - self.timing.tmin) * plan.source.info["sfreq"]
        return bool((np.diff(plan.is_test) & (np.diff(plan.positions) < length)).any())


def _choose_channels(source: Source, settings: PreprocessingSettings) -> list[str]:
    """Sensors of one kind, since kinds differ in unit: EEG if there is any."""
    rows = electrode_rows(source.info["ch_names"], source)
    kinds = source.info.get_channel_types()
    if isinstance(settings.channels, list):
        names = {row: name for name, row in rows.items()}
        chosen = list(dict.fromkeys(find_rows(rows, settings.channels, source, "--channels")))
        if len(found := {kinds[row] for row in chosen}) > 1:
            raise EEGSightError(f"--channels mixes {listing(sorted(found))}. Choose one kind.")
        return [names[row] for row in chosen]
    for kind in ("eeg", "grad", "mag"):
        sensors = [c for c, row in rows.items() if kinds[row] == kind and not is_auxiliary(c)]
        if settings.channels == "posterior":
            sensors = [channel for channel in sensors if channel_key(channel)[:1] in "op"]
        if sensors:
            return sensors
    raise EEGSightError(
        f"{source} has no EEG or MEG channel that fits {settings.channels!r}. "
        f"Choose with --channels from: {listing(rows, 64)}."
    )


def _set_montage(info: mne.Info, montage: str) -> None:
    try:
        places = mne.channels.make_standard_montage(montage)
    except ValueError:
        names = listing(mne.channels.get_builtin_montages(), 64)
        raise EEGSightError(f"There is no montage {montage!r}. Choose from: {names}.") from None
    info.set_montage(
        places, match_case=False, match_alias=True, on_missing="ignore", verbose="error"
    )
    if lacking := [c["ch_name"] for c in info["chs"] if not np.isfinite(c["loc"][:3]).all()]:
        raise EEGSightError(
            f"The montage {montage} has no position for {listing(lacking)}. Choose another, or "
            "leave those out with --channels."
        )
