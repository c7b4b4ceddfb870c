import json

import numpy as np
import pytest
import safetensors.torch
import torch

import eegsight
from eegsight import EEGSightError
from eegsight.study.importing import read_array
from tests.helpers import cli, mean_score

LATENTS = np.random.default_rng(0).integers(-9, 9, (6, 5)).astype(np.float32)


def test_atm_scores(atm_study):
    rows = json.loads(cli("score", atm_study, "--json").stdout)
    assert mean_score(rows, metric="top1", chance=0.005, n_way=200, subject="sub-08") == 0.360
    assert mean_score(rows, metric="top5", control=None, origin="recorded") == 0.725
    assert mean_score(eegsight.score(atm_study, everything=True), metric="median_rank") == 3


def test_every_format_gives_the_same_array(tmp_path):
    tensor = torch.tensor(LATENTS)
    np.save(tmp_path / "a.npy", LATENTS)
    np.save(tmp_path / "dict.npy", {"x": LATENTS, "y": -LATENTS})
    np.savez_compressed(tmp_path / "a.npz", x=LATENTS, labels=np.array([{}], object))
    torch.save(tensor, tmp_path / "a.pt")
    torch.save({"x": LATENTS, "epoch": 3}, tmp_path / "numpy.PT")
    safetensors.torch.save_file({"x": tensor.bfloat16(), "y": -tensor}, tmp_path / "a.safetensors")
    for source in (
        "a.npy",
        "dict.npy:x",
        "a.npz",
        "a.npz:x",
        "a.pt",
        "numpy.PT",
        "a.safetensors:x",
    ):
        np.testing.assert_array_equal(read_array(tmp_path / source).astype(float), LATENTS)
    for source, message in {
        "dict.npy": "several arrays.*x, y",
        "a.npz:z": "no array 'z'",
        "a.npy:x": "without a key",
        "b.npz": "missing",
        "a.csv": "unknown file type",
    }.items():
        with pytest.raises(EEGSightError, match=message):
            read_array(tmp_path / source)


@pytest.mark.parametrize(
    "predicted, targets, message",
    [
        (LATENTS[:, :4], LATENTS, r"shape \(6, 4\) but"),
        (LATENTS[:5], LATENTS[:5], "5 rows, but .* 6 pictures"),
        (np.where(np.eye(6, 5, -5), np.nan, LATENTS), LATENTS, "non-finite.*row 5"),
        (LATENTS[0], LATENTS, "one row per picture"),
        (LATENTS.astype(str), LATENTS, "Expected numbers"),
    ],
)
def test_bad_latents_write_nothing(small, tmp_path, predicted, targets, message):
    with pytest.raises(EEGSightError, match=message):
        eegsight.import_latents(predicted, targets, small, tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_imports_add_up_but_never_mix(small, planted, tmp_path):
    def add(predicted=LATENTS, **options):
        return eegsight.import_latents(predicted, LATENTS, small, tmp_path / "study", **options)

    add()
    assert add(-LATENTS, subject=2).subjects("imported") == ["sub-01", "sub-02"]
    with pytest.raises(EEGSightError, match="other data for sub-01"):
        add(-LATENTS)
    with pytest.raises(EEGSightError, match="never mixed"):
        add(name="other", simulated=True)
    with pytest.raises(EEGSightError, match="differ in content, names or order"):
        eegsight.import_latents(np.eye(30), np.eye(30), planted, tmp_path / "study", name="other")
    assert [
        mean_score(eegsight.score(add()), metric="top1", subject=s) for s in ("sub-01", "sub-02")
    ] == [1, 0]
