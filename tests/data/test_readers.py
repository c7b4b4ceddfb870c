import shutil

import mne
import mne_bids
import numpy as np
import pytest

import eegsight
from eegsight import EEGSightError
from eegsight.data.epoch_files import read_epochs
from eegsight.data.pickles import DiskArray, read_torch
from eegsight.data.stimuli import open_stimuli
from tests.data import experiments
from tests.data.experiments import CHANNELS, TIMES
from tests.helpers import write_pictures

UNTOUCHED = dict.fromkeys(("highpass", "lowpass", "bads", "reference", "reject", "sfreq"))
UNTOUCHED |= {"tmin": 0, "tmax": 1, "whiten": False}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    write_pictures(folder := tmp_path_factory.mktemp("pictures"), 12, 3)
    return folder


@pytest.fixture(scope="module")
def ids(pictures):
    stimuli = open_stimuli(pictures)
    return {"train": stimuli.train.ids, "test": stimuli.test.ids}


@pytest.fixture(scope="module")
def data():
    """One simulated recording, in whole numbers so that half precision holds it exactly."""
    rng, sizes = np.random.default_rng(0), {"train": (12, 2), "test": (3, 12)}
    return {s: rng.integers(-50, 50, (*n, 17, len(TIMES))).astype(float) for s, n in sizes.items()}


def assert_same_epochs(dataset, data, ids, scale=1, tolerance=0):
    (participant,) = dataset.participants
    assert participant.name == "sub-01"
    for split, expected in data.items():
        recording = getattr(participant, split)
        names = recording.channels if "MEG001" in recording.channels else CHANNELS
        read = recording.read(names, (0, 1))
        assert (read.sfreq, read.tmin) == (200, 0)
        np.testing.assert_allclose(read.data * scale, expected[..., :200], atol=tolerance, rtol=0)
        assert getattr(dataset.stimuli, split).ids == ids[split]


@pytest.mark.parametrize(
    "writer, layout, test_file",
    [
        ("official", "things-eeg2", "*_test.npy"),
        ("nice", "things-eeg2", "*_test.npy"),
        ("ubp", "ubp", "test.pt"),
        ("ubp_meg", "ubp", "test.pt"),
        ("zeiss", "zeiss", "preprocessed_eeg_test*"),
        ("atm_meg", "atm-meg", "*_test.pkl"),
        ("things_meg", "things-meg", "*-epo.fif"),
    ],
)
def test_every_layout_gives_the_same_epochs(
    tmp_path, pictures, data, ids, writer, layout, test_file
):
    getattr(experiments, f"write_{writer}")(tmp_path, data, ids)
    shutil.copytree(pictures, tmp_path / "Image_set")
    if layout == "ubp":
        (tmp_path / "Image_set/training_images").rename(tmp_path / "Image_set/train_images")
    (file,) = tmp_path.rglob(test_file)
    for place in (tmp_path, file.parent, file):
        dataset = eegsight.open_dataset(place)
        assert_same_epochs(dataset, data, ids)
    assert dataset.layout == layout
    assert bool(dataset.notes) == (writer == "official")
    if layout != "things-meg":
        brought = read_epochs(file)
        assert brought.preprocessed
        np.testing.assert_array_equal(np.sort(brought.data, 2), np.sort(data["test"], 2))


@pytest.mark.parametrize(
    "name", ["a.vhdr", "a.edf", "a.bdf", "a.set", "a_raw.fif", "a-epo.fif", "epochs.set", "bids"]
)
def test_every_format_of_a_lab_gives_the_same_epochs(tmp_path, pictures, data, ids, name):
    raw, table = (experiments.as_epochs if "epo" in name else experiments.as_raw)(data, ids)
    (folder := tmp_path / "raw").mkdir()
    events = folder / "table.csv"
    table.drop_duplicates().to_csv(events, index=False)
    with mne.use_log_level("error"):
        if name == "bids":
            place = mne_bids.BIDSPath("01", task="view", root=folder, datatype="eeg")
            mne_bids.write_raw_bids(raw, place, format="BrainVision", allow_preload=True)
            table["onset"], table["duration"], events = raw.annotations.onset, 0.1, None
            sidecar = place.update(suffix="events", extension=".tsv").fpath
            table.rename(columns={"picture": "stim_file"}).to_csv(sidecar, sep="\t", index=False)
        else:
            (raw.save if name.endswith(".fif") else raw.export)(folder / name)
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    eegsight.preprocess(
        folder, tmp_path / "out", events=events, images=pictures, settings=UNTOUCHED
    )
    prefixed = {"train": "training_images/", "test": "test_images/"}
    ids = {split: tuple(prefixed[split] + picture for picture in ids[split]) for split in ids}
    assert_same_epochs(eegsight.open_dataset(tmp_path / "out"), data, ids, 1e6, 0.002)
    assert before == {path: path.read_bytes() for path in folder.rglob("*.*")}


