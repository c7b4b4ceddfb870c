import mne
import mne_bids
import numpy as np
import pandas as pd
import pytest

import eegsight
from eegsight import EEGSightError
from eegsight.data.stimuli import open_test_stimuli
from tests.data.experiments import noise_raw, trials_of, write_flat_pictures

CODES = [3, 1, 2, 4, 5, 6, 1, 2, 3, 1, 9, 6]  # 9 is a response.
SHOWN = [f"p{code - 1:02d}.png" if code < 9 else "" for code in CODES]
PLAIN = dict.fromkeys(("highpass", "lowpass", "reject")) | {"whiten": False}


@pytest.fixture
def prepare(tmp_path):
    write_flat_pictures(tmp_path / "pictures", 6)

    def run(recordings, events, out="out", **options):
        options = {"images": tmp_path / "pictures", "settings": PLAIN} | options
        eegsight.preprocess(recordings, tmp_path / out, events=events, **options)
        return eegsight.open_dataset(tmp_path / out)

    return run


def mapping():
    return {code: picture for code, picture in zip(CODES, SHOWN, strict=True) if picture}


def test_every_way_to_place_trials_agrees(prepare, tmp_path):
    raw, events = noise_raw(CODES)
    onsets = events[:, 0] / 200
    epochs = mne.Epochs(raw, events, None, -0.2, 0.8, None, preload=True, verbose="error")
    labelled = epochs.copy()
    labelled.metadata = pd.DataFrame({"Image": SHOWN})
    one_code = raw.copy().apply_function(lambda codes: np.sign(codes), [17])
    later = mne.io.RawArray(raw.get_data(), raw.info, first_samp=1234, verbose="error")
    annotated = later.copy().drop_channels("stim")
    names = [f"Stimulus/S{code:3d}" if code < 9 else "Response/R  1" for code in CODES]
    annotated.set_annotations(mne.Annotations(onsets, 0, names))
    labels = {"ch_names": raw.ch_names, "recorded_sfreq": 200}
    held = raw.copy()
    for sample, _, code in events:
        held[17, sample:] = code
    with_gaps = np.vstack([raw.get_data(), raw.get_data([17])])
    with_gaps[17, with_gaps[17] == 0] = np.nan
    tags = {"cat/1": 1, "cat/2": 2, "dog/1": 3, "dog/2": 4, "dog/3": 5, "fig/1": 6, "key/1": 9}
    tagged = mne.EpochsArray(epochs.get_data(), epochs.info, events, -0.2, tags, verbose="error")
    invented = {f"image/{code}": code + 1 for code in range(1, 7)} | {"key": 1}
    renumbered = epochs.copy()
    renumbered.events[:, 2] = [invented.get(f"image/{code}", 1) for code in CODES]
    renumbered.event_id = invented
    spreadsheet = pd.DataFrame({"onset": onsets, "picture": SHOWN})
    spreadsheet.to_csv(tmp_path / "a.csv", sep=";", decimal=",", float_format="%.3f")
    spreadsheet.to_csv(tmp_path / "b.csv", sep="\t", decimal=",")
    ways = [
        (later, {"onset": onsets, "picture": SHOWN}, {}),
        (later, {"sample": events[:, 0], "picture": SHOWN}, {}),
        (raw, {"marker": CODES, "onset": onsets + 37.2, "picture": SHOWN}, {}),
        (one_code, {"trigger": [1] * len(CODES), "picture": SHOWN}, {}),
        (
            annotated,
            {float(code): f"C:\\lab\\{p[:-4].upper()}" for code, p in mapping().items()},
            {},
        ),
        (annotated, {f"s {code}": picture for code, picture in mapping().items()}, {}),
        (epochs, mapping(), {}),
        (tagged, mapping(), {}),
        (renumbered, mapping(), {}),
        (held, mapping(), {}),
        (raw, tmp_path / "a.csv", {}),
        (raw, tmp_path / "b.csv", {}),
        (with_gaps, mapping(), labels | {"ch_names": [*raw.ch_names, "MarkerValueInt"]}),
        (epochs.copy().drop([10], verbose="error"), {"picture": SHOWN, "n": CODES}, {}),
        (labelled.drop([10], verbose="error"), None, {}),
        (raw.get_data(), mapping(), labels),
        (epochs.get_data(), {"picture": SHOWN, "n": CODES}, labels | {"recorded_tmin": -0.2}),
    ]
    (expected,) = prepare(raw, mapping()).participants
    assert sorted([*expected.train.counts, *expected.test.counts]) == [1, 1, 2, 2, 2, 3]
    for number, (recording, table, options) in enumerate(ways):
        (found,) = prepare(recording, table, f"out{number}", **options).participants
        assert found.test.pictures == expected.test.pictures, number
        np.testing.assert_allclose(trials_of(found.train), trials_of(expected.train), atol=1e-10)


