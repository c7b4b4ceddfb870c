import numpy as np
import pytest
from PIL import Image

from eegsight.data.pictures import PictureSet
from eegsight.image_metrics import checkpoints


@pytest.fixture
def no_downloads(monkeypatch):
    """Default weights count as unreachable. Gives the list of the addresses asked for."""
    asked = []

    def refuse(checkpoint):
        asked.append(checkpoint.url)
        raise OSError("no connection")

    monkeypatch.setattr(checkpoints.WebFile, "fetch", refuse)
    monkeypatch.setattr(checkpoints.HubFile, "fetch", refuse)
    return asked


@pytest.fixture(scope="session")
def sets(tmp_path_factory):
    """Four originals, a close set of reconstructions and an unrelated one. Read only."""
    rng = np.random.default_rng(0)
    scenes, others = rng.integers(256, size=(2, 4, 12, 12, 3))

    def write(colours, sizes, suffix):
        folder = tmp_path_factory.mktemp("pictures")
        ids = tuple(f"{row}.{suffix}" for row in range(len(colours)))
        for name, pixels, size in zip(ids, colours, sizes, strict=True):
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize(size).save(folder / name)
        return PictureSet(folder, ids)

    return (
        write(scenes, [(500, 500)] * 4, "jpg"),
        write(rng.normal(scenes, 60), [(256, 256), (600, 300), (5, 9), (128, 128)], "png"),
        write(others, [(64, 64)] * 4, "png"),
    )