def test_meg_positions_and_dropped_pictures(tmp_path, pictures, data, ids):
    experiments.write_things_meg(tmp_path, data, ids)
    experiments.write_things_meg(tmp_path, data, ids, 2, without=[3, 1002])
    assert len(list(tmp_path.glob("*P1-epo*"))) > 1
    dataset = eegsight.open_dataset(tmp_path, pictures)
    first, second = dataset.participants
    np.testing.assert_allclose(
        first.train.directions(CHANNELS), experiments.sensor_places(), atol=1e-5
    )
    assert dataset.stimuli.test.ids == ids["test"][::2]
    np.testing.assert_array_equal(first.test.read(CHANNELS).data, data["test"][::2])
    read = second.train.read(CHANNELS)
    assert read.counts.tolist() == [2, 2, 0] + [2] * 9
    others = np.delete(data["train"], 2, axis=0).mean(axis=(0, 1))
    np.testing.assert_allclose(read.data[2], [others] * 2, atol=1e-5)
    assert "1 test pictures are left out" in dataset.notes[0]
    assert "sub-02 has no trial of 1 training pictures" in dataset.notes[1]


def test_named_pictures_go_by_name(tmp_path, pictures, data, ids):
    backwards = {split: names[::-1] for split, names in ids.items()}
    experiments.write_ubp(tmp_path / "a", data, backwards)
    assert eegsight.open_dataset(tmp_path / "a", pictures).stimuli.train.ids == backwards["train"]
    experiments.write_ubp(tmp_path / "b", data, ids | {"test": ("x.png", *ids["test"][1:])})
    with pytest.raises(EEGSightError, match=r"missing from .*x\.png"):
        eegsight.open_dataset(tmp_path / "b", pictures)


def test_large_arrays_in_torch_files_stay_on_disk(tmp_path, data, ids):
    large = np.tile(data["train"], (1, 8, 1, 1))
    experiments.write_ubp(tmp_path, {"train": large}, ids)
    stored = read_torch(next(tmp_path.rglob("train.pt")))["eeg"]
    assert isinstance(stored, DiskArray)
    np.testing.assert_array_equal(stored[...], large)


def test_a_wrong_folder_says_where_the_data_is(tmp_path, pictures, data, ids):
    root = tmp_path / "data"
    experiments.write_official(root, data, ids)
    shutil.copytree(pictures, root, dirs_exist_ok=True)
    with pytest.raises(EEGSightError, match=f"but {root} does"):
        eegsight.open_dataset(root / "test_images")
    assert eegsight.inspect(root, root / "test_images")["pictures"] == str(root)
    experiments.write_zeiss(root, data, ids)
    with pytest.raises(EEGSightError, match=r"several layouts.*zeiss in .*processed"):
        eegsight.open_dataset(root)
    (tmp_path / "session.vhdr").touch()
    with pytest.raises(EEGSightError, match="eegsight preprocess"):
        eegsight.open_dataset(tmp_path / "session.vhdr")


@pytest.mark.parametrize("writer", ["ubp", "zeiss", "atm_meg", "things_meg"])
def test_any_file_cut_short_or_missing_is_named(tmp_path, data, ids, writer):
    getattr(experiments, f"write_{writer}")(tmp_path, data, ids)
    for path in list(tmp_path.rglob("*.*")):
        whole = path.read_bytes()
        for damage in (lambda p=path, w=whole: p.write_bytes(w[: len(w) // 2]), path.unlink):
            damage()
            with pytest.raises(
                EEGSightError, match="P1-epo" if writer == "things_meg" else path.name
            ):
                (participant,) = eegsight.open_dataset(tmp_path).participants
                participant.train.verify(CHANNELS), participant.test.verify(CHANNELS)
        path.write_bytes(whole)


def test_epochs_that_a_user_brings(tmp_path, data, ids, monkeypatch):
    epochs, _ = experiments.as_epochs(data, ids)
    array = epochs.get_data()
    epochs.save(tmp_path / "a-epo.fif", verbose="error")
    np.save(tmp_path / "a.npy", array * 1e6)
    np.savez(tmp_path / "a.npz", data=array, ch_names=CHANNELS, times=TIMES, y=np.array([{}]))
    for name, labels in (("a-epo.fif", ()), ("a.npz", ()), ("a.npy", (CHANNELS, 200, 0, "µV"))):
        read = read_epochs(tmp_path / name, *labels)
        assert (read.sfreq, read.tmin, read.preprocessed) == (200, 0, False)
        np.testing.assert_allclose(read.select(CHANNELS).data[:, 0], array, rtol=1e-6)
    with pytest.raises(EEGSightError, match=r"a\.npy needs its channel names"):
        read_epochs(tmp_path / "a.npy")
    with pytest.raises(EEGSightError, match="transpose it"):
        read_epochs(tmp_path / "a.npy", CHANNELS[1:], 200, 0)
    experiments.as_raw(data, ids)[0].save(tmp_path / "a_raw.fif", verbose="error")
    with pytest.raises(EEGSightError, match="holds raw data"):
        read_epochs(tmp_path / "a_raw.fif")
    monkeypatch.setattr("eegsight.data.epoch_files.MAX_SAMPLES", 1000)
    with pytest.raises(EEGSightError, match="the limit is 1,000"):
        read_epochs(tmp_path / "a-epo.fif")
