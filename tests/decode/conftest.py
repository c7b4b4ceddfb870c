import shutil
from pathlib import Path

import pytest

import eegsight
from eegsight.study.change import changing
from eegsight.targets.spaces import PRESETS
from tests import helpers


@pytest.fixture(scope="session")
def paper_study(unclip_folder, tmp_path_factory):
    """TDE-Net in a tiny Stable UnCLIP's spaces, and its data: two participants, six pictures."""
    root = tmp_path_factory.mktemp("paper")
    colours = helpers.write_pictures(root / "data", 40, 6)
    for number in (1, 2):
        helpers.write_participant(root / f"data/sub-0{number}", colours, (2, 4), seed=number)
    settings = dict.fromkeys(("clip_model", "vae_model"), str(unclip_folder))
    settings |= {"preset": "paper", "epochs": 1, "window": (0.05, 0.35)}
    with pytest.MonkeyPatch.context() as patch:
        small = PRESETS["paper"]["vae"].model_copy(update={"size": 64})
        patch.setitem(PRESETS["paper"], "vae", small)
        eegsight.run("tdenet", root / "data", root / "study", settings=settings, device="cpu")
    return root


@pytest.fixture
def paper(paper_study, tmp_path, monkeypatch):
    """A copy of that study, as on a computer with an empty cache, at α = 0.5."""
    monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path / "cache"))
    study = Path(shutil.copytree(paper_study / "study", tmp_path / "study"))
    with changing(study) as manifest:
        for fusion in manifest.methods["tdenet"].fusion.values():
            fusion.alpha = 0.5
    return study


@pytest.fixture
def generate(paper, paper_study, unclip_folder):
    defaults = {"model": unclip_folder, "steps": 2, "device": "cpu", "metrics": "pixcorr,ssim"}
    defaults |= {"images": paper_study / "data"}
    return lambda **options: eegsight.generate(paper, **defaults | options)
