import json
import shutil

import numpy as np
import pytest

import eegsight
from eegsight import EEGSightError
from eegsight.analysis.retrieval import picture_ranks
from eegsight.analysis.sweeps import read_sweep
from eegsight.data.montage import THINGS_EEG2
from eegsight.data.regions import REGIONS, in_region
from eegsight.pipeline import sweeping
from tests import helpers, tiny_models


@pytest.fixture(scope="module")
def located(tmp_path_factory):
    """A signal at 10 Hz, from 0.3 to 0.6 s, in the temporal electrodes, and nowhere else."""
    root, rng = tmp_path_factory.mktemp("located"), np.random.default_rng(0)
    colours = helpers.write_pictures(root, 240, 30)
    channels = [
        "F3",
        "F4",
        "Cz",
        "C3",
        "Pz",
        "P3",
        "O1",
        "O2",
        "T7",
        "T8",
        "TP7",
        "TP8",
        "FT7",
        "FT8",
    ]
    envelope = np.sin(np.pi * (helpers.TIMES - 0.3) / 0.3) * (abs(helpers.TIMES - 0.45) < 0.15)
    waves = envelope * np.array([f(2 * np.pi * 10.5 * helpers.TIMES) for f in (np.sin, np.cos)])
    patterns = np.zeros((12, len(channels), 100))
    patterns[:, 8:] = 0.7 * rng.normal(size=(12, 6, 2)) @ waves
    for (split, name), count in zip(helpers.FILES.items(), (2, 8), strict=True):
        signal = np.tensordot(colours[split], patterns, 1)[:, None]
        noise = rng.normal(size=(len(signal), count, *signal.shape[2:]))
        helpers.write_recording(root / "sub-01" / name, signal + noise, channels)
    return root


def top5(study, method, kind):
    sweep = read_sweep(study, method, kind)
    return {label: (sweep.ranks["pictures"][label] <= 5).mean() for label in sweep.cells}


def mean_rank(study, method, kind):
    sweep = read_sweep(study, method, kind)
    return {label: sweep.ranks["pictures"][label].mean() for label in sweep.cells}


@pytest.mark.parametrize("method", ["linear", "nice"])
def test_the_analyses_find_the_planted_window_region_and_band(method, located, tiny, tmp_path):
    settings = {"clip_model": tiny["clip_model"], "window": (0.1, 0.7), "epochs": 6}
    for kind in ("sliding", "regions", "bands"):
        study = eegsight.sweep(kind, located, tmp_path, method=method, settings=settings)
    windows, regions, bands = (mean_rank(study, method, k) for k in ("sliding", "regions", "bands"))
    assert min(windows, key=windows.get) in ("300–400 ms", "400–500 ms", "500–600 ms")
    assert min(windows["100–200 ms"], windows["600–700 ms"]) > 11  # Chance is 15.5.
    assert regions.pop("temporal") < 8 < 11 < min(regions.values())
    assert min(bands, key=bands.get) == "alpha"
    assert min(bands["delta"], bands["gamma"]) > 11


def test_a_linear_cell_equals_a_run_with_its_settings(located, tiny, tmp_path):
    settings = {"clip_model": tiny["clip_model"], "vae": False}
    swept = eegsight.sweep("windows", located, tmp_path, method="linear", settings=settings)
    growing, shrinking = top5(swept, "linear", "cumulative"), top5(swept, "linear", "post-onset")
    assert growing["0–300 ms"] < 0.4 < 0.7 < growing["0–600 ms"]
    assert shrinking["600–800 ms"] < 0.4 < 0.7 < shrinking["300–800 ms"]
    alone = eegsight.run(
        "linear", located, tmp_path, name="late", settings=settings | {"window": "0.5,0.8"}
    )
    np.testing.assert_array_equal(
        read_sweep(swept, "linear", "post-onset").ranks["pictures"]["500–800 ms"][0],
        picture_ranks(alone.result("late", 1), "anchor"),
    )


def test_every_ablation_changes_the_fit_and_none_is_repeated(
    small, brief, tiny, tmp_path, monkeypatch
):
    (captions := tmp_path / "mine.json").write_text(json.dumps([f"thing {n}" for n in range(30)]))
    other = tiny_models.open_clip_model(tmp_path / "other-clip", seed=1)
    out, settings = tmp_path / "out", brief | {"epochs": 1}
    asked = {
        "modules": None,
        "transfer": None,
        "decoder-width": [8],
        "decoder-depth": [2],
        "mask-ratio": [0.75],
        "text-alpha": [0, 0.7],
        "captions": [captions],
        "backbone": [other],
    }
    for kind, values in asked.items():
        study = eegsight.sweep(kind, small, out, values=values, settings=settings)
    cells = study.manifest.methods["mindalign"].sweeps
    assert [len(cells[kind]) for kind in asked] == [6, 3, 1, 1, 1, 2, 1, 1]
    assert len({cell.key for own in cells.values() for cell in own.values()}) == 16
    assert str(tmp_path) not in (out / "manifest.json").read_text()
    transfer = read_sweep(study, "mindalign", "transfer").ranks
    for gallery in ("pictures", "captions"):
        np.testing.assert_array_equal(transfer[gallery]["all"], transfer[gallery]["unchanged"])

    monkeypatch.delattr(sweeping, "score_cell")
    stored = eegsight.sweep("modules", small, out, settings={"clip_model": tiny["clip_model"]})
    assert stored.manifest == study.manifest


