"""The tutorials' own commands, on small data, with tiny models and a loopback server."""

import re
import shlex
from pathlib import Path

import mne
import numpy as np
import pytest
from typer.testing import CliRunner

import eegsight
from eegsight.cli.main import app
from eegsight.data.montage import POSTERIOR
from eegsight.reporting import writing
from tests import helpers
from tests.downloads import server as stand_in
from tests.downloads.conftest import published, published_pictures  # noqa: F401

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture
def follow(tiny, teachers, tmp_path, monkeypatch):
    """Runs every command of a tutorial. Only the options that make it small are added."""
    monkeypatch.chdir(tmp_path)
    # Drawing is the report's slow part, and has its own tests.
    monkeypatch.setattr(
        writing, "METHOD_SOURCES", (writing.scores.arms, writing.trust.control_scores)
    )
    clip = {"clip_model": tiny["clip_model"]}
    brief = clip | {"epochs": 1}
    settings = {
        "linear": clip | {"vae_model": tiny["vae_model"]},
        "tdenet": brief | {"vae_model": tiny["vae_model"]},
        "mindalign": brief | {"pretraining.width": 8},
        "nice": brief,
        "dual-teacher": teachers | {"epochs": 1, "window": "0,0.3"},
    }

    def run(page):
        blocks = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
        for line in "".join(blocks).splitlines():
            _, command, *words = shlex.split(line)
            method = next((word for word in words if word in settings), "mindalign")
            added = {
                "download": ["--subjects", "1,2"],
                "run": helpers.as_options(settings[method]),
                "sweep": helpers.as_options(settings[method]),
                "generate": ["--model", tiny["vae_model"], "--metrics", "pixcorr,ssim"],
                "predict": helpers.as_options(clip),
            }
            done = CliRunner().invoke(
                app, [command, *words, *added.get(command, [])], catch_exceptions=False
            )
            assert done.exit_code == 0, done.output

    return run


def test_reproducing_both_papers(follow, published, monkeypatch):  # noqa: F811
    second = {
        address.replace("sub-01", "sub-02"): stand_in.at_250_hz(count, seed=2)
        for address, count in (
            (stand_in.TRAINING_250, stand_in.N_TRAIN),
            (stand_in.TEST_250, stand_in.N_TEST),
        )
    }
    with stand_in.Server(published | second) as server:
        monkeypatch.setenv("EEGSIGHT_MIRROR", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        follow("tutorial-papers.md")
        server.shutdown()
    page = Path("tdenet-report/report.html").read_text("utf-8")
    assert "PixCorr" in page
    methods = eegsight.open_study("mindalign-study").manifest.methods
    assert {name: len(own.sweeps) for name, own in methods.items()} == {
        "mindalign": 1,
        "nice": 0,
        "mindalign-across": 0,
        "linear": 3,
    }


def test_decoding_your_own_experiment(follow, tmp_path):
    colours, rng = (
        helpers.write_pictures(tmp_path / "made", 120, 0)["train"],
        np.random.default_rng(0),
    )
    (tmp_path / "lab/sub-01").mkdir(parents=True)
    pictures = sorted(
        (tmp_path / "made/training_images").rename(tmp_path / "lab/pictures").glob("*/*")
    )
    shown = rng.permutation(np.tile(np.arange(120), 3))
    onsets, patterns = (
        500 + 110 * np.arange(len(shown)),
        rng.normal(size=(12, 17, 1)) * np.sin(np.arange(20) / 3),
    )
    data = rng.normal(size=(17, onsets[-1] + 500))
    for onset, row in zip(onsets, shown, strict=True):
        data[:, onset + 10 : onset + 30] += np.tensordot(colours[row], patterns, 1)
    raw = mne.io.RawArray(
        1e-5 * data, mne.create_info(list(POSTERIOR), 100, "eeg"), verbose="error"
    )
    raw.set_annotations(
        mne.Annotations(onsets / 100, 0, [f"Stimulus/S{row + 1:3d}" for row in shown])
    )
    raw.export("lab/sub-01/run1.vhdr", verbose="error")
    Path("lab/events.csv").write_text(
        "event,picture\n" + "".join(f"{n},{p.name}\n" for n, p in enumerate(pictures, 1))
    )
    events = np.column_stack([onsets[:2], [0, 0], [1, 1]])
    mne.Epochs(raw, events, tmin=-0.2, tmax=0.8, baseline=None, verbose="error").save(
        "new-epo.fif", verbose="error"
    )

    follow("tutorial-experiment.md")
    rows = eegsight.score("study", everything=True)
    (p,) = (
        r["p"]
        for r in rows
        if (r["method"], r["metric"], r["control"]) == ("linear", "top5", "permutation")
    )
    assert p < 0.01
    assert sorted(path.name for path in Path("decoded").glob("*.png")) == ["000.png", "001.png"]
