"""What the layouts that store an array with its channel names and times have in common."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eegsight.data.dataset import participant_name
from eegsight.data.pickles import DiskArray
from eegsight.data.recording import ArrayStore, Recording, electrode_rows, in_order
from eegsight.errors import EEGSightError, listing


def folder_with(files: Collection[str], folder: Path, names: Collection[str]) -> dict[str, Path]:
    """`folder` as a participant, if its `names` include one of these files."""
    if any(name in names for name in files):
        return {participant_name(folder.resolve().name): folder}
    return {}


@dataclass(frozen=True)
class Format:
    """An array under `key` whose `axes` end in channels and times, in the file at `path`."""

    path: Path
    key: str
    axes: Sequence[str]

    def invalid(self, problem: str) -> EEGSightError:
        return EEGSightError(
            f"{self.path} {problem}. Expected {self.key} ({' × '.join(self.axes)}), ch_names, "
            "and times in seconds."
        )

    def array(self, content: Any) -> np.ndarray | DiskArray:
        if not isinstance(content, Mapping):
            raise self.invalid("holds no dictionary")
        if self.key not in content:
            raise self.invalid(f"lacks {self.key}, and has {listing(content)}")
        stored = content[self.key]
        if not isinstance(stored, np.ndarray | DiskArray) or stored.dtype.kind not in "fiu":
            raise self.invalid("holds no numeric array")
        if len(stored.shape) != len(self.axes) or 0 in stored.shape:
            raise self.invalid(f"holds an array of shape {stored.shape}")
        return stored

    def recording(self, content: Any) -> Recording:
        """The axis before the channels counts repetitions, and those before it count pictures."""
        stored = self.array(content)
        if missing := [key for key in ("ch_names", "times") if key not in content]:
            raise self.invalid(f"lacks {listing(missing)}")
        try:
            names = [name.strip() for name in np.asarray(content["ch_names"][:], str).tolist()]
            times = np.asarray(content["times"][:], float).ravel()
        except (TypeError, ValueError, AttributeError, IndexError, KeyError):
            raise self.invalid("has ch_names or times that are not plain lists") from None
        *leading, n_channels, n_times = stored.shape
        if len(names) != n_channels:
            raise self.invalid(f"names {len(names)} channels but stores {n_channels}")
        return Recording(
            self.path,
            ArrayStore(stored, [self.path]),
            in_order(leading).reshape(-1, leading[-1]),
            electrode_rows(names, self.path),
            *self.timing(times, n_times),
        )

    def timing(self, times: np.ndarray, n_times: int) -> tuple[float, float]:
        """The rate in Hz and the first sample's time."""
        if len(times) > n_times and abs(times[-n_times]) < 1e-6:
            times = times[-n_times:]  # The 250 Hz releases cut the baseline from the data alone.
        if len(times) != n_times or n_times < 2:
            raise self.invalid(f"lists {len(times)} times but stores {n_times} samples")
        step = (times[-1] - times[0]) / (n_times - 1)
        if not (step > 0 and np.allclose(np.diff(times), step, rtol=0.2)):
            raise self.invalid("has times that do not rise evenly")
        if step > 0.1:
            raise self.invalid(f"has times {step:g} apart, which cannot be seconds")
        return float(f"{1 / step:.6g}"), round(float(times[0]), 6)
