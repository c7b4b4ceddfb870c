"""Which training pictures are held out. Every participant gets the same split."""

from collections.abc import Sequence

import numpy as np

MIN_HELD_OUT = 4


def development_split(n_conditions: int, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to fit on and development rows, by condition, as TDE-Net has them."""
    order = np.random.default_rng(seed).permutation(n_conditions)
    n_development = max(2, round(share * n_conditions))
    return np.sort(order[n_development:]), np.sort(order[:n_development])


def calibration_rows(concepts: Sequence[str], n_gallery: int, seed: int) -> np.ndarray | None:
    """All pictures of as many concepts as the gallery has pictures; None if that is over half."""
    names, groups = np.unique(concepts, return_inverse=True)
    chosen = np.random.default_rng([seed, 1]).permutation(len(names))[:n_gallery]
    rows = np.flatnonzero(np.isin(groups, chosen))
    return rows if 2 * n_gallery <= len(names) and len(groups) - len(rows) >= 10 else None


def hold_out_concepts(concepts: Sequence[str], share: float, seed: int) -> np.ndarray:
    """A mask over pictures, of whole concepts; of single pictures where one concept is half."""
    _, groups = np.unique(concepts, return_inverse=True)
    if 2 * np.bincount(groups).max() >= len(groups):
        groups = np.arange(len(groups))
    order = np.random.default_rng(seed).permutation(groups.max() + 1)
    sizes = np.bincount(groups)[order].cumsum()
    enough = np.searchsorted(sizes, max(MIN_HELD_OUT, share * len(groups)))
    return np.isin(groups, order[: min(enough + 1, len(order) - 1)])
