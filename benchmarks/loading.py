"""Loading one participant of the 250 Hz THINGS-EEG2 release: an 8.3 GB pickle of random numbers."""

import multiprocessing
import os
import pickle
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import Row, peak_memory, row, timed
from eegsight.data.layouts import open_dataset
from eegsight.data.montage import THINGS_EEG2
from eegsight.data.readers.things_eeg2 import DATA_KEY, FILES

SHAPES = {"train": (16_540, 4, 63, 250), "test": (2, 4, 63, 250)}


def participant() -> list[Row]:
    """Needs 10 GB of temporary disk, and 11 GB of memory for the baseline."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "sub-01")
        _apart(_write, folder)
        first, first_peak, _ = _apart(_measure, _ours, folder, 1)
        seconds, peak, ours = _apart(_measure, _ours, folder, 3)
        baseline, their_peak, theirs = _apart(_measure, _usual, folder, 1)
        size = (folder / FILES["train"]).stat().st_size / 1e9
    if not np.allclose(ours, theirs, atol=1e-5):
        raise AssertionError("The averages differ.")
    extra = {
        "file_gb": round(size, 2),
        "first_seconds": round(first, 2),
        "first_peak_gb": first_peak,
        "peak_gb": peak,
        "baseline_peak_gb": their_peak,
    }
    return [row("load", seconds, "np.load and averaging", baseline, **extra)]


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _write(folder: Path) -> None:
    folder.mkdir()
    rng = np.random.default_rng(0)
    for split, (n_pictures, *shape) in SHAPES.items():
        # Protocol 5 writes and loads the array without a copy, which favours the baseline.
        data = rng.standard_normal(shape) + rng.standard_normal((n_pictures, 1, 1, shape[-1]))
        content = {
            DATA_KEY: data,
            "ch_names": list(THINGS_EEG2),
            "times": np.arange(-50, 250) / 250,
        }
        with (folder / FILES[split]).open("wb") as file:
            pickle.dump(content, file, protocol=5)
            os.fsync(file.fileno())


def _measure(
    load: Callable[[Path], np.ndarray], folder: Path, repeats: int
) -> tuple[float, float, np.ndarray]:
    """Seconds, peak GB, and each picture's highest value, for which every sample is read."""
    os.environ["EEGSIGHT_CACHE"] = str(folder.parent / "cache")
    with peak_memory() as peak:
        seconds, highest = timed(lambda: load(folder).max(axis=(1, 2)), repeats)
    return seconds, peak(), highest


def _ours(folder: Path) -> np.ndarray:
    train = open_dataset(folder).participants[0].train
    return train.read(train.channels, average=True).data[:, 0]


def _usual(folder: Path) -> np.ndarray:
    return np.load(folder / FILES["train"], allow_pickle=True)[DATA_KEY].mean(axis=1)