def test_cells_that_the_data_lacks_are_left_out_with_their_reason(small, tiny, tmp_path):
    settings = helpers.as_options({"clip_model": tiny["clip_model"], "sfreq": 80})
    options = (
        "--method",
        "linear",
        "--data",
        small,
        "--out",
        tmp_path / "out",
        "--json",
        *settings,
    )
    done = helpers.cli("sweep", "bands", *options)
    assert "Nyquist" in done.stderr
    assert {row["cell"] for row in json.loads(done.stdout)} == {
        "unchanged",
        "delta",
        "theta",
        "alpha",
        "beta",
    }
    study = eegsight.sweep(
        "regions",
        small,
        tmp_path / "out",
        method="linear",
        settings={"clip_model": tiny["clip_model"]},
    )
    assert list(read_sweep(study, "linear", "regions").skipped) == [
        "frontal",
        "central",
        "temporal",
    ]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("everything", {}, "no sweep 'everything'"),
        ("modules", {"method": "linear"}, "needs --method mindalign"),
        ("decoder", {"method": "nice"}, "no pretraining"),
        ("windows", {"method": "tdenet"}, "--method linear"),
        ("backbone", {}, "needs --values"),
        ("windows", {"values": [1]}, "takes no --values"),
        ("mask-ratio", {"values": [2]}, "mask_ratio"),
        ("regions", {"values": ["frontal"]}, "none of the regions"),
    ],
)
def test_mistakes_are_named_before_any_fit(kind, options, message, small, tiny, tmp_path):
    with pytest.raises(EEGSightError, match=message):
        eegsight.sweep(
            kind, small, tmp_path / "out", settings={"clip_model": tiny["clip_model"]}, **options
        )
    assert not (tmp_path / "out").exists()


def test_the_regions_share_out_every_electrode_once():
    found = {region: in_region(region, THINGS_EEG2) for region in REGIONS}
    assert sorted(name for names in found.values() for name in names) == sorted(THINGS_EEG2)
    assert set(found["occipital"]) == {"O1", "Oz", "O2", "PO7", "PO3", "POz", "PO4", "PO8"}
    assert in_region("temporal", ["MLT11-1609", "MRO22", "ft9", "FC1"]) == ["MLT11-1609", "ft9"]


def test_a_failed_or_partial_cell_hides_no_other(planted, brief, tmp_path):
    options = {"method": "linear-contrastive", "settings": brief | {"epochs": 1}}
    eegsight.sweep("bands", planted, tmp_path, values=["4-8", "8-13"], **options)
    study = eegsight.sweep("bands", planted, tmp_path, values=["13-30"], subjects=1, **options)
    sweep = read_sweep(study, "linear-contrastive", "bands")
    assert (list(sweep.cells), len(sweep.subjects), list(sweep.skipped)) == (
        ["4-8", "8-13"],
        2,
        ["13-30"],
    )
    (empty := tmp_path / ".empty").mkdir()
    with pytest.raises(EEGSightError, match="could not be loaded"):
        eegsight.sweep("backbone", planted, tmp_path, values=[empty], **options)
    assert list(eegsight.open_study(tmp_path).manifest.methods["linear-contrastive"].sweeps) == [
        "bands"
    ]
    with pytest.raises(EEGSightError, match="again with --set clip_model"):
        eegsight.sweep("bands", planted, tmp_path, method="linear-contrastive")


def test_a_cell_follows_the_data_that_it_alone_reads(small, brief, tmp_path):
    shutil.copytree(small / "sub-01", small / "sub-02")

    def calibrated():
        options = {"leave_out": 1, "values": np.array([9.0]), "settings": brief | {"epochs": 1}}
        study = eegsight.sweep("adaptation", small, tmp_path / "out", method="nice", **options)
        return read_sweep(study, "nice-across", "adaptation").ranks["pictures"][
            "calibrated, 0.16 min"
        ]

    before = calibrated()
    helpers.edit_recording(small / "sub-01" / helpers.FILES["train"], lambda eeg: eeg + 50)
    assert not np.array_equal(before, calibrated())


def test_cells_reuse_the_stored_methods_fits(small, brief, tmp_path, monkeypatch):
    settings = brief | {"epochs": 1}
    eegsight.run("mindalign", small, tmp_path / "out", settings=settings)
    monkeypatch.setattr("eegsight.models.training.set_rate", None)  # Any training would call it.
    local = {"clip_model": brief["clip_model"]}
    study = eegsight.sweep("transfer", small, tmp_path / "out", values=["all"], settings=local)
    assert read_sweep(study, "mindalign", "transfer").subjects == ["sub-01"]
