"""Starting an export from its own folder, and watching it in a browser."""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager

from playwright.sync_api import expect

NAME = "<img src=x onerror=alert(1)> **bold**"
CAPTION = "</script><img src=x> [link](x) _slant_"
SECRET = "Anna, home"  # A folder on the way to the study.

expect.set_options(timeout=30_000)


@contextmanager
def watched_page(browser):
    """Fails on a script error, on markup that came alive, and on any request to another host."""
    page, problems = browser.new_page(viewport={"width": 1366, "height": 900}), []
    page.on("pageerror", lambda error: problems.append(error))
    local = re.compile(r"http://127\.0\.0\.1:|data:|blob:|file:")
    page.route(
        lambda url: not local.match(url),
        lambda route: (problems.append(route.request.url), route.abort()),
    )
    yield page
    assert page.locator("img[src=x], [data-testid=stException]").count() == 0
    page.close()
    assert not problems


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(command, folder, port, environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    server = subprocess.Popen(command, cwd=folder, env=inherited | environment)
    try:
        deadline = time.monotonic() + 120
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert server.poll() is None and time.monotonic() < deadline, "no server started"
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def instructions(folder, keyword):
    lines = (folder / "Dockerfile").read_text().splitlines()
    return [line.partition(" ")[2] for line in lines if line.startswith(f"{keyword} ")]


def running_dockerfile(folder, python, environment):
    """Its ENV and CMD, but on loopback and a free port."""
    port, own = free_port(), dict(pair.split("=") for pair in instructions(folder, "ENV"))
    swaps = {"python": str(python), instructions(folder, "EXPOSE")[0]: str(port)}
    command = [swaps.get(word, word) for word in json.loads(instructions(folder, "CMD")[0])]
    loopback = {"STREAMLIT_SERVER_ADDRESS": "127.0.0.1"}
    return running(command, folder, port, own | loopback | environment)
