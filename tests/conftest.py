import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import eegsight
from tests import helpers, tiny_models

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EEGSIGHT_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


@pytest.fixture(scope="session")
def reference_data():
    if not (folder := os.environ.get("EEGSIGHT_REFERENCE_DATA")):
        pytest.skip("EEGSIGHT_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Settings that swap in tiny models."""
    folder = tmp_path_factory.mktemp("models")
    tiny_models.vae().save_pretrained(folder / "vae")
    return {
        "preset": "laptop",
        "clip_model": str(tiny_models.open_clip_model(folder / "clip")),
        "vae_model": str(folder / "vae"),
    }


@pytest.fixture(scope="session")
def unclip_folder(tmp_path_factory):
    tiny_models.unclip_pipeline().save_pretrained(folder := tmp_path_factory.mktemp("unclip"))
    return folder


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """Two participants, 240 training and 30 test pictures. Read only."""
    root = tmp_path_factory.mktemp("planted")
    colours = helpers.write_pictures(root, 240, 30)
    for number in (1, 2):
        helpers.write_participant(root / f"sub-{number:02d}", colours, seed=number)
    return root


@pytest.fixture
def small(tmp_path):
    """One participant, 24 training and 6 test pictures, free to damage."""
    root = tmp_path / "data"
    helpers.write_participant(root / "sub-01", helpers.write_pictures(root, 24, 6), (2, 4))
    return root


@pytest.fixture(scope="session")
def quick(tiny):
    return tiny | {"epochs": 2, "window": (0.05, 0.35)}


@pytest.fixture(scope="session")
def study(planted, tiny, tmp_path_factory):
    """TDE-Net on the planted data. Read only."""
    out = tmp_path_factory.mktemp("studies") / "planted"
    return eegsight.run("tdenet", planted, out, settings=tiny | {"epochs": 6}, device="cpu")


@pytest.fixture(scope="session")
def brief(tiny):
    """MindAlign's settings, with a short window, a small decoder and few epochs."""
    pretraining = {"epochs": 2, "width": 16, "depth": 1}
    return {
        "clip_model": tiny["clip_model"],
        "window": (0.05, 0.35),
        "epochs": 25,
        "pretraining": pretraining,
    }


@pytest.fixture(scope="session")
def aligned(planted, brief, tmp_path_factory):
    """MindAlign on the planted data. Read only."""
    return eegsight.run("mindalign", planted, tmp_path_factory.mktemp("aligned"), settings=brief)


@pytest.fixture(scope="session")
def teachers(tiny, tmp_path_factory):
    dino = tiny_models.dinov2(tmp_path_factory.mktemp("dino"))
    models = {"clip_model": tiny["clip_model"], "dino_model": str(dino), "dino_blocks": 2}
    return models | {"window": (0.05, 0.35), "epochs": 8}


@pytest.fixture(scope="session")
def taught(planted, teachers, tmp_path_factory):
    """The dual teacher on the first planted participant. Read only."""
    out = tmp_path_factory.mktemp("taught")
    return eegsight.run("dual-teacher", planted, out, subjects=1, settings=teachers)


@pytest.fixture(scope="session")
def without_torch(tmp_path_factory):
    """The environment of a process for which PyTorch is not installed."""
    folder = tmp_path_factory.mktemp("without_torch")
    (folder / "sitecustomize.py").write_text(
        "from importlib.machinery import PathFinder\n"
        "find = PathFinder.find_spec\n"
        "PathFinder.find_spec = lambda name, *rest: None if name == 'torch' else find(name, *rest)"
    )
    return {"PYTHONPATH": str(folder)}


@pytest.fixture
def study_copy(study, tmp_path):
    return Path(shutil.copytree(study.path, tmp_path / "copy"))


@pytest.fixture(scope="session")
def atm_study(reference_data, tmp_path_factory):
    atm, out = reference_data / "atm-sub-08", tmp_path_factory.mktemp("studies") / "atm"
    done = helpers.cli(
        *("import", "--predicted", atm / "ATM_S_eeg_features_sub-08_test.pt"),
        *("--targets", f"{atm / 'ViT-H-14_features_test.pt'}:img_features"),
        *("--images", reference_data / "things/test_images", "--out", out, "--subject", 8),
    )
    assert done.returncode == 0, done.stderr
    return out
