"""The steps along time: filtering, cutting epochs, baseline and resampling."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from eegsight.data.preprocessing.settings import PreprocessingSettings
from eegsight.data.resampling import along_time, resampling_matrix
from eegsight.errors import EEGSightError

CHUNK_SAMPLES = 8 << 20
OUTSIDE, ANNOTATED = "cut off by the recording's edge", "in a segment marked bad"


@dataclass(frozen=True)
class Timing:
    """The steps, and the samples they lead to: `n_times` of them at `sfreq` from `first` s."""

    highpass: float | None
    lowpass: float | None
    tmin: float
    tmax: float
    baseline: bool
    published: bool
    sfreq: float
    first: float
    n_times: int

    @classmethod
    def plan(cls, settings: PreprocessingSettings, recorded_sfreq: float) -> "Timing":
        sfreq = min(settings.sfreq or recorded_sfreq, recorded_sfreq)
        tmin, tmax = settings.tmin, settings.tmax
        if settings.published:  # As `mne.Epochs.resample` counts.
            start, stop = round(tmin * recorded_sfreq), round(tmax * recorded_sfreq) + 1
            first, n_times = start / recorded_sfreq, round((stop - start) * sfreq / recorded_sfreq)
        else:
            start = round(tmin * sfreq)
            first, n_times = start / sfreq, round(tmax * sfreq) + 1 - start
        if n_times < 2 or (settings.highpass or 0) >= recorded_sfreq / 2:
            raise EEGSightError(
                f"At {sfreq:g} Hz, nothing is left from {tmin:g} to {tmax:g} s above "
                f"{settings.highpass or 0:g} Hz. Lengthen the epoch, or lower --highpass."
            )
        steps = (tmin, tmax, settings.baseline and tmin < 0, settings.published)
        return cls(
            settings.highpass, settings.lowpass, *steps, float(sfreq), round(first, 9), n_times
        )

    def band(self, sfreq: float) -> tuple[float | None, float | None]:
        """The filter's edges. Data at this rate may hold nothing for the low-pass to remove."""
        return self.highpass, self.lowpass if self.lowpass and self.lowpass < sfreq / 2 else None

    def from_raw(self, raw: Any, samples: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Epochs (kept, channels, times) at these rising samples, and why each was dropped, or "".

        Filters `raw` in place. Samples count from its start.
        """
        import mne

        sfreq = raw.info["sfreq"]
        if any(self.band(sfreq)):
            raw.filter(*self.band(sfreq), picks="all", verbose="error")
        events = np.column_stack([samples + raw.first_samp, 0 * samples, 0 * samples + 1])
        epochs = mne.Epochs(
            raw, events, None, self.tmin, self.tmax, None, proj=False, verbose="error"
        ).drop_bad(verbose="error")
        reasons = [
            "" if not log else OUTSIDE if log[0] in ("NO_DATA", "TOO_SHORT") else ANNOTATED
            for log in epochs.drop_log
        ]
        matrix = _matrix(self, len(epochs.times), sfreq, float(epochs.tmin), filtering=False)
        data = np.empty((len(epochs), len(raw.ch_names), self.n_times), np.float32)
        step = max(1, CHUNK_SAMPLES // (len(raw.ch_names) * len(epochs.times)))
        for start in range(0, len(epochs), step):
            part = slice(start, start + step)
            data[part] = along_time(epochs.get_data(item=part, verbose="error"), matrix)
        return data, reasons

    def from_epochs(self, data: np.ndarray, sfreq: float, tmin: float, name: object) -> np.ndarray:
        """The same steps for epochs (…, times), each of which is filtered by itself."""
        last, slack = tmin + (data.shape[-1] - 1) / sfreq, 1.5 / min(sfreq, self.sfreq)
        if tmin > self.tmin + slack or last < self.tmax - slack:
            raise EEGSightError(
                f"{name} covers {tmin:g} to {last:g} s. Its epochs must cover {self.tmin:g} to "
                f"{self.tmax:g} s: cut longer ones, or check tmin and the rate."
            )
        if sfreq < self.sfreq * (1 - 1e-6) and sfreq < 2 * (self.lowpass or np.inf):
            raise EEGSightError(
                f"{name} has {sfreq:g} samples a second, and {self.sfreq:g} are needed. "
                "Export it at its recorded rate."
            )
        matrix = _matrix(self, data.shape[-1], float(sfreq), float(tmin), filtering=True)
        return along_time(data.astype(np.float64, copy=False), matrix).astype(np.float32)


@lru_cache(maxsize=8)
def _matrix(timing: Timing, n_times: int, sfreq: float, tmin: float, filtering: bool) -> np.ndarray:
    """All steps as weights (times, new times)."""
    import mne

    edges = (np.round(np.array([timing.tmin, timing.tmax]) * sfreq) - tmin * sfreq).round()
    start, last = (int(edge) for edge in edges.clip(0, n_times - 1))
    kept = np.arange(start, last + 1)
    times = tmin + kept / sfreq
    as_published = round(len(kept) * timing.sfreq / sfreq) == timing.n_times
    if timing.published and as_published and sfreq > timing.sfreq:
        matrix = mne.filter.resample(
            np.eye(len(kept)), timing.sfreq, sfreq, npad="auto", pad="edge", verbose="error"
        )
    else:
        matrix = resampling_matrix(
            len(kept), sfreq, times[0], timing.n_times, timing.sfreq, timing.first
        )
    if timing.baseline:
        before = times < 1e-3 / sfreq
        matrix = matrix - np.outer(before / max(1, before.sum()), matrix.sum(axis=0))
    if not (filtering and any(timing.band(sfreq))):
        return np.pad(matrix, ((start, n_times - 1 - last), (0, 0)))

    taps = mne.filter.create_filter(None, sfreq, *timing.band(sfreq), verbose="error")
    weights = np.zeros((n_times, timing.n_times))
    # The epoch is mirrored outwards. Repeating an edge sample would turn its noise into a drift.
    sources = np.pad(np.arange(n_times), len(taps) // 2, "reflect")
    for part in np.array_split(np.arange(len(kept)), -(-len(kept) // 256)):
        spread = [np.bincount(sources[k : k + len(taps)], taps, n_times) for k in kept[part]]
        weights += np.transpose(spread) @ matrix[part]
    return weights
