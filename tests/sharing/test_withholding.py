"""What leaves a study, and that the rest still works."""

import io
import shutil
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.numpy import load_file
from streamlit.testing.v1 import AppTest

import eegsight
from benchmarks.browser import APP
from eegsight.decode.decoders import usable_decoders
from eegsight.privacy import without_folders
from eegsight.sharing.disguises import name_tile, scramble
from eegsight.study.change import changing, store_arrays
from tests.sharing.exports import NAME, SECRET


def arrays_in(folder):
    return [item for f in folder.rglob("*.safetensors") for item in load_file(f).items()]


def pictures_in(*packs):
    return {zipfile.ZipFile(p).read(name) for p in packs for name in zipfile.ZipFile(p).namelist()}


def assert_same_scores(study, copy):
    before, after = (eegsight.score(own, everything=True) for own in (study, copy))
    assert before and after == [pytest.approx(row, abs=1e-5) for row in before]


@pytest.mark.parametrize("kind", ["docker", "gradio"])
def test_no_eeg_picture_or_path_leaves_by_default(private, kind, tmp_path):
    export = eegsight.share(private, tmp_path, kind=kind)
    arrays, tdenet = arrays_in(tmp_path), private.manifest.methods["tdenet"]
    assert not {"evoked", "weight_map", "amplitude"} & {name for name, _ in arrays}
    assert not (tmp_path / "study/models").exists()
    for key in tdenet.spaces.values():
        truth = private.targets(key).test
        for name, array in arrays:
            if array.shape == truth.shape and not name.startswith("latents/"):
                assert abs(np.corrcoef(array.ravel(), truth.ravel())[0, 1]) < 0.6, name
    manifest = private.manifest
    packs = manifest.test.pictures, manifest.test.thumbnails, manifest.train.thumbnails
    withheld = pictures_in(*(private.path / p for p in (*packs, tdenet.ceilings["vae"].pictures)))
    assert not withheld & pictures_in(*tmp_path.rglob("*.zip"))
    assert eegsight.open_study(tmp_path / "study").test.pictures[0] == name_tile(NAME, 384)
    for file in (path for path in tmp_path.rglob("*") if path.is_file()):
        for text in (SECRET, str(private.path.parents[1]), str(APP.parent)):
            assert text.encode() not in file.read_bytes(), file
    assert "EEG, also its averages" in export.left_out
    assert all(line in str(export) for line in export.included)


def test_scores_stay_the_same(private, docker):
    assert_same_scores(private, docker.path / "study")
    controls = {row["control"] for row in eegsight.score(docker.path / "study", everything=True)}
    assert {"ceiling", "floor", "permutation"} <= controls


def test_no_decoder_takes_scrambled_latents(private, docker):
    assert usable_decoders(private.result("tdenet", 1)) == ["unclip", "vae"]
    assert usable_decoders(eegsight.open_study(docker.path / "study").result("tdenet", 1)) == [
        "vae"
    ]


def test_every_view_of_the_copy_renders(docker, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["app.py", str(docker.path / "study")])
    monkeypatch.setenv("EEGSIGHT_PUBLIC", "1")

    def check():
        assert not app.run().exception
        assert app.get("html")
        assert not [e for e in app.get("html") if 'class="es-notice problem' in e.proto.body]

    for method in ("tdenet", "linear-contrastive"):
        app = AppTest.from_file(str(APP), default_timeout=120)
        app.query_params["method"] = method
        app.run()
        for page in APP.parent.glob("pages/*.py"):
            app.switch_page(f"pages/{page.name}")
            check()
            for view in app.segmented_control[0].options[1:] if app.segmented_control else ():
                assert view != "Open another study"
                if view != "UMAP":  # It compiles for half a minute, and reads what t-SNE reads.
                    app.segmented_control[0].set_value(view)
                    check()


def test_a_public_error_names_no_server_path(docker, monkeypatch, tmp_path):
    study = shutil.copytree(docker.path / "study", tmp_path / SECRET / "study")
    for file in study.glob("arrays/tdenet*"):
        file.unlink()
    monkeypatch.setattr(sys, "argv", ["app.py", str(study)])
    monkeypatch.setenv("EEGSIGHT_PUBLIC", "1")
    app = AppTest.from_file(str(APP), default_timeout=60).run()
    shown = "".join(element.proto.body for element in app.get("html"))
    assert "missing or damaged" in shown and SECRET not in shown and str(tmp_path) not in shown


