"""Electrode names and positions."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

# The 17 parieto-occipital electrodes of THINGS-EEG2, which TDE-Net uses.
POSTERIOR = (
    "Pz", "P3", "P7", "O1", "Oz", "O2", "P4", "P8", "P1", "P5", "PO7", "PO3", "POz", "PO4",
    "PO8", "P6", "P2",
)  # fmt: skip
THINGS_EEG2 = (
    "Fp1", "F3", "F7", "FT9", "FC5", "FC1", "C3", "T7", "TP9", "CP5", "CP1", "Pz", "P3", "P7", "O1",
    "Oz", "O2", "P4", "P8", "TP10", "CP6", "CP2", "Cz", "C4", "T8", "FT10", "FC6", "FC2", "F4",
    "F8", "Fp2", "AF7", "AF3", "AFz", "F1", "F5", "FT7", "FC3", "FCz", "C1", "C5", "TP7", "CP3",
    "P1", "P5", "PO7", "PO3", "POz", "PO4", "PO8", "P6", "P2", "CPz", "CP4", "TP8", "C6", "C2",
    "FC4", "FT8", "F6", "F2", "AF4", "AF8",
)  # fmt: skip
MONTAGE = "spherical_1005"
MIN_POSITIONS = 8  # Fewer do not show where the head's centre is.
_OLD_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}
_TRIGGER = re.compile(r"(sti|stim|stimulus|status|trig|triggers?|markers?|events?)[ _-]*\d*")
_AUXILIARY = re.compile(
    r"(^|[\W_])([hvlr]?eog|ecg|ekg|emg|exg|aux|gsr|eda|ppg|resp|temp|plet|erg\d|acc|gyro|photo"
    r"|diode|time|counter|battery|sample|epoch"
    r"|stim|trig|trg|marker|event|status|label|class|target)"  # These may hold the answer.
)


def plain_name(name: str) -> str:
    """`EEG Fp1` and `EEG Fp1-Ref` are `Fp1`; `EEG 001` stays as it is."""
    return re.sub(r"(?i)^EEG[ _-]+(?=[a-z])|-ref$|\.+$", "", name.strip())


@lru_cache(maxsize=4096)
def channel_key(name: str) -> str:
    """What two names share when they mean the same channel."""
    return re.sub(r"^eeg[ _-]+", "", plain_name(name).casefold())


def is_trigger(name: str) -> bool:
    """Whether a channel is named like one that holds event codes, and so the answer."""
    return bool(_TRIGGER.fullmatch(channel_key(name)))


def is_auxiliary(name: str) -> bool:
    """Whether a channel is named like a trigger, or a sensor of something other than the brain."""
    return is_trigger(name) or bool(_AUXILIARY.search(channel_key(name)))


@cache
def _standard_directions() -> dict[str, np.ndarray]:
    from mne.channels import make_standard_montage

    positions = make_standard_montage(MONTAGE).get_positions()["ch_pos"]
    known = {channel_key(name): xyz / np.linalg.norm(xyz) for name, xyz in positions.items()}
    return known | {old: known[new] for old, new in _OLD_NAMES.items()}


def electrode_directions(channels: Sequence[str]) -> np.ndarray:
    """Unit vectors (channels, 3): right, front, up. NaN for names outside the 10-05 system."""
    known = _standard_directions()
    return np.array([known.get(channel_key(name), np.full(3, np.nan)) for name in channels])


def measured_directions(info: Any) -> dict[str, tuple[float, float, float]]:
    """Unit vectors to the sensors that an `mne.Info` locates, from the best-fitting centre."""
    from mne.transforms import apply_trans

    places = {}
    for channel, kind in zip(info["chs"], info.get_channel_types(), strict=True):
        place = channel["loc"][:3]
        if kind in ("eeg", "mag", "grad") and np.isfinite(place).all() and place.any():
            in_helmet = kind != "eeg" and info["dev_head_t"] is not None
            name = plain_name(channel["ch_name"])
            places[name] = apply_trans(info["dev_head_t"], place) if in_helmet else place
    if len(places) < MIN_POSITIONS:
        return {}
    points = np.array(list(places.values()))
    design = np.column_stack([2 * points, np.ones(len(points))])
    offsets = points - np.linalg.lstsq(design, (points**2).sum(axis=1))[0][:3]
    directions = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
    return dict(zip(places, map(tuple, directions.tolist()), strict=True))


def seen_from_above(directions: np.ndarray) -> np.ndarray:
    """Positions (channels, 2) of unit vectors, nose up; radius 1 passes through nasion and ears."""
    right, front, up = directions.T
    radius, angle = np.arccos(up.clip(-1, 1)) / (np.pi / 2), np.arctan2(front, right)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def scalp_positions(channels: Sequence[str]) -> np.ndarray:
    """Where electrodes of these names lie, (channels, 2), as in `seen_from_above`."""
    return seen_from_above(electrode_directions(channels))
