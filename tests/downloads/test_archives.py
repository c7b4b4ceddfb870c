import pickle
import shutil
import stat
import struct
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from eegsight import EEGSightError, download
from eegsight.data.downloads import archives
from eegsight.data.downloads.catalogue import PICTURES
from eegsight.data.downloads.contents import RejectedError
from tests.downloads.server import ALL_63, SUB_01, participant, saved, tree, zipped

TEST_FILE = "sub-01/preprocessed_eeg_test.npy"
TEST_PICTURES = next(remote for remote in PICTURES if remote.folder == "test_images")


def fetch(server, out, content):
    server.files[SUB_01] = content
    download("things-eeg2", out, 1, pictures=False)
    return tree(out)


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def with_index_field(content, offset, layout, value):
    """Change a field of the last member's entry in the archive's index."""
    changed = bytearray(content)
    struct.pack_into(layout, changed, content.rindex(b"PK\x01\x02") + offset, value)
    return bytes(changed)


@pytest.mark.parametrize("folder", [".", "sub-01", "data/sub-01", "data\\sub-01"])
def test_only_the_expected_files_come_out_however_they_are_wrapped(server, out, folder):
    extras = {f"__MACOSX/{TEST_FILE}": "", ".DS_Store": "", "sub-01/run.py": "", "sub-01/": ""}
    assert fetch(server, out, zipped(participant(folder) | extras)) == participant()


@pytest.mark.parametrize(
    "name",
    [
        "../outside",
        "sub-01/../../../../outside",
        "..\\outside",
        "C:/outside",
        "a/.. /b",
        "a/NUL",
        "/",
    ],
)
def test_paths_that_leave_the_folder_are_refused(server, out, name):
    name = str(out.parent / "outside") if name == "/" else name
    with pytest.raises(EEGSightError, match=r"sub-01\.zip.*unsafe path"):
        fetch(server, out, zipped(participant() | {name: "written"}))
    assert all(".eegsight-download" in path for path in tree(out.parent))
    assert not list(out.parent.rglob("outside"))


BAD_ARCHIVES = {
    "a link": lambda: zipped(participant() | {link("sub-01/up"): ".."}),
    "twice": lambda: zipped(participant() | participant("copy")),
    "nested more than 8": lambda: zipped(participant("a/" * 8 + "sub-01")),
    "holds 'sub-02', not sub-01": lambda: zipped(participant("sub-02")),
    "63 electrodes, not 17": lambda: zipped(participant(channels=ALL_63)),
    "lacks preprocessed_eeg_training.npy": lambda: zipped({TEST_FILE: ""}),
    "has no preprocessed_eeg_data": lambda: zipped(participant() | {TEST_FILE: saved({"a": 1})}),
    "other than Deflate": lambda: zipped(participant(), zipfile.ZIP_BZIP2),
    "needs a password": lambda: with_index_field(zipped(participant()), 8, "<H", 1),
    "unpacks to 4.0 GB": lambda: with_index_field(zipped(participant()), 24, "<I", 4 * 10**9),
}


@pytest.mark.parametrize("message", BAD_ARCHIVES)
def test_a_bad_archive_is_refused_at_once_and_set_aside(server, out, message):
    good, bad = server.files[SUB_01], BAD_ARCHIVES[message]()
    with pytest.raises(EEGSightError, match=rf"sub-01\.zip.*{message}"):
        fetch(server, out, bad)
    assert (tree(out), server.starts(SUB_01)) == ({}, [0])
    assert [path.read_bytes() for path in out.rglob("refused_*")] == [bad]
    assert fetch(server, out, good) == participant()
    assert not list(out.rglob("refused_*"))


def test_a_member_cannot_outgrow_its_declared_size(tmp_path):
    content = zipped({"test_images/a/b.jpg": bytes(5_000_000)})
    (tmp_path / "a.zip").write_bytes(with_index_field(content, 24, "<I", 1000))
    with pytest.raises(RejectedError, match="damaged"):
        archives.unpack(tmp_path / "a.zip", TEST_PICTURES, tmp_path / "out")
    assert (tmp_path / "out/a/b.jpg").stat().st_size <= 1000


def test_too_many_members(server, out, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 1)
    with pytest.raises(EEGSightError, match="holds 2 files, and the limit is 1"):
        fetch(server, out, server.files[SUB_01])


def test_a_pickle_in_an_archive_runs_no_code(server, out, tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(EEGSightError, match="could run code"):
        fetch(server, out, zipped(participant() | {TEST_FILE: pickle.dumps(Touching())}))
    assert not (tmp_path / "ran").exists()
    assert tree(out) == {}


def test_an_archive_is_kept_when_the_disk_cannot_take_its_content(server, out, monkeypatch):
    free = iter([10**9, 1000])
    with monkeypatch.context() as patch, pytest.raises(EEGSightError, match="Free some space"):
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(free)))
        fetch(server, out, server.files[SUB_01])
    server.requests.clear()
    assert fetch(server, out, server.files[SUB_01]) == participant()
    assert server.starts(SUB_01) == []


PARTS = ["test_images", "test_images", "a", "a.jpg", "A.JPG", "..", ".", "", "c:", "\\", "é" * 200]


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=4).map("/".join), max_size=3))
@example(["test_images", "test_images/a.jpg"])
@example(["test_images/" + "é" * 200])
def test_no_names_escape_or_crash(tmp_path_factory, folders):
    root = tmp_path_factory.mktemp("names")
    (root / "a.zip").write_bytes(zipped({f"{folder}/a.jpg": "" for folder in folders}))
    try:
        archives.unpack(root / "a.zip", TEST_PICTURES, root / "1/2/3/4/out")
    except RejectedError:
        assert set(tree(root)) == {"a.zip"}
    else:
        assert all(name.startswith("1/2/3/4/out/") for name in set(tree(root)) - {"a.zip"})


def test_any_damaged_byte_is_noticed_or_harmless(tmp_path):
    content = zipped({"test_images/a/b.jpg": "picture"})
    for position in range(len(content)):
        damaged = bytearray(content)
        damaged[position] ^= 0xFF
        (tmp_path / "a.zip").write_bytes(damaged)
        try:
            archives.unpack(tmp_path / "a.zip", TEST_PICTURES, tmp_path / "out")
        except RejectedError:
            continue
        assert tree(tmp_path / "out") == {"a/b.jpg": b"picture"}
