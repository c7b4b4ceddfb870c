import json
import subprocess
import time

import numpy as np
import pytest

import eegsight
from eegsight import EEGSightError
from eegsight.methods.registry import build_settings, read_config
from eegsight.methods.settings import TDENetSettings
from eegsight.pipeline import targets
from tests.helpers import FILES, as_options, cli, command, edit_recording

TEST_FILE = f"sub-01/{FILES['test']}"


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def last_picture(root):
    return sorted(root.glob("training_images/*/*"))[-1]


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda root: (root / TEST_FILE).unlink(), "eeg_test.npy is missing"),
        (lambda root: (root / TEST_FILE).write_bytes(b""), "eeg_test.npy is empty"),
        (lambda root: cut(root / TEST_FILE), "eeg_test.npy is cut off"),
        (lambda root: cut(last_picture(root)), "thing_005_3.png is unreadable"),
        (lambda root: last_picture(root).unlink(), "24 conditions, but .* has 23 pictures"),
        (
            lambda root: edit_recording(
                root / TEST_FILE, lambda eeg: eeg[4, 1, 3, :1].fill(np.inf)
            ),
            "eeg_test.npy has non-finite samples.*condition 4, repetition 1, electrode O1",
        ),
    ],
)
def test_bad_input_is_named_before_any_long_step(
    small, tiny, tmp_path, monkeypatch, damage, message
):
    monkeypatch.delattr(targets, "Extractor")
    damage(small)
    with pytest.raises(EEGSightError, match=message):
        eegsight.run("tdenet", small, tmp_path / "study", settings=tiny)
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"method": "tde"}, "no method 'tde'.*tdenet"),
        ({"subjects": "1,7"}, "sub-07.*sub-01"),
        ({"preset": "fast"}, "preset.*laptop"),
        ({"device": "cuda:99"}, "not available.*cpu"),
        ({"settings": {"epoch": 3}}, "no setting 'epoch'.*epochs"),
        ({"settings": {"graph.epochs": 0}}, "graph.epochs.*greater"),
        ({"settings": {"window": "100,300"}}, "in seconds"),
        ({"settings": {"channels": "Oz,Fz"}}, "no electrode Fz"),
    ],
)
def test_bad_options_name_the_choices(small, tmp_path, options, message):
    with pytest.raises(EEGSightError, match=message):
        eegsight.run(**{"method": "tdenet", "data": small, "out": tmp_path / "study"} | options)


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.toml", "seed = 3\n[graph]\nepochs = 2\n"),
        ("a.yaml", "\ufeffSeed: 3\r\n\r\ngraph:\r\n  epochs: 2\r\n"),
        ("a.json", '{"seed": 3, "graph.epochs": 2}'),
    ],
)
def test_settings_files(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    settings = build_settings(
        TDENetSettings, read_config(tmp_path / name), {"preset": "laptop", "epochs": "5"}
    )
    assert (settings.seed, settings.graph.batch_size) == (3, 32)
    assert [settings.capped(s).epochs for s in (settings.graph, settings.semantic)] == [2, 5]


def test_results_are_never_replaced_unasked(small, quick, tmp_path, monkeypatch):
    out, settings = tmp_path / "study", quick | {"vae": False}
    before = eegsight.run("linear", small, out, settings=settings).revision
    with monkeypatch.context() as patch:
        patch.delattr(targets, "Extractor")
        assert eegsight.run("linear", small, out, settings=settings).revision == before
    with pytest.raises(EEGSightError, match=r"other settings \(clip_penalty\).*--overwrite"):
        eegsight.run("linear", small, out, settings=settings | {"clip_penalty": 5})
    edit_recording(small / TEST_FILE, np.negative)
    with pytest.raises(EEGSightError, match="other data for sub-01"):
        eegsight.run("linear", small, out, settings=settings)
    assert eegsight.open_study(out).revision == before
    replaced = eegsight.run("linear", small, out, settings=settings, overwrite=True)
    assert replaced.revision != before
    assert {p.relative_to(out).as_posix() for p in out.glob("*/*")} == replaced.manifest.files()
    with pytest.raises(EEGSightError, match="neither empty nor a study"):
        eegsight.run("linear", small, small, settings=settings)


def test_a_killed_run_continues_to_the_same_study(study, planted, tiny, tmp_path):
    out, cache = tmp_path / "study", str(tmp_path / "cache")
    arguments = ["run", "tdenet", "--data", planted, "--out", out, "--device", "cpu"]
    arguments += as_options(tiny | {"epochs": 6})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EEGSIGHT_CACHE", cache)
        process = subprocess.Popen(command(*arguments))
    while not ((out / "manifest.json").exists() and eegsight.open_study(out).methods):
        assert process.poll() is None
        time.sleep(0.02)
    process.kill()
    process.wait()
    assert {row["subject"] for row in eegsight.score(out)} == {"sub-01"}

    done = cli(*arguments, "--json", EEGSIGHT_CACHE=cache)
    assert "Fitting for sub-01" not in done.stderr and "Fitting for sub-02" in done.stderr
    assert json.loads(done.stdout) == eegsight.score(study)
    assert eegsight.open_study(out).manifest == study.manifest


def test_a_mistake_ends_without_a_traceback(tmp_path):
    done = cli("score", tmp_path, "--json")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error:") and "is not a study" in done.stderr
