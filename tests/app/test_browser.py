"""The app in Chromium, with a server that cannot import PyTorch."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import eegsight
from benchmarks.browser import IDLE, PAGE_CONTENT, chromium, go_to, serving
from eegsight.analysis.evoked import read_evoked
from eegsight.analysis.retrieval import picture_ranks, picture_similarities
from pretrained.rebuild import DEMO
from tests.helpers import write_pictures

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def demo(without_torch):
    with serving(environment=without_torch) as (url, _):
        yield url


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(viewport={"width": 1366, "height": 900}), []
    page.on("pageerror", lambda error: problems.append(error))
    local = re.compile(r"http://127\.0\.0\.1:|data:|blob:")
    page.route(
        lambda url: not local.match(url),
        lambda route: (problems.append(route.request.url), route.abort()),
    )
    yield page
    assert page.get_by_test_id("stException").count() == 0
    page.close()
    assert not problems


def hold_at(page, slider, alpha):
    """Press the thumb and move it, without letting go."""
    box = slider.bounding_box()
    start, end = (
        box["x"] + 8 + (box["width"] - 16) * a for a in (float(slider.input_value()), alpha)
    )
    page.mouse.move(start, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(end, box["y"] + box["height"] / 2, steps=8)


def test_a_deep_link_and_every_page(demo, page):
    page.goto(f"{demo}/geometry?subject=sub-03&picture=5")
    expect(page.locator(".es-title h1")).to_have_text("Geometry")
    assert page.get_by_text("Page not found").count() == 0
    for title, content in PAGE_CONTENT.items():
        go_to(page, title)
        expect(page.locator(content).first).to_be_visible()
        expect(page.locator(".es-badge")).to_have_text("Simulated EEG")
        expect(page).to_have_url(re.compile("subject=sub-03&picture=5"))
        assert page.get_by_test_id("stException").count() == 0


def test_both_sliders_are_live_while_dragged(demo, page):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(demo)
    page.get_by_title("camera", exact=True).first.click()
    expect(page.locator(".concept")).to_have_text("Seen: camera")
    result = eegsight.open_study(DEMO).result("tdenet", 1)
    row = result.study.test.concepts.index("camera")
    watched = {
        "vae": lambda: page.locator("canvas").evaluate("canvas => canvas.toDataURL()"),
        "clip": lambda: page.locator(".clip .stage").inner_text(),
    }
    for space, shown in watched.items():
        page.wait_for_selector(IDLE)
        card, before = page.locator(f".card.{space}"), shown()
        expect(card.locator(".status")).to_have_text("frozen")
        marker = card.locator("circle").first.get_attribute("cx")
        sent.clear()
        hold_at(page, card.get_by_role("slider"), 0.97)
        assert shown() != before and not sent
        assert card.locator("circle").first.get_attribute("cx") != marker
        expect(card.locator(".status")).to_have_text("exploratory")
        page.mouse.up()
        expect(page).to_have_url(re.compile(f"alpha_{space}=0.97"))
    rank = picture_ranks(result, "full", 0.97)[row]
    expect(page.locator(".rank")).to_have_text(f"Seen picture: rank {rank} of 80")

    go_to(page, "Geometry")
    expect(page.get_by_text("Exploratory α CLIP = 0.97")).to_be_visible()
    go_to(page, "Fusion lab")
    page.reload()
    expect(page.locator(".clip output")).to_have_text("0.97")
    page.locator(".clip .reset").click()
    expect(page.locator(".clip .status")).to_have_text("frozen")
    expect(page).not_to_have_url(re.compile("alpha_clip"))


def test_clicking_a_point_shows_its_picture(demo, page):
    page.goto(f"{demo}/geometry")
    page.get_by_text("t-SNE", exact=True).click()
    page.locator(".scatterlayer .trace").nth(1).locator(".point").nth(30).click(force=True)
    expect(page).to_have_url(re.compile(r"picture=\d+"))
    row = int(re.search(r"picture=(\d+)", page.url)[1])
    expect(page.locator(".gallery b")).to_have_text(eegsight.open_study(DEMO).test.concepts[row])


def test_the_imported_atm_study_can_be_browsed(atm_study, without_torch, page):
    with serving(atm_study, environment=without_torch) as (url, _):
        page.goto(url)
        expect(page.locator(".rank")).to_contain_text("of 200")
        expect(page.locator(".es-badge")).to_have_text("Recorded EEG")
        go_to(page, "Ablations")
        page.get_by_text("Participants", exact=True).click()
        expect(page.locator("tr", has_text="sub-08")).to_contain_text("0.3600.725")
        go_to(page, "Brain")
        expect(page.get_by_text("imported without their EEG")).to_be_visible()


def test_names_stay_text(tmp_path, page):
    name = "<img src=x onerror=alert(1)> **bold**"
    write_pictures(tmp_path, 0, 6)
    folder = min(tmp_path.glob("test_images/*"))
    folder.rename(folder.with_name(f"00001_{name}"))
    eegsight.import_latents(np.eye(6), np.eye(6), tmp_path, tmp_path / "study", subject=name)
    with serving(tmp_path / "study") as (url, _):
        page.goto(url)
        expect(page.locator(".concept")).to_have_text(f"Seen: {name}")
        for title in ("Reconstructions", "Study"):
            go_to(page, title)
            expect(page.get_by_text(name, exact=True).first).to_be_visible()
            assert page.locator("img[src=x]").count() == 0


def test_captions_stay_text(small, brief, tmp_path, page):
    caption = "<img src=x onerror=alert(1)> **bold** $x$"
    (path := tmp_path / "captions.json").write_text(
        json.dumps([f"{caption} {n}" for n in range(30)])
    )
    eegsight.run(
        "nice", small, tmp_path / "study", settings=brief | {"epochs": 1, "captions": str(path)}
    )
    with serving(tmp_path / "study") as (url, _):
        page.goto(f"{url}/retrieval")
        page.get_by_text("Captions", exact=True).click()
        expect(page.get_by_text(f"{caption} 24", exact=True)).to_be_visible()
        assert page.locator("img[src=x]").count() == 0


def test_an_upload_is_decoded_without_pytorch(demo, page, tmp_path):
    study = eegsight.open_study(DEMO)
    evoked = read_evoked(study.result(study.methods[0], 1))
    np.savez(
        path := tmp_path / "mine.npz",
        data=evoked.data[:3],
        ch_names=evoked.channels,
        times=evoked.times,
    )
    best = picture_similarities(
        result := study.result("linear", 1), result.latents("anchor")
    ).argmax(1)
    page.goto(f"{demo}/study")
    page.get_by_text("Decode an upload").click()
    page.locator("input[type=file]").set_input_files(path)
    for query in range(3):
        found = page.locator(".gallery section").nth(query)
        expect(found).to_contain_text(f"1. {study.test.concepts[best[query]]}")
    (damaged := tmp_path / "damaged.npy").write_bytes(b"not an array")
    page.locator("input[type=file]").set_input_files(damaged)
    expect(page.locator(".es-notice.problem")).to_contain_text(re.compile("^damaged.npy"))
