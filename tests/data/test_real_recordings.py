import json

import mne
import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import eegsight
from eegsight.cli.main import app
from eegsight.data.stimuli import open_stimuli
from tests.data.experiments import trials_of, write_flat_pictures
from tests.helpers import as_options, mean_score, write_pictures

ONLY_EPOCHING = dict.fromkeys(("highpass", "lowpass", "bads", "reference", "reject", "sfreq"))


@pytest.mark.parametrize(
    "name, codes, n_electrodes",
    [
        ("eeglab_data.set", {"square": 1, "rt": 2}, 30),
        ("testbva.vhdr", {"4": 4, "1": 1}, 29),
        ("test.bdf", None, 16),
        ("test.edf", None, 16),
    ],
)
def test_real_files_are_epoched_as_mne_does(reference_data, tmp_path, name, codes, n_electrodes):
    path = reference_data / "recordings/eeglab" / name
    with mne.use_log_level("error"):
        raw = mne.io.read_raw(path)
        if codes:
            events = mne.events_from_annotations(raw, codes if "set" in name else "auto")[0]
            events = events[np.isin(events[:, 2], list(codes.values()))]
            table = {"event": list(codes)}
            is_test = events[:, 2] == list(codes.values())[1]
        else:
            events = mne.find_events(raw) if "stim" in raw else mne.make_fixed_length_events(raw)
            is_test = np.arange(len(events)) % 2 == 1
            table = {"event": [255] * len(events)} if "stim" in raw else {"sample": events[:, 0]}
        epochs = mne.Epochs(raw, events, tmin=-0.2, tmax=0.8, preload=True)
    tests = [False, True] if codes else is_test
    table["picture"] = [f"p0{int(test)}" for test in tests]
    table["split"] = ["test" if test else "train" for test in tests]
    write_flat_pictures(tmp_path / "pictures", 2)
    settings = ONLY_EPOCHING | {"whiten": False}
    out = tmp_path / "out"
    eegsight.preprocess(path, out, events=table, images=tmp_path / "pictures", settings=settings)

    (participant,) = eegsight.open_dataset(out).participants
    channels = participant.train.channels
    assert len(channels) == n_electrodes
    expected = epochs.get_data([f"EEG {c}" if "edf" in name else c for c in channels])
    np.testing.assert_allclose(participant.train.times(), epochs.times, atol=1e-8)
    for recording, chosen in ((participant.train, ~is_test), (participant.test, is_test)):
        np.testing.assert_allclose(
            trials_of(recording), expected[chosen[epochs.selection]], rtol=1e-6, atol=1e-12
        )
    if "bdf" not in name:
        assert participant.train.directions(["o1"])[0] @ [-0.3, -0.95, 0] > 0.9


def test_muse_separates_faces_from_houses(reference_data, tmp_path):
    """With the default steps, leaving one run out at a time."""
    runs = [pd.read_csv(p) for p in sorted(reference_data.glob("recordings/muse-n170/*.csv"))]
    write_flat_pictures(tmp_path / "pictures", 4)  # House and face, for training and for testing.

    def labelled(recording):
        read = recording.read(recording.channels, (0, 0.8), sfreq=64)
        trials = read.data[np.arange(read.data.shape[1]) < read.counts[:, None]]
        return trials.reshape(len(trials), -1), np.repeat([0, 1], read.counts)

    aucs = []
    for held_out in range(len(runs)):
        table = [
            {
                "run": run + 1,
                "marker": marker,
                "picture": f"p0{marker - 1 + 2 * (run == held_out)}",
                "split": "test" if run == held_out else "train",
            }
            for run in range(len(runs))
            for marker in (1, 2)
        ]
        summary = eegsight.preprocess(
            [run.to_numpy().T for run in runs],
            out := tmp_path / f"out{held_out}",
            events=table,
            images=tmp_path / "pictures",
            ch_names=list(runs[0]),
            recorded_sfreq=256,
            unit="uV",
        )
        (participant,) = eegsight.open_dataset(out).participants
        model = LinearDiscriminantAnalysis("lsqr", "auto").fit(*labelled(participant.train))
        trials, labels = labelled(participant.test)
        aucs.append(roc_auc_score(labels, model.decision_function(trials)))
    assert summary["channels"] == ["TP9", "AF7", "AF8", "TP10"]
    assert sum(report["found"] for report in summary["recordings"]) == 591 + 583
    assert np.mean(aucs) >= 0.65


def test_planted_responses_are_decoded_by_the_commands_alone(reference_data, tiny, tmp_path):
    rng = np.random.default_rng(0)
    colours = np.vstack(list(write_pictures(tmp_path / "source", 160, 40).values()))
    stimuli = open_stimuli(tmp_path / "source")
    paths = [s.folder / picture for s in (stimuli.train, stimuli.test) for picture in s.ids]
    (pictures := tmp_path / "lab/pictures").mkdir(parents=True)
    for path in paths:
        path.rename(pictures / path.name)

    raw = mne.io.read_raw(reference_data / "recordings/eeglab/eeglab_data.set", verbose="error")
    background, shown = raw.get_data(), rng.permutation(np.tile(np.arange(200), 3))[:-30]
    starts, times = 128 + 52 * np.arange(len(shown)), np.arange(40) / 128
    waves = np.sin(np.outer(rng.uniform(20, 70, 12), times)) * np.hanning(len(times))
    patterns = 2e-6 * rng.normal(size=(12, 32, 1)) * waves[:, None]
    for start, picture in zip(starts, shown, strict=True):
        background[:, start + 6 : start + 46] += np.tensordot(colours[picture], patterns, 1)
    planted = mne.io.RawArray(background, raw.info, verbose="error")
    names = [f"Stimulus/S{picture + 1:3d}" for picture in shown]
    planted.set_annotations(mne.Annotations(starts / 128, 0, names))
    planted.export(tmp_path / "lab/session.vhdr", verbose="error")
    table = pd.DataFrame({"Marker": np.arange(1, 201), "Image": [path.name for path in paths]})
    table.to_csv(tmp_path / "lab/events.csv", sep=";", index=False)

    def command(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    data, study = tmp_path / "data", tmp_path / "study"
    assert "of 570 trials" in command("preprocess", tmp_path / "lab", "--out", data, "--simulated")
    settings = {"vae": "false", "clip_model": tiny["clip_model"], "window": "0,0.4"}
    command("run", "linear", "--data", data, "--out", study, *as_options(settings))
    rows = json.loads(command("score", study, "--json"))
    assert {row["origin"] for row in rows} == {"simulated"}
    assert mean_score(rows, metric="top1", n_way=40) > 8 / 40
