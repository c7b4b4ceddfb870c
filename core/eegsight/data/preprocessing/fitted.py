"""A participant's preprocessing as it was fitted, for data that comes later."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from eegsight.data.bringing import as_trials, check_finite
from eegsight.data.preprocessing.settings import PreprocessingSettings
from eegsight.data.preprocessing.temporal import Timing
from eegsight.data.recording import Trials, electrode_rows, find_rows
from eegsight.errors import EEGSightError, check_choice

NEW_RECORDING = "(new)"
UNIT_TOLERANCE = 100  # Units differ by factors of 1000; sessions by far less.


@dataclass(frozen=True)
class Preprocessing:
    """`matrices` (channels, channels) repair, re-reference and whiten, by recording.

    That of `NEW_RECORDING` was fitted on training trials from all of them. `amplitude` is the
    median standard deviation of a training trial before those steps.
    """

    settings: PreprocessingSettings
    timing: Timing
    channels: tuple[str, ...]
    amplitude: float
    matrices: dict[str, np.ndarray]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Everything as arrays for a safetensors file; `description` is JSON in UTF-8."""
        description = {
            "settings": self.settings.model_dump(mode="json"),
            "timing": asdict(self.timing),
            "channels": self.channels,
            "amplitude": self.amplitude,
            "recordings": list(self.matrices),
        }
        return {
            "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
            "matrices": np.stack(list(self.matrices.values())),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Preprocessing":
        description = json.loads(arrays["description"].tobytes())
        return cls(
            PreprocessingSettings.model_validate(description["settings"]),
            Timing(**description["timing"]),
            tuple(description["channels"]),
            description["amplitude"],
            dict(zip(description["recordings"], arrays["matrices"], strict=True)),
        )

    def apply(
        self,
        data: Any,
        events: Any = None,
        *,
        ch_names: Sequence[str] | None = None,
        sfreq: float | None = None,
        tmin: float | None = None,
        unit: str = "V",
        recording: str = NEW_RECORDING,
    ) -> Trials:
        """Take new data through the same steps, without changing it. No trial is rejected.

        Parameters
        ----------
        data
            `mne.Raw` with `events`; or anything that `as_trials` takes, with `ch_names`, `sfreq`,
            `tmin` and `unit` for an array. `Trials` that are already preprocessed pass through.
        events
            An MNE events array, or sample numbers as in its first column.
        recording
            The key in `matrices`, if the data comes from one of the original recordings.
        """
        check_choice("recording", recording, self.matrices)
        if events is not None:
            trials = self._from_raw(data, np.asarray(events))
        else:
            trials = as_trials(data, ch_names, sfreq, tmin, unit)
            if trials.preprocessed:
                return trials
            picked = trials.data[:, :, self._rows(trials.channels)]
            check_finite(picked, self.channels, "The data")
            timed = self.timing.from_epochs(picked, trials.sfreq, trials.tmin, "The data")
            trials = replace(trials, data=timed)
        ratio = typical_amplitude(trials.data) / self.amplitude
        if not 1 / UNIT_TOLERANCE < ratio < UNIT_TOLERANCE:
            raise EEGSightError(
                f"The data is {ratio:.2g} times as large as the recordings that were preprocessed. "
                "Check its unit (volts, unless another is given), and that it is unprocessed."
            )
        cleaned = (self.matrices[recording] @ trials.data).astype(np.float32)
        timing = self.timing
        return Trials(cleaned, self.channels, timing.sfreq, timing.first, trials.counts, True)

    def _rows(self, names: Sequence[str]) -> list[int]:
        return find_rows(electrode_rows(names, "The data"), self.channels, "The data", option="")

    def _from_raw(self, raw: Any, events: np.ndarray) -> Trials:
        import mne

        if not isinstance(raw, mne.io.BaseRaw) or not events.size or events.dtype.kind not in "iu":
            raise EEGSightError("Give an mne.Raw with events as whole sample numbers, or epochs.")
        samples = (events[:, 0] if events.ndim == 2 else events.ravel()) - raw.first_samp
        rising, order = np.unique(samples, return_inverse=True)
        raw = raw.copy().pick(self._rows(raw.ch_names)).load_data(verbose="error")
        raw.set_annotations(None)
        check_finite(raw.get_data(), self.channels, "The data")
        epochs, reasons = self.timing.from_raw(raw, rising)
        for sample, reason in zip(rising, reasons, strict=True):
            if reason:
                raise EEGSightError(
                    f"The epoch at sample {sample + raw.first_samp} is {reason}. Leave it out."
                )
        return Trials(epochs[order, None], self.channels, self.timing.sfreq, self.timing.first)


def typical_amplitude(epochs: np.ndarray) -> float:
    """The median standard deviation along time, of at most about 100 epochs."""
    return float(np.median(epochs[:: len(epochs) // 100 + 1].std(axis=-1, dtype=np.float64)))
