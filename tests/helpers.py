"""Faithful small files: pictures, recordings in the official layout, and planted signals."""

import os
import subprocess
import sys

import numpy as np
from PIL import Image

from eegsight.data.montage import POSTERIOR

TIMES = np.arange(-20, 80) / 100
FILES = {"train": "preprocessed_eeg_training.npy", "test": "preprocessed_eeg_test.npy"}
FOLDERS = {"train": "training_images", "test": "test_images"}


def write_pictures(root, n_train, n_test, seed=0):
    """Pictures of 2 × 2 random colours. Returns those colours, (pictures, 12), per split."""
    rng, colours = np.random.default_rng(seed), {}
    for split, count, per_concept in (("train", n_train, 4), ("test", n_test, 1)):
        colours[split] = rng.integers(256, size=(count, 2, 2, 3), dtype=np.uint8)
        for row, pixels in enumerate(colours[split]):
            concept = f"{split}_thing_{row // per_concept:03d}"
            folder = root / FOLDERS[split] / f"{row // per_concept + 1:05d}_{concept}"
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).resize((40, 40)).save(
                folder / f"{concept}_{row % per_concept}.png"
            )
    return {split: values.reshape(-1, 12) / 128 - 1 for split, values in colours.items()}


def write_recording(path, data, channels=POSTERIOR, times=TIMES, **extra):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {"preprocessed_eeg_data": data, "ch_names": list(channels), "times": times}
    np.save(path, content | extra)


def write_participant(
    folder, features, repetitions=(4, 20), channels=POSTERIOR, times=TIMES, seed=0
):
    """EEG that is a linear image of `features` between 0.1 and 0.3 s, plus white noise."""
    rng = np.random.default_rng(seed)
    n_features = features["train"].shape[1]
    waves = np.sin(
        np.outer(rng.uniform(20, 90, n_features), times) + rng.uniform(0, 6, (n_features, 1))
    )
    patterns = rng.normal(size=(n_features, len(channels), 1)) * waves[:, None]
    patterns *= (times >= 0.1) & (times < 0.3)
    for (split, name), count in zip(FILES.items(), repetitions, strict=True):
        signal = np.tensordot(features[split], patterns, 1)[:, None]
        noise = rng.normal(size=(len(signal), count, *signal.shape[2:]))
        write_recording(folder / name, signal + noise, channels, times)


def edit_recording(path, change):
    content = np.load(path, allow_pickle=True).item()
    changed = change(content["preprocessed_eeg_data"])
    if changed is not None:
        content["preprocessed_eeg_data"] = changed
    np.save(path, content)


def command(*arguments):
    return [sys.executable, "-m", "eegsight", *map(str, arguments)]


def cli(*arguments, **environment):
    return subprocess.run(
        command(*arguments), capture_output=True, text=True, env=os.environ | environment
    )


def as_options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def mean_score(rows, **wanted):
    values = [row["value"] for row in rows if wanted.items() <= row.items()]
    assert values, f"no row with {wanted}"
    return np.mean(values)
