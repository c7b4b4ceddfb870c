import subprocess
import sys

import mne
import numpy as np
import pytest
import safetensors.numpy
from scipy.linalg import fractional_matrix_power
from scipy.signal import resample_poly
from sklearn.covariance import ledoit_wolf
from sklearn.utils import shuffle

import eegsight
from eegsight import EEGSightError
from eegsight.data.epoch_files import read_epochs
from eegsight.data.montage import MONTAGE, THINGS_EEG2
from eegsight.data.preprocessing.fitted import Preprocessing
from tests.data.experiments import CHANNELS, noise_raw, trials_of, write_flat_pictures
from tests.helpers import write_pictures

CODES = list(range(1, 11)) * 4
BY_PICTURE = np.argsort(CODES, kind="stable")


@pytest.fixture
def prepare(tmp_path):
    """Pictures 1 to 8 are for training, and 9 and 10 for testing."""
    pictures = write_flat_pictures(tmp_path / "pictures", 10)
    table = {"event": list(pictures), "picture": list(pictures.values())}
    table["split"] = ["train"] * 8 + ["test"] * 2

    def run(recordings, out="out", overwrite=False, **settings):
        options = {"images": tmp_path / "pictures", "settings": settings, "overwrite": overwrite}
        summary = eegsight.preprocess(recordings, tmp_path / out, events=table, **options)
        return eegsight.open_dataset(tmp_path / out).participants[0], summary

    return run


def everything(participant):
    return np.concatenate([trials_of(participant.train), trials_of(participant.test)])


def test_each_step_equals_mne(prepare):
    raw, events = noise_raw(CODES, THINGS_EEG2[:32])
    raw[5, :] = raw.get_data(5) * 50
    raw[7, :] = 0
    raw[2, events[3, 0] + 50] = 2e-3
    raw.info["bads"] = ["Cz"]
    raw.set_annotations(mne.Annotations([events[11, 0] / 200], [0.1], ["BAD_move"]))
    before = raw.get_data()
    participant, summary = prepare(raw, reject=150, whiten=False)
    np.testing.assert_array_equal(raw.get_data(), before)

    with mne.use_log_level("error"):
        raw.info["bads"] += ["FC1", "T7"]
        raw.pick("eeg").set_montage(MONTAGE)
        centre = mne.bem.fit_sphere_to_headshape(raw.info, dig_kinds="eeg")[1]
        raw.filter(0.1, 40).interpolate_bads(origin=centre).set_eeg_reference("average")
        epochs = mne.Epochs(raw, events, tmin=-0.2, tmax=0.8, reject={"eeg": 150e-6}, preload=True)
    expected = epochs.get_data()[np.argsort(epochs.events[:, 2], kind="stable")]
    np.testing.assert_allclose(everything(participant), expected, atol=1e-9)
    (report,) = summary["recordings"]
    assert report["bad_channels"] == ["FC1", "T7", "Cz"]
    assert (report["found"], report["kept"]) == (40, 38)
    assert report["dropped"] == {"too large": 1, "in a segment marked bad": 1}


@pytest.mark.parametrize("level", [0, 0.01])
def test_unconnected_inputs_are_bad_even_as_the_majority(prepare, level):
    raw = noise_raw(CODES)[0].apply_function(lambda x: 0 * x + level, CHANNELS[:10])
    assert prepare(raw)[1]["recordings"][0]["bad_channels"] == CHANNELS[:10]


def test_a_montage_places_electrodes_of_any_name(prepare):
    montage = mne.channels.make_standard_montage("GSN-HydroCel-32")
    raw, events = noise_raw(CODES, [name.lower() for name in montage.ch_names[:32]])
    raw.info["bads"] = ["e9"]
    steps = dict.fromkeys(("highpass", "lowpass", "reference", "reject")) | {"whiten": False}
    participant, _ = prepare(raw, montage="GSN-HydroCel-32", **steps)
    assert np.isfinite(participant.train.directions(raw.ch_names[:32])).all()
    with mne.use_log_level("error"):
        raw.pick("eeg", exclude=()).set_montage(montage, match_case=False)
        centre = mne.bem.fit_sphere_to_headshape(raw.info, dig_kinds="eeg")[1]
        epochs = mne.Epochs(raw.interpolate_bads(origin=centre), events, tmin=-0.2, tmax=0.8)
        expected = epochs.get_data()[BY_PICTURE]
    # MNE fits the head's centre a little differently, which shows on a cap that is no sphere.
    assert np.std((everything(participant) - expected)[:, 8]) < 0.05 * expected[:, 8].std()
    for name, cause in (("biosemi16", "has no position for e1, e2"), ("cap", "Choose from")):
        with pytest.raises(EEGSightError, match=cause):
            prepare(noise_raw(CODES, raw.ch_names)[0], "other", montage=name)


