"""A Streamlit server on loopback and a Chromium to drive it, for benchmarks and tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

APP = Path(__file__).parents[1] / "app.py"
IDLE = '[data-test-script-state="notRunning"]'
# What each page has drawn once it is usable.
PAGE_CONTENT = {
    "Reconstructions": ".gallery img",
    "Ablations": ".js-plotly-plot .scatterlayer .point",
    "Retrieval": ".gallery img",
    "Geometry": ".js-plotly-plot .hm image",
    "Brain": ".js-plotly-plot .hm image",
    "Trust": ".js-plotly-plot .barlayer .point",
    "Study": ".es-table",
    "Fusion lab": "img.seen[src]",
}


@contextmanager
def chromium() -> Iterator[Browser]:
    names = ("chromium", "chromium-browser", "google-chrome")
    installed = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed, args=["--disable-quic"])


@contextmanager
def serving(
    *studies: Path, script: Path = APP, environment: Mapping[str, str] | None = None
) -> Iterator[tuple[str, int]]:
    """Yields the address and the process id, as soon as the server accepts connections."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    options = {
        "server.port": address[1],
        "server.address": address[0],
        "server.headless": "true",
        "browser.gatherUsageStats": "false",
    }
    command = [sys.executable, "-m", "streamlit", "run", str(script)]
    command += [*(f"--{key}={value}" for key, value in options.items()), "--", *map(str, studies)]
    server = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, env={**os.environ, **(environment or {})}
    )
    try:
        deadline = time.monotonic() + 60
        while not _accepts(address):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("The Streamlit server did not start.")
            time.sleep(0.02)
        yield f"http://127.0.0.1:{address[1]}", server.pid
    finally:
        server.kill()
        server.wait()


def _accepts(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


def go_to(page: Page, title: str) -> None:
    page.get_by_test_id("stTopNavLink").filter(has_text=title).click()
    page.locator(".es-title h1", has_text=title).wait_for()
    page.wait_for_selector(IDLE)
