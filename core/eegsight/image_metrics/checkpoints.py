"""Where each network's weights come from, and reading them without running code."""

import pickle
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import huggingface_hub
import torch
from safetensors.torch import load_file

from eegsight.errors import listing
from eegsight.files import file_digest, replacing
from eegsight.progress import log, track

State = dict[str, torch.Tensor]
TIMEOUT_SECONDS = 5
_CHUNK_BYTES = 1 << 20
_SUFFIXES = {".safetensors", ".pth", ".pt", ".bin", ".tar"}


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str

    @property
    def url(self) -> str:
        return huggingface_hub.hf_hub_url(self.repository, self.name)

    def fetch(self) -> Path:
        cached = huggingface_hub.try_to_load_from_cache(self.repository, self.name)
        if isinstance(cached, str):
            return Path(cached)
        # A download retries for a long while when there is no connection; this asks once.
        huggingface_hub.get_hf_file_metadata(self.url, timeout=TIMEOUT_SECONDS)
        log.info("Downloading %s", self.url)
        return Path(huggingface_hub.hf_hub_download(self.repository, self.name))


@dataclass(frozen=True)
class WebFile:
    """A file kept where torch.hub keeps it, so that other programs' copies serve too.

    torch.hub's own download has no time limit and writes to standard output.
    """

    site: str
    name: str
    sha256_start: str = ""

    @property
    def url(self) -> str:
        return f"{self.site}/{self.name}"

    def fetch(self) -> Path:
        path = Path(torch.hub.get_dir(), "checkpoints", self.name)
        if not path.exists():
            self._download(path)
        return path

    def _download(self, path: Path) -> None:
        if huggingface_hub.is_offline_mode():
            raise OSError("HF_HUB_OFFLINE forbids downloads")
        with urlopen(self.url, timeout=TIMEOUT_SECONDS) as response, replacing(path) as scratch:
            log.info("Downloading %s", self.url)
            size = int(response.headers.get("Content-Length", 0))
            chunks = iter(partial(response.read, _CHUNK_BYTES), b"")
            with scratch.open("wb") as file:
                file.writelines(track(chunks, self.name, size // _CHUNK_BYTES + 1))
            if scratch.stat().st_size < size:
                raise OSError("the download broke off")
            if not file_digest(scratch).startswith(self.sha256_start):
                raise OSError("the download has the wrong checksum")


Checkpoint = HubFile | WebFile
_TORCHVISION = "https://download.pytorch.org/models"
_SHARED: dict[str, Checkpoint] = {
    "alexnet": WebFile(_TORCHVISION, "alexnet-owt-7be5be79.pth", "7be5be79"),
    # timm's copies of torchvision's and OpenAI's weights, as timm and open_clip list them.
    "inception": HubFile("timm/inception_v3.tv_in1k", "model.safetensors"),
    "clip": HubFile("timm/vit_large_patch14_clip_224.openai", "open_clip_model.safetensors"),
    "swav": WebFile("https://dl.fbaipublicfiles.com/deepcluster", "swav_800ep_pretrain.pth.tar"),
}
_EFFNET_V1 = WebFile(_TORCHVISION, "efficientnet_b1_rwightman-bac287d4.pth", "bac287d4")
_EFFNET_V2 = WebFile(_TORCHVISION, "efficientnet_b1-c27df63c.pth", "c27df63c")
CHECKPOINTS = {
    "mindeye": _SHARED | {"effnet": _EFFNET_V2},
    "perceptogram": _SHARED | {"effnet": _EFFNET_V1},
}


def local_file(given: str, checkpoint: Checkpoint) -> Path:
    """The file itself; in a folder, the file of the usual name or else the only weights."""
    path = Path(given).expanduser()
    if not path.is_dir():
        return path
    if (path / checkpoint.name).is_file():
        return path / checkpoint.name
    found = sorted(p for p in path.glob("[!.]*") if p.suffix in _SUFFIXES)
    found = [p for p in found if p.suffix == ".safetensors"] or found
    if len(found) != 1:
        names = listing(p.name for p in found)
        raise ValueError(f"expected {checkpoint.name} or one file of weights there, found {names}")
    return found[0]


def read_state(path: Path) -> State:
    """Tensors by name, without the prefix that training on several GPUs leaves."""
    if path.suffix == ".safetensors":
        state = load_file(path)
    else:
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, EOFError, RuntimeError):  # Its text urges unsafe loading.
            raise ValueError(f"{path} is damaged, or holds more than tensors") from None
    return {name.removeprefix("module."): tensor for name, tensor in state.items()}