def test_meg_equals_mne_and_comes_out_white(prepare, tmp_path):
    info = mne.channels.read_meg_canonical_info("neuromag")
    info = mne.pick_info(info, range(36))
    raw, events = noise_raw(CODES, info["ch_names"])
    for channel, sensor in zip(raw.info["chs"], info["chs"], strict=False):
        channel.update(sensor)
    raw.info["dev_head_t"] = mne.Transform("meg", "head")
    raw.apply_function(lambda x: x * 1e-7, "meg")
    gradiometers = raw.copy().pick("grad").ch_names
    raw.info["bads"] = gradiometers[3:4]
    raw.save(tmp_path / "meg_raw.fif", verbose="error")
    participant, summary = prepare(tmp_path / "meg_raw.fif", whiten=False, reject=None)
    assert summary["channels"] == gradiometers
    with mne.use_log_level("error"):
        repaired = raw.copy().pick(gradiometers).filter(0.1, 40)
        repaired.interpolate_bads(origin=(0, 0, 0.04))
        expected = mne.Epochs(repaired, events, tmin=-0.2, tmax=0.8).get_data()[BY_PICTURE]
    np.testing.assert_allclose(everything(participant), expected, atol=1e-3 * expected.std())
    assert 0.5 < everything(prepare(raw, "white")[0]).std() < 1.5
    with pytest.raises(EEGSightError, match="this is MEG"):
        prepare(raw, "other", reject=100)


def test_auxiliary_inputs_can_be_chosen_as_electrodes(tmp_path):
    raw, names = noise_raw(CODES, CHANNELS[:5])[0], [f"EXG Channel {n}" for n in range(4)]
    summary = eegsight.preprocess(
        raw.get_data(units={"eeg": "uV"}),
        tmp_path / "out",
        events=write_flat_pictures(tmp_path / "pictures", 10),
        images=tmp_path / "pictures",
        settings={"channels": f"{','.join(names)},", "reject": 200},
        ch_names=[*names, 4, "stim"],
        recorded_sfreq=200,
        unit="uV",
    )
    assert summary["recordings"][0]["kept"] == len(CODES)


def test_resampling_and_filtering_epochs_equal_mne_and_scipy(prepare):
    raw, events = noise_raw(CODES, sfreq=500)
    epochs = mne.Epochs(raw, events, None, -0.4, 1, None, "eeg", True, verbose="error")
    steps = {"reference": None, "reject": None, "whiten": False}
    participant, _ = prepare(epochs, highpass=1, lowpass=30, sfreq=100, **steps)
    with mne.use_log_level("error"):
        mirrored = np.pad(epochs.get_data(), [(0, 0), (0, 0), (1000, 1000)], "reflect")
        epochs = mne.EpochsArray(mirrored, epochs.info, tmin=-2.4)
        epochs.filter(1, 30).crop(-0.2, 0.8).apply_baseline()
    expected = resample_poly(epochs.get_data(), 1, 5, axis=-1, padtype="edge")[BY_PICTURE]
    np.testing.assert_allclose(everything(participant), expected, atol=1e-11)