def test_details_come_through_and_whole_concepts_are_held_out(prepare, tmp_path):
    concepts = ["cat", "Cat", "dog", "dog", "pear", "fig"]
    table = {
        "event": range(1, 7),
        "picture": sorted(set(SHOWN) - {""}),
        "concept": concepts,
        "category": ["animal", "Animal.", "animal", "", "food", "food"],
        "caption": [f"A {concept}, alone" for concept in concepts],
    }
    raw, tested = noise_raw(CODES)[0], set()
    for seed in range(3):
        stimuli = prepare(raw, table, f"out{seed}", settings=PLAIN | {"seed": seed}).stimuli
        assert len(set(stimuli.test.concepts)) == 2
        assert not set(stimuli.test.concepts) & set(stimuli.train.concepts)
        tested |= set(stimuli.test.concepts)
    assert len(tested) > 2
    assert stimuli.description.categorise(["cat", "dog", "fig"]) == ["animal", "animal", "food"]
    assert stimuli.captions["p04.png"] == "A pear, alone"
    assert open_test_stimuli(tmp_path / "out2").test == stimuli.test
    with pytest.raises(EEGSightError, match="another --seed"):
        prepare(raw, table, "out2", overwrite=True)


def test_a_picture_whose_event_never_comes_is_named(prepare):
    table = {"event": [1, 22, 3], "picture": ["p00", "p01", "p02"]}
    dataset = prepare(noise_raw(CODES)[0], table | {"split": ["train", "train", "test"]})
    assert dataset.stimuli.train.ids == ("p00.png",)
    assert dataset.notes[0].endswith("no participant has a trial of them: p01.png.")


def test_bids_events_can_be_mapped_by_a_table(prepare, tmp_path):
    raw, events = noise_raw(CODES)
    names = {f"kind{code}": code for code in CODES}
    raw.info["bads"] = ["P3"]
    for subject in ("01", "02"):
        place = mne_bids.BIDSPath(subject, "a", "view", root=tmp_path / "bids", datatype="eeg")
        options = {"format": "BrainVision", "allow_preload": True, "verbose": "error"}
        mne_bids.write_raw_bids(raw.copy().drop_channels("stim"), place, events, names, **options)
    expected = trials_of(prepare(raw, mapping()).participants[0].train)
    by_name = {f"kind{code}": picture for code, picture in mapping().items()}
    for out, table in (("value", mapping()), ("name", by_name)):
        (found,) = prepare(tmp_path / "bids/sub-02", table, out).participants
        assert found.name == "sub-02"
        np.testing.assert_allclose(trials_of(found.train), expected, atol=1e-10)
    with pytest.raises(EEGSightError, match=r"No table says.*Its events are: .*kind1"):
        prepare(tmp_path / "bids", None, "none")


@pytest.mark.parametrize("name", ["a.vhdr", "a.edf", "a.set", "a_raw.fif", "a-epo.fif", "a.csv"])
def test_damaged_recordings_are_named(prepare, tmp_path, name):
    (tmp_path / name).write_text("<html>Not found</html>")
    with pytest.raises(EEGSightError, match=f"{name} (is cut off|has an unknown file type)"):
        prepare(tmp_path / name, mapping())


def test_participants_share_one_list_whoever_is_chosen(prepare, tmp_path):
    table = {"event": range(1, 7), "picture": sorted(set(SHOWN) - {""})}
    table["split"] = ["train"] * 3 + ["Test"] * 3
    prepare({1: noise_raw(CODES)[0]}, table)
    dataset = prepare({"ann": noise_raw([1, 1, 3, 3, 4, 6])[0]}, table)
    assert [p.name for p in dataset.participants] == ["ann", "sub-01"]
    assert dataset.participants[0].train.counts.tolist() == [2, 0, 2]
    for alone in (
        eegsight.open_dataset(tmp_path / "out", subjects=1),
        eegsight.open_dataset(tmp_path / "out/sub-01"),
    ):
        assert alone.stimuli.test.ids == dataset.stimuli.test.ids == ("p03.png", "p05.png")
        assert "1 test pictures are left out" in alone.notes[0]
    with pytest.raises(EEGSightError, match="another split"):
        prepare({3: noise_raw(CODES)[0]}, table | {"split": table["split"][::-1]})


