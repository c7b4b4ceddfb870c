import collections
import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from eegsight import EEGSightError
from eegsight.data.pickles import DiskArray, read_numpy, read_torch


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@given(
    arrays.arrays(arrays.floating_dtypes() | arrays.integer_dtypes(), arrays.array_shapes()),
    st.sampled_from([2, 3, 4, 5]),
    st.sampled_from("CF"),
)
def test_arrays_come_back_equal(tmp_path_factory, array, protocol, order):
    path = tmp_path_factory.getbasetemp() / "round_trip.npy"
    path.write_bytes(
        pickle.dumps({"a": np.asarray(array, order=order), "n": [np.str_("Oz")]}, protocol)
    )
    content = read_numpy(path)
    np.testing.assert_array_equal(content["a"], array)
    assert content["n"] == ["Oz"]


@pytest.mark.parametrize("protocol", [None, 2, 3, 4, 5])
@pytest.mark.parametrize("order", "CF")
def test_large_arrays_stay_on_disk(tmp_path, protocol, order):
    array = np.asarray(np.random.default_rng(0).normal(size=(50, 4, 17, 100)), order=order)
    path, content = tmp_path / "large.npy", {"data": array, "after": np.array(["a", "b"], object)}
    path.write_bytes(pickle.dumps(content, protocol)) if protocol else np.save(path, content)
    read = read_numpy(path)
    assert isinstance(read["data"], DiskArray)
    np.testing.assert_array_equal(read["data"][3:9, :, [5, 2]], array[3:9, :, [5, 2]])
    assert read["after"] == ["a", "b"]


def test_a_protocol_2_file_is_read_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("eegsight.data.pickles._TEXT_BLOCK_BYTES", 10_001)
    rng = np.random.default_rng(0)
    array, note = rng.normal(size=(400, 2, 17, 100)).astype(np.float16), "é" * 600_000
    torch.save({"eeg": array, "note": note}, tmp_path / "train.pt", pickle_protocol=2)
    content = read_torch(tmp_path / "train.pt")
    assert content["note"] == note
    np.testing.assert_array_equal(content["eeg"][...], array)
    tracemalloc.start()
    stored = read_torch(tmp_path / "train.pt")["eeg"]
    tracemalloc.reset_peak()
    for first in range(0, 400, 5):
        index = (first + rng.integers(5, size=(3, 1)), 1, [5, 2], slice(3, 50))
        np.testing.assert_array_equal(stored[index], array[index])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < array.nbytes / 4


def test_a_pickle_cannot_point_at_another_file(tmp_path):
    array = np.zeros(1 << 20, np.uint8)
    (tmp_path / "other").write_bytes(b"x" * len(array))
    state = pickle.dumps({"path": str(tmp_path / "other"), "offset": 0}, 3)[2:-1]
    head, payload, tail = pickle.dumps(array, 3).rpartition(array.tobytes())
    (tmp_path / "bad.npy").write_bytes(head + payload + state + pickle.BUILD + tail)
    with pytest.raises(EEGSightError, match="was refused"):
        read_numpy(tmp_path / "bad.npy")


@pytest.mark.parametrize(
    "save, read", [(np.save, read_numpy), (lambda p, o: torch.save(o, p), read_torch)]
)
def test_code_is_refused_and_never_runs(tmp_path, save, read):
    save(tmp_path / "bad.npy", {"data": Touch(tmp_path / "ran")})
    with pytest.raises(EEGSightError, match=r"bad\.npy was refused.*open"):
        read(tmp_path / "bad.npy")
    assert not (tmp_path / "ran").exists()


def test_every_cut_is_reported(tmp_path):
    path = tmp_path / "cut.npy"
    np.save(path, {"data": np.zeros(200_000), "times": np.arange(3)})
    whole = path.read_bytes()
    for size in (0, 3, 60, 130, 200, 400, len(whole) // 2, len(whole) - 40, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(EEGSightError, match=r"cut\.npy is (empty|cut off)"):
            read_numpy(path)


def test_endless_nesting_is_refused(tmp_path):
    loop = []
    loop.append(loop)
    (tmp_path / "loop.npy").write_bytes(pickle.dumps(loop))
    with pytest.raises(EEGSightError, match="nests over"):
        read_numpy(tmp_path / "loop.npy")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_tensors_equal_torch(tmp_path, dtype):
    whole = torch.randn(6, 8).to(dtype)
    tensors = collections.OrderedDict(view=whole[1:5, ::2].T, parameter=torch.nn.Parameter(whole))
    torch.save(tensors, tmp_path / "t.pt")
    for name, array in read_torch(tmp_path / "t.pt").items():
        np.testing.assert_array_equal(array.astype(float), tensors[name].detach().double())