def test_bad_channels_of_epochs_may_hold_anything(prepare):
    raw, events = noise_raw(CODES)
    epochs = mne.Epochs(raw, events, None, -0.1, 0.5, None, preload=True, verbose="error")
    epochs.info["bads"] = ["Oz"]
    participant, summary = prepare(epochs, reject=None)
    assert (summary["tmin"], summary["n_times"]) == (-0.1, 121)
    expected, fitted = everything(participant), participant.preprocessing
    np.testing.assert_allclose(fitted.apply(epochs).data[BY_PICTURE, 0], expected, atol=1e-4)
    mean = fitted.apply(epochs.average("all")).data[0, 0]
    np.testing.assert_allclose(mean, expected.mean(axis=0), atol=1e-4)
    epochs.apply_function(lambda x: x * np.nan, "Oz")
    np.testing.assert_array_equal(everything(prepare(epochs, "nan", reject=None)[0]), expected)
    epochs.info["bads"] = []
    with pytest.raises(EEGSightError, match=r"non-finite samples .* in Oz"):
        prepare(epochs, "unmarked")


def test_each_recordings_noise_comes_out_white(prepare):
    raws = [noise_raw(CODES, seed=seed)[0] for seed in (0, 1)]
    raws[1].apply_function(lambda x: 5 * x, "eeg")
    participant, _ = prepare(raws, reference=None, reject=None)
    for trials in np.split(participant.train.read(CHANNELS).data, 2, axis=1):
        deviations = (trials - trials.mean(axis=1, keepdims=True)).swapaxes(0, 2).reshape(17, -1)
        np.testing.assert_allclose(np.cov(deviations) * 4 / 3, np.eye(17), atol=0.08)


def test_test_trials_change_nothing_that_is_fitted(prepare):
    fits = []
    for scale in (1, 30):
        mixed, events = noise_raw(CODES)
        for start in events[events[:, 2] > 8, 0]:
            mixed[3, start - 40 : start + 161] = scale * mixed.get_data(3, start - 40, start + 161)
        only_test = noise_raw([9, 10] * 3, seed=scale)[0]
        only_test.apply_function(lambda x, scale=scale: scale * x, "Oz")
        fits.append(prepare([mixed, only_test], f"out{scale}", highpass=None, lowpass=None)[0])
    np.testing.assert_array_equal(*(trials_of(fit.train) for fit in fits))
    np.testing.assert_equal(*(fit.preprocessing.to_arrays() for fit in fits))
    assert fits[0].test.counts.min() > 5
    assert fits[1].test.counts.tolist() == [1, 1]
    assert "the quietest was kept" in fits[1].notes[0]


def test_new_data_takes_the_same_steps(prepare, tmp_path):
    raw, events = noise_raw(CODES, sfreq=500)
    participant, _ = prepare(raw, reject=None)
    stored = safetensors.numpy.save(participant.preprocessing.to_arrays())
    fitted, expected = (
        Preprocessing.from_arrays(safetensors.numpy.load(stored)),
        everything(participant),
    )
    np.testing.assert_allclose(
        fitted.apply(raw, events[BY_PICTURE]).data[:, 0], expected, atol=1e-4
    )

    # A short epoch cannot be filtered quite as a long recording is.
    for tmin, tmax, error in ((-0.2, 0.8, 0.15), (-1, 2, 0.05)):
        epochs = mne.Epochs(raw, events[10:20], None, tmin, tmax, None, verbose="error")
        batch = fitted.apply(epochs)
        assert (batch.sfreq, batch.tmin, batch.channels) == (250, -0.2, tuple(CHANNELS))
        assert np.std(batch.data[:, 0] - expected[1::4]) < error * expected.std()
    labels = {
        "ch_names": [f"EEG {c.lower()}" for c in raw.ch_names[::-1]],
        "sfreq": 500,
        "tmin": -1,
    }
    one = epochs.get_data(verbose="error")[3, ::-1] * 1e6
    np.testing.assert_allclose(
        fitted.apply(one, unit="uV", **labels).data[0], batch.data[3], atol=1e-4
    )

    own = read_epochs(tmp_path / "out/sub-01/epochs_test.npy")
    np.testing.assert_array_equal(fitted.apply(own).data, participant.test.read(CHANNELS).data)
    for data, changed, cause in (
        (one, {}, "times as large.*unit"),
        (one[:, :700], {"unit": "uV"}, "must cover -0.2 to 0.8 s"),
        (one[:-1], {"ch_names": labels["ch_names"][:-1]}, "no electrode Pz"),
        (one * np.nan, {}, "non-finite"),
        (raw, {}, "needs events"),
    ):
        with pytest.raises(EEGSightError, match=cause):
            fitted.apply(data, **labels | changed)


