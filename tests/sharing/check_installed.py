"""EEGSight outside its checkout, in a new environment without PyTorch.

This installs packages, so only `.ci/run` runs it: `pytest tests/sharing/check_installed.py`.
"""

import os
import shlex
import subprocess
import sys

import psutil
import pytest
from playwright.sync_api import expect

import eegsight
from benchmarks.browser import APP, go_to
from pretrained.rebuild import DEMO
from tests.sharing.exports import free_port, instructions, running, running_dockerfile


def run(*command, folder, check=True):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PIP_COMPILE"] = "false"  # Halves the time to install.
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return eegsight.share(DEMO, tmp_path_factory.mktemp("export"), kind="docker").path


@pytest.fixture(scope="module")
def scripts(export, tmp_path_factory):
    """Those of a new environment, which holds only what the Dockerfile installs."""
    venv = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", venv, folder=venv)
    (step,) = (line for line in instructions(export, "RUN") if line.startswith("pip "))
    run(venv / "bin/pip", *shlex.split(step)[1:], folder=export)
    return venv / "bin"


def assert_shows_the_demo(page, url):
    page.goto(url)
    expect(page.locator(".es-badge")).to_have_text("Simulated EEG", timeout=90_000)
    expect(page.locator(".rank")).to_contain_text("Seen picture: rank")
    go_to(page, "Reconstructions")
    expect(page.locator(".gallery img").first).to_be_visible()


def test_the_dockerfiles_own_commands(export, scripts, page, tmp_path):
    for absent in ("eegsight", "torch"):
        assert run(scripts / "pip", "show", absent, folder=tmp_path, check=False).returncode
    with running_dockerfile(export, scripts / "python", {}) as url:
        assert_shows_the_demo(page, url)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_app_opens_the_demo(source, scripts, page, tmp_path):
    pip, command, port = scripts / "pip", scripts / "eegsight", free_port()
    run(pip, "uninstall", "--yes", "eegsight", folder=tmp_path)
    if source == "wheel":
        run(pip, "wheel", "--no-deps", APP.parent, folder=tmp_path)
        url = next(tmp_path.glob("*.whl")).as_uri()
    else:
        url = f"git+{APP.parent.as_uri()}"
    run(pip, "install", url, folder=tmp_path)

    with running([command, "app", "--no-browser", f"--port={port}"], tmp_path, port, {}) as address:
        assert_shows_the_demo(page, address)  # Which also fails on sending usage statistics.
        sockets = (s for child in psutil.Process().children() for s in child.net_connections())
        hosts = {s.laddr.ip for s in sockets if s.status == "LISTEN" and s.laddr.port == port}
        assert hosts and hosts <= {"127.0.0.1", "::1"}

    for extra, arguments in {
        "gradio": ("share", DEMO, "--as", "gradio", "--out", "space"),
        "train": ("simulate", "--pictures", ".", "--out", "data"),
    }.items():
        done = run(command, *arguments, folder=tmp_path, check=False)
        assert f'pip install "eegsight[{extra}] @ {url}' in done.stderr, done.stderr
    if source == "wheel":  # An installed copy can be exported too.
        run(command, "share", DEMO, "--as", "docker", "--out", "space", folder=tmp_path)
        assert (tmp_path / "space/eegsight/_app/pages/fusion_lab.py").exists()
