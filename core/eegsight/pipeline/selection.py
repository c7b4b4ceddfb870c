"""The part of a recording that a method reads: its channels, window, rate and band."""

from dataclasses import dataclass, replace

import numpy as np

from eegsight.data.montage import POSTERIOR, channel_key
from eegsight.data.recording import Recording, Trials
from eegsight.data.regions import REGIONS, in_region
from eegsight.data.resampling import along_time
from eegsight.errors import EEGSightError, listing
from eegsight.methods.settings import Settings
from eegsight.methods.windows import find_samples, samples_within
from eegsight.models.bands import band_pass


class UnavailableError(EEGSightError):
    """The data has no such region or band. A sweep leaves that cell out, for `reason`."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Selection:
    recording: Recording
    channels: tuple[str, ...]
    settings: Settings

    def __post_init__(self) -> None:
        self.recording.times(self.settings.window, self.sfreq)
        if keep := getattr(self.settings, "keep", None):
            find_samples(self.times, keep)
        low, high = self.settings.band or (0, self.sfreq / 4)
        if not 0 <= low < high:
            raise EEGSightError(f"The band {low:g} to {high:g} Hz is empty. Write band=LOW,HIGH.")
        if high >= self.sfreq / 2:
            raise UnavailableError(
                f"The band {low:g} to {high:g} Hz reaches the Nyquist frequency, which is "
                f"{self.sfreq / 2:g} Hz for {self.recording.path} read at {self.sfreq:g} Hz. "
                "Choose a lower band, or, if the recording is faster, a higher sfreq.",
                f"it reaches the Nyquist frequency of {self.sfreq / 2:g} Hz",
            )

    @property
    def sfreq(self) -> float:
        return min(self.recording.sfreq, self.settings.sfreq)

    @property
    def n_repetitions(self) -> int:
        return self.recording.n_repetitions

    @property
    def times(self) -> np.ndarray:
        return self.recording.times(self.settings.window, self.sfreq)

    def read(self, average: bool = False) -> Trials:
        band, window = self.settings.band, self.settings.window
        wanted = None if band else window
        trials = self.recording.read(self.channels, wanted, average=average, sfreq=self.sfreq)
        return filtered(trials, band, window) if band else trials


def filtered(trials: Trials, band: tuple[float, float], window: tuple[float, float]) -> Trials:
    """The whole epoch is filtered, and only the window's samples are computed."""
    samples, n_times = samples_within(trials, window), trials.data.shape[-1]
    data = along_time(trials.data, band_pass(band, trials.sfreq, n_times)[:, samples])
    return replace(trials, data=data, tmin=round(trials.tmin + samples.start / trials.sfreq, 9))


def choose_channels(recording: Recording, settings: Settings) -> tuple[str, ...]:
    """The recording's own names of the electrodes and regions that the settings ask for."""
    present = set(map(channel_key, recording.channels))
    if isinstance(settings.channels, list) and settings.channels:
        wanted = [name for entry in settings.channels for name in _expand(entry, recording)]
    elif settings.channels == "auto" and present.issuperset(map(channel_key, POSTERIOR)):
        wanted = list(POSTERIOR)
    else:
        wanted = list(recording.channels)
    names = {row: name for name, row in recording.rows.items()}
    return tuple(names[row] for row in dict.fromkeys(recording.find_channels(wanted)))


def _expand(entry: str, recording: Recording) -> list[str]:
    if entry.casefold() not in REGIONS:
        return [entry]
    if not (names := in_region(entry.casefold(), recording.channels)):
        raise UnavailableError(
            f"{recording.path} has no {entry} electrodes. Choose another region, or names from: "
            f"{listing(recording.channels, 64)}.",
            "no electrode lies in it",
        )
    return names