def test_finished_work_is_kept_and_never_silently_replaced(prepare, tmp_path):
    raw = noise_raw(CODES)[0]
    first, _ = prepare(raw)
    expected, written = everything(first), first.train.path.stat().st_mtime_ns
    assert prepare(raw)[0].train.path.stat().st_mtime_ns == written
    with pytest.raises(EEGSightError, match="--overwrite"):
        prepare(noise_raw(CODES, seed=1)[0])
    with pytest.raises(EEGSightError, match=r"stay under 1\.0 µV"):
        prepare(raw, overwrite=True, reject=1)
    np.testing.assert_array_equal(everything(prepare(raw)[0]), expected)
    assert prepare(raw, overwrite=True, sfreq=100)[0].train.sfreq == 100
    with pytest.raises(EEGSightError, match="not empty"):
        prepare(raw, "pictures")
    with pytest.raises(EEGSightError, match="cannot name a folder"):
        prepare({"../elsewhere": raw})


def published_steps(sessions):
    """The published description, literally, but with the covariance of training data alone."""
    merged = {"training": {}, "test": {}}
    for session in sessions:
        sorted_trials = {}
        for split, raw in session.items():
            events = mne.find_events(raw, "stim")
            raw = raw.copy().pick([name for name in raw.ch_names if name[0] in "OP"])
            events = events[events[:, 2] != 99999]
            epochs = mne.Epochs(raw, events, tmin=-0.2, tmax=0.8, preload=True).resample(100)
            n_kept, data = 2 if split == "training" else 20, epochs.get_data()
            sorted_trials[split] = {
                code: shuffle(data[events[:, 2] == code], random_state=20200220, n_samples=n_kept)
                for code in np.unique(events[:, 2])
            }
        covariances = []
        for trials in sorted_trials["training"].values():
            for sample in trials.transpose(2, 0, 1):
                scale = sample.std(axis=0)
                covariances.append(ledoit_wolf(sample / scale)[0] * np.outer(scale, scale))
        whitener = fractional_matrix_power(np.mean(covariances, axis=0), -0.5)
        for split, pictures in sorted_trials.items():
            for code, trials in pictures.items():
                merged[split].setdefault(code, []).extend(whitener @ trials)
    return [
        [shuffle(np.array(pictures[code]), random_state=20200220) for code in sorted(pictures)]
        for pictures in merged.values()
    ]


def test_things_eeg2_gets_the_published_steps(tmp_path):
    write_pictures(root := tmp_path / "raw", 4, 1)
    channels, sessions = ["Fp1", "Pz", "Cz", "O1", "PO7", "Oz"], []
    for number, shown in enumerate(([1, 2, 3], [3, 4], [4, 2, 1]), 1):
        codes = {"training": [*shown, 99999, *shown, shown[0]], "test": [1] * 22}
        sessions.append({s: noise_raw(c, channels, number, 1000)[0] for s, c in codes.items()})
        (folder := root / f"sub-03/ses-0{number}").mkdir(parents=True)
        for split, raw in sessions[-1].items():
            content = {"raw_eeg_data": raw.get_data(), "ch_names": raw.ch_names, "sfreq": 1000}
            np.save(
                folder / f"raw_eeg_{split}.npy", content | {"ch_types": raw.get_channel_types()}
            )
    summary = eegsight.preprocess(root, tmp_path / "out")
    assert summary["channels"] == ["Pz", "O1", "PO7", "Oz"]
    assert (summary["sfreq"], summary["tmin"], summary["n_times"]) == (100, -0.2, 100)
    dataset = eegsight.open_dataset(tmp_path / "out")
    (participant,) = dataset.participants
    assert (participant.name, len(dataset.stimuli.train), dataset.notes) == ("sub-03", 4, ())
    with mne.use_log_level("error"):
        expected = published_steps(sessions)
    for recording, trials in zip((participant.train, participant.test), expected, strict=True):
        np.testing.assert_allclose(recording.read(recording.channels).data, trials, atol=1e-4)


def test_preparing_and_reading_import_no_torch():
    modules = "eegsight.data.preprocessing.preparing, eegsight.data.epoch_files"
    check = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
