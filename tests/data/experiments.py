"""Faithful small files in every layout, and small experiments of a lab's own."""

import json
import pickle

import mne
import numpy as np
import pandas as pd
from PIL import Image

from eegsight.data.montage import POSTERIOR
from tests.helpers import FILES, write_recording

SFREQ = 200
TIMES = np.arange(201) / SFREQ
CHANNELS = list(POSTERIOR)


def write_official(folder, data, ids):
    for split, name in FILES.items():
        with_trigger = np.pad(data[split], [(0, 0), (0, 0), (0, 1), (0, 0)], constant_values=7)
        write_recording(
            folder / "sub-01__63_channels" / name, with_trigger, [*CHANNELS, "stim"], TIMES
        )


def _pickle(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(content, 4))


def write_nice(folder, data, ids):
    labels = {"ch_names": CHANNELS[::-1], "times": np.arange(-40, 201) / SFREQ}
    for split, name in FILES.items():
        content = {"preprocessed_eeg_data": data[split][:, :, ::-1], **labels}
        _pickle(folder / "Preprocessed_data_250Hz/sub-01" / name, content)


def write_ubp(folder, data, ids, labels=True, protocol=5):
    import torch

    (folder := folder / "Preprocessed_data/sub-01").mkdir(parents=True)
    for split, array in data.items():
        paths = np.array([f"{split}_images/{picture}" for picture in ids[split]])
        content = {"eeg": array.astype(np.float16), "img": paths.tolist()}
        if labels:
            content |= {"ch_names": CHANNELS, "times": np.arange(-40, 201) / SFREQ}
            content["img"] = np.tile(paths[:, None], array.shape[1])
        torch.save(content, folder / f"{split}.pt", pickle_protocol=protocol)


def write_ubp_meg(folder, data, ids):
    write_ubp(folder, data, ids, labels=False, protocol=2)


def write_zeiss(folder, data, ids):
    """Two sessions hold half the repetitions each; the second lists the pictures backwards."""
    (folder := folder / "processed/sub-01").mkdir(parents=True)
    for split, name in (("train", "training"), ("test", "test")):
        first, second = np.split(data[split], 2, axis=1)
        numbers = np.arange(1, len(first) + 1)
        np.save(folder / f"preprocessed_eeg_{name}_sub-01.npy", [first, second[::-1]])
        np.save(folder / f"img_conditions_{name}_sub-01.npy", [numbers, numbers[::-1]])
    labels = {"ch_names": CHANNELS, "times": TIMES.tolist()}
    (folder / "meta_sub-01.json").write_text(json.dumps(labels))


def write_atm_meg(folder, data, ids):
    names = {"train": "training", "test": "zs_test"}
    for split, per_concept in (("train", 4), ("test", 1)):
        array = data[split].reshape(-1, per_concept, *data[split].shape[1:])
        content = {"meg_data": array, "ch_names": CHANNELS, "times": TIMES}
        _pickle(folder / f"sub-01/preprocessed_meg_{names[split]}.pkl", content)


def _trials(data, ids):
    """Single trials by repetition, each with its event number, picture and split."""
    rows, epochs = [], []
    for split, offset in (("train", 1), ("test", 1001)):
        for repetition in data[split].swapaxes(0, 1):
            epochs += list(repetition)
            rows += [(offset + n, picture, split) for n, picture in enumerate(ids[split])]
    return np.array(epochs), pd.DataFrame(rows, columns=["event", "picture", "split"])


def _events(codes, spacing=300):
    return np.column_stack([spacing * np.arange(1, len(codes) + 1), 0 * np.array(codes), codes])


def write_things_meg(folder, data, ids, number=1, without=()):
    """With a catch trial, and a training trial of a test concept; in several parts."""
    epochs, table = _trials(data, ids)
    kept = ~table.event.isin(without)
    names = [picture.split("/")[1] for picture in table.picture[kept]]
    names += ["catch001.jpg", ids["test"][0].split("/")[1].replace("_0.png", "_9.png")]
    epochs = np.concatenate([epochs[kept], epochs[:2]])
    info = mne.create_info(CHANNELS, SFREQ, "mag")
    for channel, place in zip(info["chs"], sensor_places(), strict=True):
        channel["loc"][:3] = 0.11 * place + [0, 0.01, 0.03]
    metadata = pd.DataFrame({"image_path": [f"images_meg/{name}" for name in names]})
    events = _events([*table.event[kept], 999999, 500])
    saved = mne.EpochsArray(epochs, info, events, metadata=metadata, verbose="error")
    saved.save(folder / f"preprocessed_P{number}-epo.fif", split_size="1.5MB", verbose="error")


def sensor_places():
    places = np.random.default_rng(1).normal(size=(len(CHANNELS), 3))
    return places / np.linalg.norm(places, axis=1, keepdims=True)


def as_epochs(data, ids):
    epochs, table = _trials(data, ids)
    info = mne.create_info([f"EEG {name.upper()}" for name in CHANNELS], SFREQ, "eeg")
    return mne.EpochsArray(epochs * 1e-6, info, _events(table.event), verbose="error"), table


def as_raw(data, ids):
    epochs, table = _trials(data, ids)
    events = _events(table.event)
    samples = np.zeros((len(CHANNELS), SFREQ * (events[-1, 0] // SFREQ + 3)))
    for epoch, start in zip(epochs, events[:, 0], strict=True):
        samples[:, start : start + len(TIMES)] = epoch * 1e-6
    raw = mne.io.RawArray(samples, mne.create_info(CHANNELS, SFREQ, "eeg"), verbose="error")
    labels = [f"Stimulus/S{code:3d}" for code in table.event]
    return raw.set_annotations(mne.Annotations(events[:, 0] / SFREQ, 0, labels)), table


def write_flat_pictures(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        Image.new("RGB", (4, 4), (number, 0, 0)).save(folder / f"p{number:02d}.png")
    return {number + 1: f"p{number:02d}.png" for number in range(count)}


def noise_raw(codes, channels=CHANNELS, seed=0, sfreq=SFREQ):
    """Correlated noise of about 10 µV, with these codes 1.5 s apart in a trigger channel."""
    rng = np.random.default_rng(seed)
    events = _events(codes, round(1.5 * sfreq))
    samples = np.zeros((len(channels) + 1, events[-1, 0] + 2 * sfreq))
    mixing = np.eye(len(channels)) + 0.1 * rng.normal(size=(len(channels),) * 2)
    samples[:-1] = 1e-5 * mixing @ rng.normal(size=samples[:-1].shape)
    samples[-1, events[:, 0]] = codes
    info = mne.create_info([*channels, "stim"], sfreq, ["eeg"] * len(channels) + ["stim"])
    return mne.io.RawArray(samples, info, verbose="error"), events


def trials_of(recording):
    """Every real trial, (trials, channels, times), by picture."""
    read = recording.read(recording.channels)
    return read.data[np.arange(read.data.shape[1]) < read.counts[:, None]]