def test_files_find_their_participants_and_tables(prepare, tmp_path):
    for name, codes in (
        ("sub-1/run1", CODES),
        ("sub-1/run2", CODES[:6]),
        ("sub-2/run1", CODES[::-1]),
    ):
        raw, events = noise_raw(codes)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        raw.save(tmp_path / f"{name}_raw.fif", verbose="error")
        table = {"onset": events[:, 0] / 200, "image": [mapping().get(code) for code in codes]}
        pd.DataFrame(table).to_csv(tmp_path / f"{name}_events.TSV", sep="\t", index=False)
    for out in ("out", "again"):  # The first run's copies of the pictures confuse no later one.
        dataset = prepare(tmp_path, None, out, images=None)
        trials = {p.name: p.train.counts.sum() + p.test.counts.sum() for p in dataset.participants}
        assert trials == {"sub-01": 17, "sub-02": 11}
    with pytest.raises(EEGSightError, match="does not say which belong to"):
        prepare(tmp_path, tmp_path / "sub-1/run1_events.TSV", "third")


def test_no_recording_takes_anothers_trials(prepare, tmp_path):
    raw, events = noise_raw(CODES)
    for name in ("sub-02/ses-1/eeg/run1", "sub-02/ses-2/eeg/run1", "seven"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        raw.save(tmp_path / f"{name}_raw.fif", verbose="error")
    log = pd.DataFrame({"onset": events[:, 0] / 200, "picture": SHOWN, "run": 1, "subject": 2})
    table = pd.concat([log.assign(subject=1, picture=SHOWN[::-1]), log])
    (found,) = prepare(tmp_path / "sub-02/ses-1/eeg", table).participants
    (expected,) = prepare(raw, mapping(), "expected").participants
    assert found.name == "sub-02"
    np.testing.assert_allclose(trials_of(found.train), trials_of(expected.train), atol=1e-10)
    with pytest.raises(EEGSightError, match="does not say which belong to"):
        prepare(tmp_path / "sub-02", table, "sessions")
    for unnamed in (raw, tmp_path / "seven_raw.fif"):
        with pytest.raises(EEGSightError, match="lists several participants"):
            prepare(unnamed, table.drop(columns="run"), "unnamed")


def test_trials_outside_their_recording_are_counted(tmp_path):
    raw, events = noise_raw(CODES)
    write_flat_pictures(tmp_path / "pictures", 6)
    table = {"onset": [-5, *events[:, 0] / 200, 500], "picture": ["p00", *SHOWN, "p00"]}
    table["run"] = [1] * 13 + [2]
    summary = eegsight.preprocess(
        [raw, raw], tmp_path / "out", events=table, images=tmp_path / "pictures", settings=PLAIN
    )
    assert [(r["found"], r["kept"]) for r in summary["recordings"]] == [(12, 11), (1, 0)]


@pytest.mark.parametrize(
    "text, cause",
    [
        (
            "event,picture\n7,p00\n8,p01\n10,p02\n11,p03",
            r"none of the events.*Its own are: 1, 2, 3",
        ),
        ("event,picture\n1,p00\n2,../table.csv", r"missing from.*table\.csv"),
        ("event,picture\n1,p00\n2,p01", "2 concepts.*needs 4"),
        ("event,picture\n1,p00\n1,p01\n2,p02\n3,p03", "line 3, gives event 1 a second picture"),
        ("event,picture\n1,p00\n,p01\n2,p02\n3,p03", "line 3, has a picture but no event"),
        ("event,picture,split\n1,p00,train\n2,p00,test", "line 3, gives p00 the split 'test'"),
        ("event,picture,split\n1,p00,train\n2,p01,dev", "line 3, has the split 'dev'"),
        ("event,picture,split\n1,p00,train\n2,p01,test\n3,p02,", "no split for p02"),
        ("onset;picture;split\n1,5;p00;train\n3.5;p01;test", "line 2, has the onset '1,5'"),
        ("onset\tpicture\tsplit\n1,500\tp00\ttrain\n3\tp01\ttest", "has the onset '1,500'"),
        ("onset,picture,split\n1500,p00,train\n9000,p01,test", "line 3.*far outside"),
        ("onset,picture,split\n2,p00,train\n2,p01,test", "at the same moment"),
        ("picture,split\np00,train\np01,test", "does not say when"),
    ],
)
def test_bad_tables_are_named_and_nothing_is_written(prepare, tmp_path, text, cause):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(EEGSightError, match=cause) as error:
        prepare(noise_raw(CODES)[0], tmp_path / "table.csv")
    assert "table.csv" in str(error.value)
    assert not (tmp_path / "out").exists()
