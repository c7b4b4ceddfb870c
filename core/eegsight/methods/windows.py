"""Time windows, and how the anchor fares as they grow from the start (TDE-Net, figure 6)."""

from collections.abc import Mapping

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.dataset import Trials
from eegsight.errors import EEGSightError
from eegsight.methods.linear import anchor_streams
from eegsight.methods.recipe import Training
from eegsight.methods.settings import LinearSettings
from eegsight.models.metrics import inner_products, pcc
from eegsight.models.ridge import Ridge

N_WINDOWS = 10


def samples_within(trials: Trials, window: tuple[float, float] | None) -> slice:
    times = trials.tmin + np.arange(trials.data.shape[-1]) / trials.sfreq
    return find_samples(times, window) if window else slice(0, len(times))


def find_samples(times: np.ndarray, window: tuple[float, float]) -> slice:
    """The samples with start <= time < stop, in seconds."""
    start, stop = np.searchsorted(times + 1e-3 * (times[1] - times[0]), window).tolist()
    if stop <= start:
        raise EEGSightError(
            f"The window {window[0]:g} to {window[1]:g} s holds no sample: they lie from "
            f"{times[0]:g} to {times[-1]:g} s. Choose one within that, in seconds."
        )
    return slice(start, stop)


def growing_windows(
    training: Training, settings: LinearSettings, test: Trials, truth: Mapping[str, np.ndarray]
) -> Arrays:
    """Each window's end in seconds, and per space the test PCC (windows, pictures)."""
    inputs, queries = (time_first(trials) for trials in (training.trials, test))
    _, _, n_chans, n_times = test.data.shape
    ends = np.unique(np.ceil(np.arange(1, N_WINDOWS + 1) * n_times / N_WINDOWS).astype(int))
    whole = Ridge(inputs, settings.clip_penalty)
    curves = {"windows/end": test.tmin + ends / test.sfreq}
    for stream in anchor_streams(settings):
        if stream.space not in truth:
            continue
        predictions = whole.variant(stream.penalty).predict_growing(
            queries, training.targets[stream.space], (ends * n_chans).tolist()
        )
        scores = [pcc(inner_products(truth[stream.space], [p]), np.ones(1)) for p in predictions]
        curves[f"windows/{stream.space}"] = np.array(scores, np.float32)
    return curves


def time_first(trials: Trials) -> np.ndarray:
    """In this order a window is a leading block of columns, and so of the Gram matrix."""
    return trials.averaged().transpose(0, 2, 1).reshape(len(trials.data), -1)
