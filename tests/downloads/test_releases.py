import json
import shutil
from types import SimpleNamespace

import mne
import numpy as np
import pytest

import eegsight
from eegsight import EEGSightError, download
from eegsight.data.downloads.addresses import HOSTS, host_addresses
from eegsight.data.downloads.catalogue import RELEASES
from eegsight.data.downloads.destination import Destination
from tests import helpers
from tests.downloads import server as stand_in
from tests.downloads.server import SUB_01, SUB_02, flip_a_bit, page, participant, tree, zipped


def test_the_command_gives_a_folder_that_opens(server, out, published_pictures):
    done = helpers.cli(
        *("download", "things-eeg2", "--subjects", "1,2", "--out", out, "--json"),
        *("--mirror", f"osf={server.url}"),
        EEGSIGHT_MIRROR=f"{server.url}/nothing",
    )
    assert done.returncode == 0, done.stderr
    assert {
        "name": "sub-02.zip",
        "url": server.url + SUB_02,
        "bytes": len(server.files[SUB_02]),
    } in (json.loads(done.stdout)["files"])
    order = [done.stderr.index(text) for text in ("research only", "To download:", "Finished")]
    assert order == sorted(order)
    assert tree(out) == participant() | participant("sub-02", seed=2) | published_pictures | {
        "image_metadata.npy": server.files[stand_in.METADATA],
        "pictures-LICENSE.txt": server.files[stand_in.LICENCE],
    }
    assert {p.name for p in (out / ".eegsight-download").iterdir()} <= {"lock", "record.json"}
    assert eegsight.inspect(out)["subjects"] == ["sub-01", "sub-02"]


@pytest.mark.parametrize(
    ("name", "channels", "sfreq"),
    [("THINGS_EEG2", 17, 100), ("things-eeg2-63ch", 63, 100), ("things-eeg2-250hz", 63, 250)],
)
def test_each_preprocessed_release_opens(out, name, channels, sfreq):
    download(name, out, 1)
    found = eegsight.inspect(out)
    assert (found["subjects"], len(found["channels"])) == (["sub-01"], channels)
    assert (found["sfreq"], found["pictures"]) == (sfreq, str(out))


def test_raw_sessions_keep_their_folders(out):
    download("things-eeg2-raw", out, 1, pictures=False)
    assert set(tree(out)) == {
        f"sub-01/ses-0{n}/raw_eeg_{split}.npy" for n in "1234" for split in ("training", "test")
    }


@pytest.fixture
def meg(server, tmp_path):
    """Epochs that MNE splits into four files, as the published ones are."""
    data = np.random.default_rng(0).normal(size=(14, 271, 281))
    events = np.c_[np.arange(14) * 300, np.zeros(14, int), [*range(1, 9), 9, 9, 9, 10, 10, 10]]
    epochs = mne.EpochsArray(data, mne.create_info(271, 200, "mag"), events, -0.1, verbose="error")
    (folder := tmp_path / "meg").mkdir()
    epochs.save(folder / "preprocessed_P1-epo.fif", split_size=2_400_000, verbose="error")
    parts = tree(folder)
    assert len(parts) == 4
    server.files |= {f"{stand_in.MEG}derivatives/preprocessed/{n}": c for n, c in parts.items()}
    server.files[f"{stand_in.MEG}sourcedata/sample_attributes_P1.csv"] = b"trial_type,image_path\n"
    return data


def test_meg_arrives_with_all_its_parts_or_not_at_all(server, out, meg, capsys):
    first, last = (
        f"{stand_in.MEG}derivatives/preprocessed/preprocessed_P1-epo-{n}.fif" for n in "13"
    )
    server.plan(last, page(404))
    with pytest.raises(EEGSightError, match=r"epo-3\.fif.*404"):
        download("things-meg", out, "P1")
    assert tree(out) == {}

    server.requests.clear()
    server.plan(last, flip_a_bit)
    download("things-meg", out, "P1")
    assert server.starts(first) == []
    read = mne.read_epochs(out / "preprocessed_P1-epo.fif", verbose="error").get_data()
    np.testing.assert_array_equal(read, meg.astype(np.float32))
    assert eegsight.inspect(out)["test"] == {"conditions": 2, "repetitions": 3}
    assert "images_THINGS.zip" in capsys.readouterr().err


