"""Linear decoders on parts of the epoch: before the picture, and moment by moment."""

from collections.abc import Mapping

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.recording import Trials
from eegsight.models.metrics import inner_products, pcc, ranks, similarity, unit_rows
from eegsight.models.ridge import Ridge, Standardizer

PENALTY = 1000
BIN_SECONDS = 0.02
MAX_BINS = 60


def binned(trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Averaged epochs in bins of about 20 ms, and the bins' centres in seconds.

    Unlike resampling, this carries nothing backward across the picture's onset, which is an edge.
    """
    n_times = trials.data.shape[-1]
    size = max(1, round(BIN_SECONDS * trials.sfreq), -(-n_times // MAX_BINS))
    starts = np.unique([0, *range(round(-trials.tmin * trials.sfreq) % size, n_times, size)])
    sizes = np.diff(starts, append=n_times)
    means = np.add.reduceat(trials.averaged(), starts, axis=-1) / sizes.astype(np.float32)
    return means, trials.tmin + (starts + (sizes - 1) / 2) / trials.sfreq


def before_onset(
    train: np.ndarray,
    test: np.ndarray,
    targets: Mapping[str, np.ndarray],
    truth: Mapping[str, np.ndarray],
) -> Arrays:
    """Test ranks and PCC from binned epochs (pictures, channels, bins) that end at the onset."""
    predict = Ridge(train.reshape(len(train), -1), PENALTY).predictor(test.reshape(len(test), -1))
    predicted = {space: predict(latents) for space, latents in targets.items()}
    centre = targets["clip"].mean(axis=0)
    return {"prestimulus/ranks": ranks(similarity(predicted["clip"], truth["clip"], centre))} | {
        f"prestimulus/pcc_{space}": pcc(inner_products(truth[space], [latents]), np.ones(1))
        for space, latents in predicted.items()
    }


def generalisation(
    train: np.ndarray, test: np.ndarray, targets: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """Test ranks (bins fitted, bins tested, pictures) of one ridge map per bin."""
    scaler, centre = Standardizer.fit(train), targets.mean(axis=0)
    inputs, queries = (np.moveaxis(scaler(split), -1, 0).copy() for split in (train, test))
    # The maps are linear, so they can be fitted straight to the scores against the gallery.
    scores = (targets - centre) @ unit_rows(truth, centre).T
    found = np.empty((len(inputs), *queries.shape[:2]), np.min_scalar_type(len(truth)))
    for fitted, moment in zip(found, inputs, strict=True):
        weight, _ = Ridge(moment, PENALTY, standardize=False).weights(scores)
        fitted[:] = [ranks(own @ weight) for own in queries]
    return found
