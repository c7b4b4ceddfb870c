"""Two-way identification and correlation distance between network features."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from eegsight.cache import Arrays, Cache
from eegsight.data.pictures import PictureSet
from eegsight.image_metrics.catalogue import METRICS
from eegsight.models.metrics import ranks, unit_rows
from eegsight.progress import track

if TYPE_CHECKING:
    from eegsight.image_metrics.networks import Network


def score_features(
    originals: PictureSet, sets: Sequence[PictureSet], network: "Network"
) -> list[Arrays]:
    """Each of the network's metrics, (pictures,), for every set.

    Only the originals' features are held, and cached; a reconstruction's are used and dropped.
    """
    with network.on_device():
        truth = Cache("image-features", network.key).remember(
            originals.fingerprint, lambda: _features_of(originals, network)
        )
        scores = [{name: np.empty(len(originals)) for name in truth} for _ in sets]
        for number, (pictures, values) in enumerate(zip(sets, scores, strict=True), 1):
            for rows, features in _standardised(pictures, network, f"set {number} of {len(sets)}"):
                for name, batch in features.items():
                    values[name][rows] = _score(name, batch @ truth[name].T, rows)
    return scores


def _score(metric: str, correlations: np.ndarray, rows: slice) -> np.ndarray:
    """One value per row of correlations (`rows` of the reconstructions, all originals)."""
    count = correlations.shape[1]
    if METRICS[metric].kind == "distance":
        return 1 - correlations[:, rows].diagonal()
    return (count - ranks(correlations, np.arange(count)[rows])) / (count - 1)


def _features_of(originals: PictureSet, network: "Network") -> Arrays:
    whole: Arrays = {}
    for rows, features in _standardised(originals, network, "originals"):
        for name, batch in features.items():
            if name not in whole:
                whole[name] = np.empty((len(originals), batch.shape[1]), np.float32)
            whole[name][rows] = batch
    return whole


def _standardised(
    pictures: PictureSet, network: "Network", what: str
) -> Iterator[tuple[slice, Arrays]]:
    """Features with rows centred and of length one, so that inner products are Pearson's r."""
    batches = -(-len(pictures) // network.batch_size)
    for rows, features in track(network.features(pictures), f"{network.name}, {what}", batches):
        yield rows, {n: unit_rows(f, f.mean(axis=1, keepdims=True)) for n, f in features.items()}
