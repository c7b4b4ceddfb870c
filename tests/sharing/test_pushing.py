"""`--push`, against a stand-in for the Hub on loopback."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants

import eegsight
from tests.helpers import cli, write_pictures

REPO = "lab/study"


class Handler(BaseHTTPRequestHandler):
    def reply(self, content, status=200, **headers):
        body = json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        hub = self.server
        if hub.space is None:
            self.reply({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
        elif "/tree/" in self.path:
            self.reply([{"type": "file", "path": f, "size": 1, "oid": "0"} for f in hub.files])
        else:
            private, files = hub.space["visibility"] == "private", hub.files
            siblings = [{"rfilename": file} for file in files]
            self.reply({"id": REPO, "sha": "0" * 40, "private": private, "siblings": siblings})

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != "Bearer stand-in":
            self.reply({"error": "Invalid credentials"}, 401)
        elif self.path == "/api/repos/create":
            if hub.is_free and json.loads(body)["sdk"] == "docker":
                return self.reply({"error": "Payment required"}, 402)
            hub.space, hub.files = json.loads(body), {".gitattributes": b"", "README.md": b""}
            self.reply({"url": f"{hub.url}/spaces/{REPO}"})
        elif "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            self.reply({"files": [file | mode for file in json.loads(body)["files"]]})
        elif "/commit/" in self.path:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    hub.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del hub.files[line["value"]["path"]]
            self.reply({"commitUrl": f"{hub.url}/spaces/{REPO}/commit/0", "commitOid": "0" * 40})
        else:
            self.reply({})

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.space, server.files, server.is_free = None, {}, False
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        settings = {"ENDPOINT": server.url, "TOKEN": "stand-in", "HOME": str(tmp_path / "hf")}
        for name, value in (settings | {"HUB_DISABLE_XET": "1"}).items():
            monkeypatch.setenv(f"HF_{name}", value)
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no token"))
        yield server
        server.shutdown()


@pytest.fixture
def imported(tmp_path):
    write_pictures(tmp_path, 0, 4)
    return eegsight.import_latents(np.eye(4), np.eye(4), tmp_path, tmp_path / "study").path


@pytest.fixture
def push(hub, imported, tmp_path):
    defaults = {"kind": "docker", "push": REPO}
    return lambda **options: eegsight.share(imported, tmp_path / "out", **defaults | options)


def test_the_command_uploads_a_private_space(hub, imported, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / ".env").write_text("Not part of the export")
    done = cli("share", imported, "--as", "docker", "--out", out, "--push", REPO)
    assert done.returncode == 0, done.stderr
    assert f"Pushed to {hub.url}/spaces/{REPO}" in done.stdout and "Left out:" in done.stdout
    created = {"organization": "lab", "name": "study", "type": "space", "sdk": "docker"}
    assert hub.space == created | {"visibility": "private"}
    files = {p.relative_to(out).as_posix(): p.read_bytes() for p in out.rglob("*") if p.is_file()}
    del files[".env"], hub.files[".gitattributes"]
    assert hub.files == files


def test_gradio_asks_for_zero_gpu_and_public_is_on_request(hub, push):
    push(kind="gradio", public=True)
    assert hub.space.items() >= {"hardware": "zero-a10g", "visibility": "public"}.items()


def test_a_second_push_removes_what_is_now_left_out(hub, push):
    push(include="pictures")
    assert any("test-pictures" in file for file in hub.files)
    push()
    assert not any("test-pictures" in file for file in hub.files)


@pytest.mark.parametrize(
    ("visibility", "file", "public", "message"),
    [
        ("public", ".eegsight-share", False, "is public. Add --public"),
        ("private", ".eegsight-share", True, "earlier versions"),
        ("private", "thesis.py", False, "holds other work"),
    ],
)
def test_an_existing_space_is_respected(hub, push, visibility, file, public, message):
    hub.space, hub.files = {"visibility": visibility}, {file: b""}
    with pytest.raises(eegsight.EEGSightError, match=message):
        push(public=public)
    assert hub.files == {file: b""}


def test_refusals_name_their_remedy(hub, push, monkeypatch, tmp_path):
    hub.is_free = True
    with pytest.raises(eegsight.EEGSightError, match="need a paid plan"):
        push()
    assert (tmp_path / "out/Dockerfile").exists()
    for token in ("expired", ""):
        monkeypatch.setenv("HF_TOKEN", token)
        with pytest.raises(eegsight.EEGSightError, match="hf auth login"):
            push()
