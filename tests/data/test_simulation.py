import shutil

import numpy as np
import pytest

import eegsight
from eegsight import EEGSightError
from eegsight.data.montage import THINGS_EEG2
from eegsight.data.simulation.head import TIMES, Head
from eegsight.data.simulation.responses import N_LATE
from tests.helpers import FILES, mean_score

FEW = {"subjects": 1, "repetitions": 2, "test_repetitions": 2, "device": "cpu"}


def test_simulated_data_takes_the_real_path_and_is_decodable(planted, tiny, tmp_path):
    data = eegsight.simulate(planted, tmp_path / "data", subjects=1, test_repetitions=40, noise=0.5)
    content = np.load(data / "sub-01" / FILES["train"], allow_pickle=True).item()
    assert content["preprocessed_eeg_data"].shape == (240, 4, 64, 100)
    assert content["ch_names"] == [*THINGS_EEG2, "stim"]
    study = eegsight.run("linear", data, tmp_path / "study", settings=tiny | {"vae": False})
    rows = eegsight.score(study)
    assert {row["origin"] for row in rows} == {"simulated"}
    assert mean_score(rows, metric="top1") > 0.3


def test_a_plain_folder_is_split_by_concept_and_the_seed_decides(small, tmp_path):
    pictures = small / "training_images"
    first, second = (eegsight.simulate(pictures, tmp_path / name, **FEW) for name in "ab")
    stimuli = eegsight.open_dataset(first).stimuli
    assert not set(stimuli.train.concepts) & set(stimuli.test.concepts)
    file = f"sub-01/{FILES['test']}"
    assert (first / file).read_bytes() == (second / file).read_bytes()

    shutil.rmtree(second / "sub-01")
    eegsight.simulate(pictures, second, **FEW | {"subjects": 2})
    assert (first / file).read_bytes() == (second / file).read_bytes()
    with pytest.raises(EEGSightError, match="other pictures or settings"):
        eegsight.simulate(pictures, first, seed=1, **FEW)


def test_recordings_are_never_overwritten(small):
    with pytest.raises(EEGSightError, match="not empty"):
        eegsight.simulate(small, small, **FEW)


def test_early_sources_are_posterior_and_peak_near_100_ms():
    head = Head(np.zeros((8, 2)), seed=0, number=1, noise=0)
    amplitudes = np.zeros((2, 8 + N_LATE))
    amplitudes[0, :8] = 1
    averaged = head.record(amplitudes, 2000).mean(axis=1)
    power = (averaged[0] - averaged[1]) ** 2
    assert 0.05 <= TIMES[power.sum(axis=0).argmax()] <= 0.15
    assert THINGS_EEG2[power.sum(axis=1).argmax()][0] in "OP"
