"""Scalp regions, by the names of 10-10 electrodes or of CTF MEG sensors."""

import re
from collections.abc import Sequence

REGIONS = {
    "frontal": ("Fp|AF|F", "F"),
    "central": ("FC|C", "C"),
    "temporal": ("FT|T|TP", "T"),
    "parietal": ("CP|P", "P"),
    "occipital": ("PO|O", "O"),
}


def in_region(region: str, channels: Sequence[str]) -> list[str]:
    electrodes, sensors = REGIONS[region]
    pattern = re.compile(rf"({electrodes})(\d+h?|z)|M[LRZ]{sensors}\d+(-\d+)?", re.IGNORECASE)
    return [name for name in channels if pattern.fullmatch(name)]
