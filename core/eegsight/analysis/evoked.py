"""The averaged test EEG that a study keeps, and its patterns by category."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eegsight.analysis.geometry import evenly, ward_order
from eegsight.models.ridge import Standardizer
from eegsight.study.reader import Result

GROUPS = {"animal": "Animals", "food": "Food and plants", "plant": "Food and plants"}
OTHER_GROUP = "Other objects"
MAX_ROWS_PER_GROUP = 30


@dataclass(frozen=True)
class Evoked:
    """`data` is (pictures, channels, times); `times` are seconds; `positions` are (channels, 2)."""

    data: np.ndarray
    channels: list[str]
    times: np.ndarray
    positions: np.ndarray

    def pick(self, channels: Sequence[str], window: tuple[float, float] | None = None) -> "Evoked":
        """Those of these electrodes that are present, within a half-open window."""
        names = [name for name in channels if name in self.channels]
        rows = [self.channels.index(name) for name in names]
        start, stop = window or (-np.inf, np.inf)
        kept = (self.times > start - 1e-6) & (self.times < stop - 1e-6)
        return Evoked(self.data[:, rows][..., kept], names, self.times[kept], self.positions[rows])


def has_evoked(result: Result) -> bool:
    """Imported results have none, and shared ones may not."""
    return (
        bool(result.entry.window)
        and (result.entry.evoked or result.subject) in result.study.manifest.evoked
    )


def read_evoked(result: Result) -> Evoked:
    entry = result.study.manifest.evoked[result.entry.evoked or result.subject]
    arrays = result.study.arrays(entry.arrays)
    data = arrays["evoked"] * arrays["scale"]
    times = entry.tmin + np.arange(data.shape[-1]) / entry.sfreq
    return Evoked(data, entry.channels, times, arrays["positions"])


def patterns_by_category(
    result: Result, evoked: Evoked
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Per group, picture rows and their EEG (rows, channels · times) in −1…1 (supplement 3).

    Each sample is z-scored over pictures and clipped at three SD. Rows follow Ward's order of
    the z-scored CLIP latents.
    """
    flat, latents = evoked.data.reshape(len(evoked.data), -1), result.targets("clip").test
    patterns, whitened = (Standardizer.fit(values)(values) for values in (flat, latents))
    groups = np.array([GROUPS.get(c, OTHER_GROUP) for c in result.study.test.categories])
    found = {}
    for group in sorted(set(groups.tolist())):
        rows = np.flatnonzero(groups == group)
        rows = evenly(rows[ward_order(whitened[rows])], MAX_ROWS_PER_GROUP)
        found[group] = rows, (patterns[rows] / 3).clip(-1, 1)
    return found