def test_a_fif_file_that_the_server_holds_only_in_part_is_refused(server, out, meg):
    path = f"{stand_in.MEG}derivatives/preprocessed/preprocessed_P1-epo-2.fif"
    server.files[path] = server.files[path][:-5000]
    with pytest.raises(EEGSightError, match=r"epo-2\.fif.*cut off"):
        download("things-meg", out, 1)


def test_every_file_has_an_address_of_its_own():
    remotes = [r for release in RELEASES.values() for files in release.choose(None) for r in files]
    assert len({remote.path for remote in remotes}) == len(remotes) == 3 * 10 + 2 * 10 + 5 * 4


def test_a_dry_run_states_licence_and_size_and_writes_nothing(server, out, capsys):
    summary = download("things-eeg2", out, 1, pictures=False, dry_run=True)
    size, said = len(server.files[SUB_01]), capsys.readouterr().err
    assert [file["bytes"] for file in summary["files"]] == [size]
    assert f"To download: {size / 1000:.1f} kB" in said
    assert "Do not redistribute" in said
    assert not out.exists()


@pytest.mark.parametrize(
    "typed", ["1,2", "2, 1,", "1 2", "1;2", "1-2", "1 – 2", "SUB-01,sub-2", [1, "02"], range(1, 3)]
)
def test_participants_as_people_type_them(typed):
    chosen = RELEASES["things-eeg2"].choose(typed)
    assert [remote.path for (remote,) in chosen] == [SUB_01, SUB_02]


@pytest.mark.parametrize("typed", ["0", "11", "-1", "2-1", "1.5", "", [], "../1", "1-99999999999"])
def test_other_participants_are_refused_before_any_request(server, out, typed):
    with pytest.raises(EEGSightError, match="from 1 to 10"):
        download("things-eeg2", out, typed)
    assert not server.requests


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dataset": "things-eeg3"}, "Choose from: things-eeg2, "),
        ({"dataset": "things-meg", "subjects": 5}, "from 1 to 4"),
        ({"dataset": "things-eeg2-pictures", "pictures": False}, "only pictures"),
        ({"mirror": "127.0.0.1/data"}, "not a server's address"),
        ({"mirror": "http://127.0.0.1:port"}, "not a server's address"),
        ({"mirror": {"drive": "http://127.0.0.1"}}, "no host 'drive'"),
    ],
)
def test_mistaken_arguments(out, arguments, message):
    with pytest.raises(EEGSightError, match=message):
        download(**{"dataset": "things-eeg2", "out": out} | arguments)


def test_the_most_specific_mirror_wins(monkeypatch):
    a, b, c = (f"http://127.0.0.1/{name}" for name in "abc")
    monkeypatch.setenv("HF_ENDPOINT", a)
    monkeypatch.setenv("EEGSIGHT_MIRROR", f"osf={b}/ figshare={b}")
    assert host_addresses({"figshare": c}) == HOSTS | {"huggingface": a, "osf": b, "figshare": c}
    assert host_addresses([f"OSF={a}", c]) == dict.fromkeys(HOSTS, c) | {"osf": a}


def test_a_mirrors_password_is_never_shown(server, out):
    with pytest.raises(EEGSightError, match=f"from {server.url}/download") as caught:
        download("things-eeg2", out, 3, mirror=server.url.replace("//", "//user:secret@"))
    assert "secret" not in str(caught.value)


def test_a_second_run_fetches_only_what_is_missing(server, out):
    download("things-eeg2-pictures", out)
    download("things-eeg2", out, 1)
    complete = tree(out)
    server.requests.clear()
    assert download("things-eeg2", out, 1)["files"] == server.requests == []

    next((out / "test_images").rglob("*.png")).unlink()
    shutil.rmtree(out / "sub-01")
    download("things-eeg2", out, "1,2")
    assert {path for path, _ in server.requests} == {stand_in.TEST_IMAGES, SUB_01, SUB_02}
    assert tree(out) == complete | participant("sub-02", seed=2)


