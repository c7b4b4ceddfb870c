import hashlib
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest
from torchvision import models

from eegsight.image_metrics import checkpoints
from eegsight.image_metrics.checkpoints import CHECKPOINTS, HubFile, WebFile, local_file

CONTENT = b"weights" * 100


@pytest.fixture(autouse=True)
def store(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    return tmp_path / "hub/checkpoints"


@pytest.fixture
def site():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(CONTENT[:50] if "cut" in self.path else CONTENT)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_torchvision_weights_are_those_that_each_protocol_names():
    for protocol, name, weights in [
        ("mindeye", "alexnet", models.AlexNet_Weights.IMAGENET1K_V1),
        ("mindeye", "effnet", models.EfficientNet_B1_Weights.IMAGENET1K_V2),
        ("perceptogram", "effnet", models.EfficientNet_B1_Weights.IMAGENET1K_V1),
    ]:
        checkpoint = CHECKPOINTS[protocol][name]
        assert checkpoint.url == weights.url
        assert weights.url.endswith(f"-{checkpoint.sha256_start}.pth")


def test_a_download_is_kept_and_serves_offline(site, store, monkeypatch, capsys):
    checkpoint = WebFile(site, "a.pth", hashlib.sha256(CONTENT).hexdigest()[:8])
    assert checkpoint.fetch().read_bytes() == CONTENT
    assert capsys.readouterr().out == ""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert checkpoint.fetch() == store / "a.pth"
    with pytest.raises(OSError, match="HF_HUB_OFFLINE"):
        WebFile(site, "b.pth").fetch()


@pytest.mark.parametrize(
    ("name", "sha256", "message"), [("cut.pth", "", "broke off"), ("a.pth", "0000", "checksum")]
)
def test_a_bad_download_is_not_kept(site, store, name, sha256, message):
    with pytest.raises(OSError, match=message):
        WebFile(site, name, sha256).fetch()
    assert list(store.iterdir()) == []


@pytest.mark.parametrize("on_hub", [False, True])
def test_a_silent_server_is_given_up_quickly(monkeypatch, on_hub):
    monkeypatch.setattr(checkpoints, "TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setattr(HubFile, "url", f"{address}/a.safetensors")
        checkpoint = HubFile("nobody/nothing", "a") if on_hub else WebFile(address, "a.pth")
        start = time.monotonic()
        with pytest.raises(Exception, match="timed out"):
            checkpoint.fetch()
    assert time.monotonic() - start < 4


def test_a_folder_of_several_checkpoints_needs_the_usual_name(tmp_path):
    for name in ("a.pth", "b.pth"):
        (tmp_path / name).touch()
    assert local_file(str(tmp_path), WebFile("", "b.pth")) == tmp_path / "b.pth"
    with pytest.raises(ValueError, match=r"expected c\.pth .* found a\.pth, b\.pth"):
        local_file(str(tmp_path), WebFile("", "c.pth"))
