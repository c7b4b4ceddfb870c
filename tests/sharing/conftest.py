import csv

import pytest

import eegsight
from benchmarks.browser import chromium
from eegsight.study.change import changing
from eegsight.targets.spaces import PRESETS
from tests import helpers
from tests.sharing.exports import CAPTION, NAME, SECRET, watched_page


@pytest.fixture(scope="session")
def private(unclip_folder, tiny, tmp_path_factory):
    """Recorded EEG and undeclared pictures in Stable UnCLIP's spaces, with markup and paths."""
    root = tmp_path_factory.mktemp("private") / SECRET
    data, study, short = root / "data", root / "study", {"epochs": 1, "window": (0.05, 0.35)}
    colours = helpers.write_pictures(data, 40, 6)
    folder = min(data.glob("test_images/*"))
    folder.rename(folder.with_name(f"00001_{NAME}"))
    for number in (1, 2):
        helpers.write_participant(data / f"sub-0{number}", colours, (2, 4), seed=number)
    with (root / "captions.csv").open("w", newline="") as file:
        rows = [(p.name, f"{CAPTION} {p.stem}") for p in data.glob("*_images/*/*.png")]
        csv.writer(file).writerows([("picture", "caption"), *rows])
    settings = short | dict.fromkeys(("clip_model", "vae_model"), str(unclip_folder))
    with pytest.MonkeyPatch.context() as patch:
        small = PRESETS["paper"]["vae"].model_copy(update={"size": 64})
        patch.setitem(PRESETS["paper"], "vae", small)
        settings |= {"preset": "paper", "decode": False, "resamples": 2}
        eegsight.run("tdenet", data, study, settings=settings, device="cpu")
    options = {"model": unclip_folder, "decoders": "vae", "metrics": "pixcorr", "images": data}
    eegsight.generate(study, subjects=1, arms="full", device="cpu", **options)
    settings = short | {"clip_model": tiny["clip_model"], "captions": str(root / "captions.csv")}
    eegsight.run("linear-contrastive", data, study, subjects=1, settings=settings, device="cpu")
    eegsight.sweep(
        "regions", data, study, method="linear-contrastive", values=["occipital"], settings=settings
    )
    with changing(study) as manifest:
        tdenet = manifest.methods["tdenet"]
        tdenet.results["sub-01"].notes.append(f"Left out: {data}/odd.png")
        manifest.methods["linear-contrastive"].captions.source = str(root / "captions.csv")
    return eegsight.open_study(study)


@pytest.fixture(scope="session")
def docker(private, tmp_path_factory):
    return eegsight.share(private, tmp_path_factory.mktemp("docker"), kind="docker")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page