@pytest.mark.parametrize("fixture", ["private", "aligned", "taught"])
def test_asking_for_everything_loses_no_array(fixture, request, tmp_path):
    """When this fails for a new array, decide what it holds in sharing/withholding.py."""
    study = request.getfixturevalue(fixture)
    eegsight.share(study, tmp_path, kind="docker", include="EEG, pictures")
    before, after = (
        sorted((name, array.tobytes()) for name, array in arrays_in(folder))
        for folder in (study.path, tmp_path)
    )
    assert before == after
    assert pictures_in(*study.path.rglob("*.zip")) == pictures_in(*tmp_path.rglob("*.zip"))


def test_the_pretraining_trace_is_eeg(aligned, tmp_path):
    eegsight.share(aligned, tmp_path, kind="docker", include="pictures")
    assert "pretraining/trace" in dict(arrays_in(aligned.path))
    assert not [name for name, _ in arrays_in(tmp_path) if name.startswith(("pretr", "evoked"))]
    assert_same_scores(aligned, tmp_path / "study")


def test_simulated_eeg_and_free_pictures_stay_but_an_unknown_array_does_not(study_copy, tmp_path):
    with changing(study_copy) as manifest:
        manifest.origin, manifest.licence.redistributable = "simulated", True
        entry = manifest.methods["tdenet"].results["sub-01"]
        arrays = load_file(study_copy / entry.arrays) | {"single_trials": np.ones(3)}
        entry.arrays = store_arrays(study_copy, "more", arrays)
    (study_copy / "NOTICE.md").write_text("Credit")
    (study_copy / "diary.txt").write_text("Private")
    out = eegsight.share(study_copy, tmp_path / "out", kind="docker").path
    names = dict(arrays_in(out))
    assert "evoked" in names and "amplitude" in names and "single_trials" not in names
    copy, original = eegsight.open_study(out / "study"), eegsight.open_study(study_copy)
    assert copy.test.pictures[0] == original.test.pictures[0]
    assert (out / "NOTICE.md").exists() and not list(out.rglob("diary.txt"))


def test_the_imported_atm_study_keeps_its_scores(atm_study, tmp_path):
    eegsight.share(atm_study, tmp_path, kind="docker")
    assert_same_scores(atm_study, tmp_path / "study")


@given(st.integers(64, 700), st.integers(0, 2**128))
def test_scrambling_keeps_products_and_correlations_only(width, secret):
    latents = np.random.default_rng(width).normal(size=(20, width)) + 0.2
    first, second = scramble(latents[:10], secret), scramble(latents[10:], secret)
    both = np.vstack([first, second])
    np.testing.assert_allclose(both @ both.T, latents @ latents.T, atol=1e-3)
    np.testing.assert_allclose(np.corrcoef(both), np.corrcoef(latents), atol=1e-5)
    assert abs(np.corrcoef(both.ravel(), latents.ravel())[0, 1]) < 0.2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/anna/captions.csv", "captions.csv"),
        ("Read from /home/Smith, Anna (2)/c.csv today", "Read from c.csv today"),
        (r"See C:\Users\Anna B\c.csv", "See c.csv"),
        (r"(\\server\lab\c.csv)", "(c.csv)"),
        ("'~/lab/c.csv'", "'c.csv'"),
        ("../lab/c.csv", "c.csv"),
        ("file:///home/anna/c.csv", "c.csv"),
        ("timm/resnet50_clip.openai", None),
        ("From https://example.org/a/b, 1 / 2 and/or more", None),
    ],
)
def test_paths_lose_their_folders(text, expected):
    assert without_folders({"notes": [text]}) == {"notes": [expected or text]}


@pytest.mark.parametrize("concept", ["", "aircraft carrier", "猫", "W" * 300])
def test_any_name_fits_its_tile(concept):
    tile = np.asarray(Image.open(io.BytesIO(name_tile(concept, 112))).convert("L"))
    assert tile.shape == (112, 112)
    assert max(tile[[0, -1]].max(), tile[:, [0, -1]].max()) < 130


def test_tiles_show_letters_beyond_ascii():
    assert len({name_tile(letter, 112) for letter in "éßłжλ"}) == 5