@pytest.mark.parametrize("other", ["eeg2-63ch", "eeg2-250hz", "eeg2-raw", "meg"])
def test_releases_never_share_a_folder(out, other):
    download("things-eeg2", out, 2)
    download("things-eeg2-pictures", out)
    before = tree(out)
    with pytest.raises(EEGSightError, match=f"holds things-eeg2, and things-{other} is not mixed"):
        download(f"things-{other}", out, 1)
    assert tree(out) == before


def test_an_emptied_folder_takes_another_release(out):
    download("things-eeg2", out, 1)
    shutil.rmtree(out / "sub-01")
    assert [file["name"] for file in download("things-eeg2-raw", out, 1)["files"]] == ["sub-01.zip"]
    assert (out / "sub-01/ses-04/raw_eeg_test.npy").exists()


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ("sub-01/preprocessed_eeg_test.npy", "recordings from elsewhere"),
        ("eeg/sub-07__63_channels/preprocessed_eeg_test.npy", "recordings from elsewhere"),
        ("preprocessed_P2-epo.fif", "recordings from elsewhere"),
        ("test_images/mine.png", "will not be replaced.*--no-pictures"),
        ("image_metadata.npy", "will not be replaced"),
        ("", "is a file"),
    ],
)
def test_the_users_own_files_are_left_alone(server, out, own, message):
    (out / own).parent.mkdir(parents=True, exist_ok=True)
    (out / own).write_text("mine")
    with pytest.raises(EEGSightError, match=message):
        download("things-eeg2", out, 1)
    assert (out / own).read_text() == "mine"
    assert not server.requests


def test_nothing_is_added_to_a_participant_from_elsewhere(out):
    download("things-eeg2-250hz", out, 1, pictures=False)
    (out / "sub-02/ses-01").mkdir(parents=True)
    with pytest.raises(EEGSightError, match="sub-02 was not downloaded"):
        download("things-eeg2-250hz", out, 2, pictures=False)


def test_a_file_changed_since_is_reported_and_kept(out):
    download("things-eeg2", out, 1, pictures=False)
    (edited := out / "sub-01/preprocessed_eeg_test.npy").write_text("mine")
    with pytest.raises(EEGSightError, match=r"test\.npy has 4 bytes"):
        download("things-eeg2", out, 1, pictures=False)
    assert edited.read_text() == "mine"


def test_a_gap_is_not_filled_from_a_revised_archive(server, out):
    download("things-eeg2", out, 1, pictures=False)
    (out / "sub-01/preprocessed_eeg_test.npy").unlink()
    before = tree(out)
    server.files[SUB_01] = zipped(participant(seed=9))
    with pytest.raises(EEGSightError, match=r"training\.npy differs from the published file"):
        download("things-eeg2", out, 1, pictures=False)
    assert tree(out) == before


def test_an_archive_fetched_by_hand_is_used_and_kept(server, out):
    out.mkdir()
    (out / "sub-01.zip").write_bytes(server.files[SUB_01])
    with pytest.raises(EEGSightError, match=r"sub-01\.zip lacks ses-01/raw_eeg_training"):
        download("things-eeg2-raw", out, 1, pictures=False)
    download("things-eeg2", out, 1, pictures=False)
    assert tree(out) == participant() | {"sub-01.zip": server.files[SUB_01]}
    assert not server.requests


def test_one_download_at_a_time(out):
    with Destination(out).locked(), pytest.raises(EEGSightError, match="Another download"):
        download("things-eeg2", out, 1)


def test_a_full_disk_is_noticed_first(server, out, monkeypatch):
    free = SimpleNamespace(free=len(server.files[SUB_01]) + 1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: free)
    with pytest.raises(EEGSightError, match="Free some space"):
        download("things-eeg2", out, 1, pictures=False)
    assert not out.exists()
