"""Each export in Chromium, started from its own folder."""

import re
import sys
from importlib.metadata import version

import numpy as np
import pytest
import yaml
from playwright.sync_api import expect

import eegsight
from benchmarks.browser import go_to
from eegsight.analysis.retrieval import picture_ranks
from eegsight.decode.preview import Previewer
from eegsight.figures.lab import Lab
from eegsight.sharing import exporting
from eegsight.sharing.screen import Screen
from tests.sharing.exports import CAPTION, NAME, SECRET, free_port, running, running_dockerfile

PIXELS = (
    "canvas => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data]"
)


def front_matter(folder):
    return yaml.safe_load((folder / "README.md").read_text("utf-8").split("---\n")[1])


def test_static(private, page, tmp_path):
    eegsight.share(private, tmp_path, kind="static", title=NAME)
    assert front_matter(tmp_path).items() >= {"sdk": "static", "title": NAME}.items()
    assert r"# \<img src=x onerror=alert(1)\> \*\*bold" in (tmp_path / "README.md").read_text(
        "utf-8"
    )
    assert not list(tmp_path.rglob("*.safetensors"))
    page.goto((tmp_path / "index.html").as_uri())
    expect(page.locator("h1")).to_have_text(NAME)
    expect(page.locator(".concept")).to_have_text(f"Seen: {NAME}")

    page.get_by_label("Participant").select_option("sub-02")
    page.locator(".strip button").nth(4).click()
    expect(page.locator(".concept")).to_have_text(f"Seen: {private.test.concepts[4]}")
    result = private.result("tdenet", 2)
    for alpha in (0.03, 0.98):
        for slider in page.get_by_role("slider").all():
            slider.fill(str(alpha))
        rank = picture_ranks(result, "full", alpha)[4]
        expect(page.locator(".rank")).to_have_text(f"Seen picture: rank {rank} of 6")
        wanted = np.asarray(
            Previewer(result, "full").picture(result.latents("full", "vae", alpha, 4))
        )
        shown = np.reshape(page.locator("canvas").evaluate(PIXELS), (*wanted.shape[:2], 4))
        assert np.abs(shown[..., :3] - wanted).mean() < 8  # A tiny VAE's noise compresses badly.
    expect(page.locator(".neighbours figure")).to_have_count(5)
    page.reload()
    expect(page.locator(".clip output")).to_have_text("0.98")
    page.get_by_label("Method").select_option("linear-contrastive")
    expect(page.get_by_role("slider")).to_have_count(0)

    page.get_by_text("Read the report").click()
    expect(page.get_by_text(CAPTION).first).to_be_visible()
    page.wait_for_load_state()
    widths = page.locator("img").evaluate_all("all => all.map(img => img.naturalWidth)")
    assert widths and all(widths)
    assert SECRET not in page.content() and "EEG patterns" not in page.content()
    expect(page.locator("h1")).to_have_text(f"{NAME}: report")
    assert "pictures are withheld" in page.content() and "before you share" not in page.content()
    page.get_by_role("link", name="Fusion lab").click()
    expect(page.locator("h1")).to_have_text(NAME)
    assert all("<head>" in file.read_text("utf-8") for file in tmp_path.glob("*.html"))


def test_docker(docker, without_torch, page):
    assert front_matter(docker.path).items() >= {"sdk": "docker", "app_port": 7860}.items()
    pins = (docker.path / "requirements.txt").read_text().split()
    assert f"streamlit=={version('streamlit')}" in pins
    assert all("==" in pin and "torch" not in pin for pin in pins)
    before = {file: file.read_bytes() for file in docker.path.glob("study/**/*.*")}
    with running_dockerfile(docker.path, sys.executable, without_torch) as url:
        page.goto(url)
        expect(page.locator(".concept")).to_have_text(f"Seen: {NAME}")
        go_to(page, "Study")
        expect(page.get_by_text("Left out: odd.png", exact=True)).to_be_visible()
        expect(page.get_by_text("Open another study")).to_have_count(0)
        page.goto(f"{url}/retrieval?method=linear-contrastive")
        page.get_by_text("Captions", exact=True).first.click()
        expect(page.get_by_text(CAPTION).first).to_be_visible()
    assert before == {file: file.read_bytes() for file in docker.path.glob("study/**/*.*")}


