"""Electrode names and positions."""

from collections.abc import Sequence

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


def electrode_directions(channels: Sequence[str]) -> np.ndarray:
    """Unit vectors (channels, 3): right, front, up. NaN for names outside the 10-05 system."""
    from mne.channels import make_standard_montage

    positions = make_standard_montage(MONTAGE).get_positions()["ch_pos"]
    known = {name.casefold(): xyz / np.linalg.norm(xyz) for name, xyz in positions.items()}
    return np.array([known.get(name.casefold(), np.full(3, np.nan)) for name in channels])


def scalp_positions(channels: Sequence[str]) -> np.ndarray:
    """Positions (channels, 2) seen from above, nose up; radius 1 passes through nasion and ears."""
    right, front, up = electrode_directions(channels).T
    radius, angle = np.arccos(up.clip(-1, 1)) / (np.pi / 2), np.arctan2(front, right)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
