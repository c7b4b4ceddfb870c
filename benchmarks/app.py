"""The app on ten participants × 200 pictures × 36,864 values, as Chromium sees it."""

import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.browser import APP, IDLE, PAGE_CONTENT, chromium, serving
from benchmarks.synthetic import full_size_study
from benchmarks.timing import Row, peak_memory, row

PAGE_BUDGET, FRAME_BUDGET = 0.5, 0.016
READING_MS = 2000  # A visitor looks at a page before leaving it.

# Milliseconds from a click on a page's link to the first frame that holds its content.
TIME_PAGE_CHANGE = """async ([title, content]) => {
  const deep = (root) => [root, ...[...root.querySelectorAll('*')]
    .filter((node) => node.shadowRoot).map((node) => node.shadowRoot)];
  const found = () => deep(document).flatMap((root) => [...root.querySelectorAll(content)]);
  const old = new Set(found());
  const links = [...document.querySelectorAll('[data-testid=stTopNavLink]')];
  const start = performance.now();
  links.find((link) => link.textContent.includes(title)).click();
  while (!found().some((node) => !old.has(node))) {
    if (performance.now() - start > 30000) throw new Error(`${title} did not appear`);
    await new Promise(requestAnimationFrame);
  }
  return performance.now() - start;
}"""
# Milliseconds of script, style and layout for each position of a slider.
TIME_FRAMES = """async (slider) => {
  const times = [];
  for (let step = 0; step <= 100; step++) {
    await new Promise(requestAnimationFrame);
    const start = performance.now();
    slider.value = step / 100;
    slider.dispatchEvent(new Event('input'));
    slider.getBoundingClientRect();
    times.push(performance.now() - start);
  }
  return times;
}"""


def full_size() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        study = full_size_study(Path(folder))
        empty = Path(folder) / "empty.py"
        empty.write_text('import streamlit as st\nst.text("ready")\n')
        baseline = _start_up(browser, "text=ready", empty)
        ours = _start_up(browser, PAGE_CONTENT["Fusion lab"], APP, study)

        with serving(study) as (url, pid), peak_memory(pid) as peak:
            page = browser.new_page(viewport={"width": 1366, "height": 860})
            page.goto(url)
            page.wait_for_selector(PAGE_CONTENT["Fusion lab"])
            first, again = page_changes(page), page_changes(page)
            frames, messages = _slider_frames(page, url)
    return [
        row("app-start", ours, "an empty Streamlit app", baseline, peak_gb=peak()),
        row(
            "app-page",
            max(first.values()),
            "the budget",
            PAGE_BUDGET,
            first_visit=first,
            again=again,
        ),
        row(
            "app-slider",
            max(frames),
            "the budget",
            FRAME_BUDGET,
            median=statistics.median(frames),
            messages_to_server=messages,
        ),
    ]


def _start_up(browser: Browser, content: str, script: Path, *studies: Path) -> float:
    """Median seconds from starting the server until a new browser profile shows the content."""
    times = []
    for _ in range(3):
        page, start = browser.new_page(), time.perf_counter()
        with serving(*studies, script=script) as (url, _):
            page.goto(url)
            while not page.locator(content).count():  # Playwright's own wait looks every 0.5 s.
                if time.perf_counter() - start > 60:
                    raise RuntimeError(f"{script} did not show {content}.")
                time.sleep(0.03)
            times.append(time.perf_counter() - start)
        page.close()
    return statistics.median(times)


def page_changes(page: Page) -> dict[str, float]:
    seconds = {}
    for title, content in PAGE_CONTENT.items():
        page.wait_for_selector(IDLE)
        page.wait_for_timeout(READING_MS)
        seconds[title] = round(page.evaluate(TIME_PAGE_CHANGE, [title, content]) / 1000, 3)
    return seconds


def _slider_frames(page: Page, url: str) -> tuple[list[float], int]:
    sent: list[object] = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(url)
    page.wait_for_selector(PAGE_CONTENT["Fusion lab"])
    page.wait_for_timeout(READING_MS)
    sent.clear()
    sliders = page.locator("input[type=range]").all()
    return [ms / 1000 for slider in sliders for ms in slider.evaluate(TIME_FRAMES)], len(sent)