def test_gradio(private, unclip_folder, page, tmp_path):
    out = eegsight.share(private, tmp_path / "out", kind="gradio", title=NAME).path
    wanted = {"sdk": "gradio", "sdk_version": version("gradio"), "app_file": "app.py"}
    assert front_matter(out).items() >= wanted.items()
    # Stands for ZeroGPU's package, and notes each use of the GPU.
    (tmp_path / "spaces.py").write_text(
        "from pathlib import Path\n"
        "def GPU(work):\n"
        "    return lambda *given: (Path('used').write_text(repr(given)), work(*given))\n"
    )
    port = free_port()
    environment = {
        "GRADIO_SERVER_PORT": str(port),
        "EEGSIGHT_MODEL": str(unclip_folder),
        "EEGSIGHT_CACHE": str(tmp_path / "cache"),
        "SPACES_ZERO_GPU": "true",
        "PYTHONPATH": str(tmp_path),
    }
    with running([sys.executable, "app.py"], out, port, environment) as url:
        page.goto(url)
        expect(page.get_by_text(f"Seen: {NAME}")).to_be_visible()
        expect(page).to_have_title(NAME)
        page.get_by_label("Participant").click()
        page.get_by_role("option", name="sub-02").click()
        page.get_by_label("Picture", exact=True).click()
        expect(page.get_by_role("option").first).to_contain_text(NAME)
        page.get_by_role("option").nth(3).click()
        for slider, alpha in zip(page.get_by_role("slider").all(), ("0.27", "0.63"), strict=True):
            slider.fill(alpha)
        expect(page.get_by_text("Exploratory α")).to_be_visible()
        rank = picture_ranks(private.result("tdenet", 2), "full", 0.63)[3]
        expect(page.locator(".rank")).to_have_text(f"Seen picture: rank {rank} of 6.")
        page.get_by_role("button", name="Generate").click()
        expect(page.get_by_text("Stable UnCLIP, from EEG")).to_be_visible(timeout=90_000)
        expect(page.locator(".large img")).to_have_count(3)
    assert (out / "used").read_text() == repr((1, 3, {"vae": 0.27, "clip": 0.63}))


def test_gradio_offers_no_decoder_whose_model_it_cannot_find(private, tmp_path, caplog):
    """ZeroGPU loads the model at the start, so the Space would not come up."""
    eegsight.share(private, tmp_path, kind="gradio")
    assert "EEGSIGHT_MODEL" in caplog.text
    assert Screen(tmp_path).decoder_name is None
    assert Screen(tmp_path, "lab/model").decoder_name == "unclip"


def test_a_later_export_replaces_only_the_earlier_one(private, tmp_path):
    eegsight.share(private, tmp_path, kind="docker", include=["eeg"])
    assert list(tmp_path.rglob("evoked*.safetensors"))
    (tmp_path / "mine.txt").write_text("Kept")
    eegsight.share(private, tmp_path, kind="docker")
    assert not list(tmp_path.rglob("evoked*.safetensors")) and (tmp_path / "mine.txt").exists()

    (tmp_path / "app.py").write_text("Mine too")
    with pytest.raises(eegsight.EEGSightError, match=r"would replace app\.py"):
        eegsight.share(private, tmp_path, kind="gradio")
    assert (tmp_path / "app.py").read_text() == "Mine too" and (tmp_path / "Dockerfile").exists()
    (tmp_path / "app.py").unlink()
    eegsight.share(private, tmp_path, kind="gradio")
    assert not (tmp_path / "eegsight/_app").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "streamlit"}, "Choose from: static, docker, gradio"),
        ({"include": "all"}, "Choose from: eeg, pictures"),
        ({"methods": "nice"}, "no method 'nice'"),
        ({"public": True}, "Add --push"),
        ({"push": "space"}, "OWNER/space"),
        ({"push": "a/b/c"}, "cannot name a Space"),
    ],
)
def test_mistakes_write_nothing(private, tmp_path, options, message):
    with pytest.raises(eegsight.EEGSightError, match=message):
        eegsight.share(private, tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_another_folder_is_refused(private):
    with pytest.raises(eegsight.EEGSightError, match="neither empty nor an earlier export"):
        eegsight.share(private, private.path)


def test_a_missing_gradio_is_named(private, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "find_spec", lambda name: None)
    with pytest.raises(eegsight.EEGSightError, match=re.escape("[gradio]")):
        eegsight.share(private, tmp_path, kind="gradio")


def test_the_labs_curves_as_a_figure(private):
    result = private.result("tdenet", 1)
    top1 = Lab(result).curves_figure().data[-1]
    assert top1.y[30] == (picture_ranks(result, "full", top1.x[30]) == 1).mean()
