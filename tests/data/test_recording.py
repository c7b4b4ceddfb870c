from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

import eegsight
from eegsight import EEGSightError
from eegsight.data import mapped, recording
from eegsight.data.montage import POSTERIOR, electrode_directions, is_auxiliary
from eegsight.data.recording import ArrayStore, Recording, Trials, padded
from tests.helpers import edit_recording


@given(st.lists(st.integers(1, 5), min_size=1, max_size=6))
def test_padding_keeps_each_pictures_mean(counts):
    epochs = np.random.default_rng(0).normal(size=(sum(counts), 2, 5))
    groups = np.split(np.random.default_rng(1).permutation(len(epochs)), np.cumsum(counts)[:-1])
    stored = Recording(Path(), ArrayStore(epochs), padded(groups), {"O1": 0, "O2": 1}, 100, 0)
    read, means = stored.read(["O1", "O2"]), [epochs[group].mean(axis=0) for group in groups]
    assert read.counts.tolist() == counts
    np.testing.assert_allclose(read.averaged(), means, atol=1e-6)
    np.testing.assert_allclose(stored.read(["O1", "O2"], average=True).data[:, 0], means, atol=1e-6)
    for trials, group in zip(read.data, groups, strict=True):
        np.testing.assert_allclose(trials[: len(group)], epochs[group], atol=1e-6)


@pytest.mark.parametrize("sfreq, up, down", [(250, 2, 5), (1000, 1, 10), (200, 1, 2)])
def test_resampling_equals_scipy(sfreq, up, down):
    data = np.random.default_rng(0).normal(size=(2, 1, 1, sfreq)).astype(np.float32)
    read = Trials(data, ("Oz",), sfreq, -0.2).select(["EEG OZ"], (0, 0.5), sfreq=100)
    assert (read.sfreq, read.tmin) == (100, 0)
    expected = resample_poly(data, up, down, axis=-1, padtype="edge")[..., 20:70]
    np.testing.assert_allclose(read.data, expected, atol=1e-3)


def test_a_new_rate_has_a_sample_at_onset_and_is_never_higher():
    times = np.arange(-26, 103) / 128
    trials = Trials(np.sin(40 * times).reshape(1, 1, 1, -1), ("Oz",), 128, times[0])
    read = trials.select(["Oz"], (0, 0.6), sfreq=100)
    np.testing.assert_allclose(read.data.ravel(), np.sin(40 * np.arange(60) / 100), atol=3e-3)
    assert trials.select(["Oz"], sfreq=250).sfreq == 128


@pytest.fixture
def cached(small, tmp_path, monkeypatch):
    monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(recording, "MIN_CACHED_BYTES", 0)
    return lambda: eegsight.open_dataset(small).participants[0].train


def test_a_second_read_needs_only_the_cache(cached, tmp_path, monkeypatch):
    first = cached().read(POSTERIOR).data
    expected = first.copy()
    first[:] = 0
    with monkeypatch.context() as patch:
        patch.delattr(ArrayStore, "take")
        np.testing.assert_array_equal(cached().read(POSTERIOR).data, expected)
    np.testing.assert_array_equal(cached().read(POSTERIOR[::-1]).data, expected[:, :, ::-1])
    np.testing.assert_array_equal(cached().read(POSTERIOR, (0, 0.1)).data, expected[..., 20:30])
    np.testing.assert_array_equal(cached().read(POSTERIOR, (0.1, 0.2)).data, expected[..., 30:40])
    for path in (tmp_path / "cache/epochs").iterdir():
        path.write_bytes(path.read_bytes()[:200])
    np.testing.assert_array_equal(cached().read(POSTERIOR).data, expected)
    edit_recording(cached().path, lambda data: -data)
    np.testing.assert_array_equal(cached().read(POSTERIOR).data, -expected)


def test_the_cache_stays_within_its_limit(cached, tmp_path, monkeypatch):
    monkeypatch.setattr(mapped, "MAX_CACHE_BYTES", 50_000)
    whole = cached().read(POSTERIOR).data
    for row, channel in enumerate(POSTERIOR):
        np.testing.assert_array_equal(cached().read([channel]).data[:, :, 0], whole[:, :, row])
    assert len(list((tmp_path / "cache/epochs").iterdir())) == 2


def test_bad_samples_are_found_and_never_cached(cached, tmp_path):
    edit_recording(cached().path, lambda data: data.__setitem__((5, 1, 4, 9), np.nan))
    with pytest.raises(EEGSightError, match="condition 5, repetition 1, electrode Oz"):
        cached().read(POSTERIOR)
    assert not any((tmp_path / "cache/epochs").iterdir())


def test_channel_names():
    old, new = electrode_directions(["EEG T5-Ref", "p7"])
    np.testing.assert_array_equal(old, new)
    assert all(map(is_auxiliary, ["EOG1", "vEOG", "Ekg2", "Right AUX", "Marker0", "STI 014"]))
    assert not any(map(is_auxiliary, [*POSTERIOR, "EEG 001", "A1", "E12", "MLC11-1609", "TP9"]))
