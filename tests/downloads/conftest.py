import numpy as np
import pytest

from eegsight.data.downloads import transfer
from tests import helpers
from tests.downloads import server as stand_in
from tests.downloads.server import ALL_63, N_TEST, N_TRAIN, participant, saved, zipped


@pytest.fixture(scope="session")
def published_pictures(tmp_path_factory):
    helpers.write_pictures(root := tmp_path_factory.mktemp("published"), N_TRAIN, N_TEST)
    return dict(sorted(stand_in.tree(root).items()))


@pytest.fixture(scope="session")
def published(published_pictures):
    archives, metadata = {}, {}
    for split, folder in helpers.FOLDERS.items():
        files = {n: c for n, c in published_pictures.items() if n.startswith(folder)}
        archives[split] = zipped(files)
        metadata[f"{split}_img_concepts"] = [name.split("/")[1] for name in files]
        metadata[f"{split}_img_files"] = [name.split("/")[2] for name in files]
    raw = saved({"raw_eeg_data": np.zeros((64, 50)), "ch_names": [*ALL_63, "stim"]})
    return {
        stand_in.LICENCE: b"For research only.\n",
        stand_in.METADATA: saved(metadata),
        stand_in.TRAINING_IMAGES: archives["train"],
        stand_in.TEST_IMAGES: archives["test"],
        stand_in.SUB_01: zipped(participant()),
        stand_in.SUB_02: zipped(participant("sub-02", seed=2)),
        stand_in.SUB_01_63: zipped(participant("sub-01__63_channels", [*ALL_63, "stim"])),
        stand_in.TRAINING_250: stand_in.at_250_hz(N_TRAIN),
        stand_in.TEST_250: stand_in.at_250_hz(N_TEST),
        stand_in.RAW_01: zipped(
            {
                f"sub-01/ses-0{session}/raw_eeg_{split}.npy": raw
                for session in (1, 2, 3, 4)
                for split in ("training", "test")
            }
        ),
    }


@pytest.fixture(autouse=True)
def server(published, monkeypatch):
    """Every test gets one, so that none can reach a real host."""
    with stand_in.Server(published) as server:
        monkeypatch.setenv("EEGSIGHT_MIRROR", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between attempts, recorded instead of taken."""
    monkeypatch.setattr(transfer, "sleep", (seconds := []).append)
    return seconds


@pytest.fixture
def out(tmp_path):
    return tmp_path / "data"
