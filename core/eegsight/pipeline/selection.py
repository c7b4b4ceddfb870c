"""The part of a recording that a method reads: its channels, window, rate and band."""

from dataclasses import dataclass, replace

from eegsight.data.dataset import Recording, Trials
from eegsight.data.montage import POSTERIOR
from eegsight.errors import EEGSightError, listing
from eegsight.methods.regions import REGIONS, in_region
from eegsight.methods.settings import Settings
from eegsight.methods.windows import samples_within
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
        self.recording.find_samples(self.settings.window)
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
    def n_values(self) -> int:
        """About how many values an epoch has."""
        samples = self.recording.find_samples(self.settings.window)
        n_times = (samples.stop - samples.start) * self.sfreq / self.recording.sfreq
        return round(len(self.channels) * n_times)

    def read(self, average: bool = False) -> Trials:
        band, window = self.settings.band, self.settings.window
        rate = {"sfreq": self.sfreq} if self.sfreq < self.recording.sfreq else {}  # TEMP
        trials = self.recording.read(
            self.channels, None if band else window, average=average, **rate
        )
        if not hasattr(trials, "counts"):  # TEMP
            import numpy as np

            object.__setattr__(trials, "counts", np.full(len(trials.data), trials.data.shape[1]))
        if band is None:
            return trials
        # The whole epoch is filtered, and only the window's samples are computed.
        samples, n_times = samples_within(trials, window), trials.data.shape[-1]
        matrix = band_pass(band, trials.sfreq, n_times)[:, samples]
        filtered = (trials.data.reshape(-1, n_times) @ matrix).reshape(*trials.data.shape[:-1], -1)
        tmin = round(trials.tmin + samples.start / trials.sfreq, 9)
        return replace(trials, data=filtered, tmin=tmin)


def choose_channels(recording: Recording, settings: Settings) -> tuple[str, ...]:
    """The recording's own names of the electrodes and regions that the settings ask for."""
    present = {name.casefold() for name in recording.channels}
    if isinstance(settings.channels, list) and settings.channels:
        wanted = [name for entry in settings.channels for name in _expand(entry, recording)]
    elif settings.channels == "auto" and all(name.casefold() in present for name in POSTERIOR):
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
