import threading

import pytest

from eegsight import EEGSightError, download
from eegsight.data.downloads import transfer
from tests.downloads.server import (
    N_TRAIN,
    SUB_01,
    TRAINING_250,
    at_250_hz,
    drop,
    drop_and_publish,
    flip_a_bit,
    hang_up,
    page,
    participant,
    tree,
    zipped,
)

PAGES = {
    "html": page(200, Content_Type="text/html"),
    "unlabelled html": page(200, b"\n<!DOCTYPE html><p>Quota exceeded"),
    "json": page(200, b'{"message": "Slow down"}'),
    "empty": page(200, b""),
    "500": page(500),
    "503": page(503),
    "429": page(429),
    "no answer": hang_up,
}


def archive(out, **options):
    download("things-eeg2", out, 1, pictures=False, **options)
    return tree(out)


def plain_file(out, **options):
    download("things-eeg2-250hz", out, 1, pictures=False, **options)
    return (out / "sub-01/preprocessed_eeg_training.npy").read_bytes()


def test_dropped_connections_resume_for_as_long_as_they_get_further(server, out, waits):
    server.plan(SUB_01, *[drop(10_000)] * 8)
    assert archive(out, retries=1) == participant()
    assert server.starts(SUB_01) == list(range(0, 80_001, 10_000))
    assert waits == [1] * 8


def test_a_later_run_resumes(server, out):
    server.plan(TRAINING_250, drop(70_000))
    with pytest.raises(EEGSightError, match=r"connection failed.*Run the command again"):
        plain_file(out, retries=0)
    assert tree(out) == {}
    assert plain_file(out) == server.files[TRAINING_250]
    assert server.starts(TRAINING_250)[-1] == 70_000


def test_a_stalled_connection_resumes(server, out, monkeypatch):
    def stall(handler):
        handler.serve(stop=5000)
        finished.wait()

    finished = threading.Event()
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.5)
    server.plan(SUB_01, stall)
    try:
        assert archive(out) == participant()
    finally:
        finished.set()
    assert 5000 in server.starts(SUB_01)


def test_a_server_that_ignores_ranges(server, out):
    server.honours_ranges, server.checksums = False, False
    server.plan(TRAINING_250, drop(30_000), drop(90_000))
    assert plain_file(out) == server.files[TRAINING_250]
    assert server.starts(TRAINING_250) == [0, 30_000, 90_000]


def test_ignoring_ranges_and_always_dropping_does_not_go_on_for_ever(server, out):
    server.honours_ranges = False
    server.plan(SUB_01, *[drop(30_000)] * 50)
    with pytest.raises(EEGSightError, match="connection failed"):
        archive(out)
    assert len(server.starts(SUB_01)) == 6


@pytest.mark.parametrize("answer", ["another range", "unsatisfiable"])
def test_an_answer_to_another_range_is_not_appended(server, out, answer):
    def misplace(handler):
        handler.start -= 100
        handler.serve()

    server.checksums = False
    server.plan(TRAINING_250, drop(30_000), misplace if answer == "another range" else page(416))
    assert plain_file(out) == server.files[TRAINING_250]
    assert server.starts(TRAINING_250) == [0, 30_000, 0]


@pytest.mark.parametrize("fault", PAGES.values(), ids=PAGES)
def test_an_error_page_is_retried_and_costs_no_earlier_bytes(server, out, fault):
    server.faults[SUB_01] = [fault, None, fault, drop(20_000), fault]
    assert archive(out) == participant()
    assert server.starts(SUB_01) == [0, 0, 0, 20_000, 20_000]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("html", "a web page"), ("json", "Slow down"), ("503", "503 Service Unavailable")],
)
def test_lasting_error_pages_are_explained(server, out, waits, fault, message):
    server.plan(SUB_01, *[PAGES[fault]] * 20)
    with pytest.raises(EEGSightError, match=rf"sub-01\.zip.*{server.url}.*{message}.*--mirror"):
        archive(out)
    assert waits == [1, 2, 4, 8, 16]
    assert tree(out) == {}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (page(404), "404 Not Found"),
        (page(403), "403 Forbidden.*in a browser"),
        (page(202, b""), "202 Accepted.*in a browser"),
        (page(302, Location=SUB_01), "redirects lead to no file"),
        (page(200, b"PK", Content_Length=10**12), "1.0 TB, and the limit is 64.0 GB"),
        (page(200, b"\x1f\x8b", Content_Encoding="gzip"), "compresses it"),
    ],
)
def test_hopeless_answers_are_refused_at_once(server, out, waits, fault, message):
    server.faults[SUB_01] = [fault] * 30
    with pytest.raises(EEGSightError, match=message):
        archive(out)
    assert waits == []


def test_the_server_may_ask_for_a_pause_within_reason(server, out, waits):
    server.plan(SUB_01, page(429, Retry_After=30), page(503, Retry_After=86_400))
    archive(out)
    assert waits == [30, 120]


@pytest.mark.parametrize(("checksums", "tags"), [(True, False), (False, True), (False, False)])
def test_a_file_that_changes_between_attempts_is_never_spliced(server, out, checksums, tags):
    revised = at_250_hz(N_TRAIN, seed=1)
    assert len(revised) == len(server.files[TRAINING_250])
    server.checksums, server.tags = checksums, tags
    server.plan(TRAINING_250, drop_and_publish(50_000, revised))
    assert plain_file(out) == revised


def test_an_archive_that_changes_unannounced_is_caught_by_its_crc(server, out):
    server.checksums = server.tags = False
    server.files[SUB_01] = zipped(participant(), method=0)
    server.plan(SUB_01, drop_and_publish(50_000, zipped(participant(seed=1), method=0)))
    assert archive(out) == participant(seed=1)
    assert server.starts(SUB_01) == [0, 50_000, 0]


def test_damage_on_the_way_is_repaired(server, out):
    server.plan(TRAINING_250, flip_a_bit)
    assert plain_file(out) == server.files[TRAINING_250]


@pytest.mark.parametrize(("checksums", "message"), [(True, "sha256"), (False, "damaged")])
def test_lasting_damage_is_refused_and_not_remembered(server, out, checksums, message):
    server.checksums = checksums
    server.plan(SUB_01, flip_a_bit, flip_a_bit)
    with pytest.raises(EEGSightError, match=rf"sub-01\.zip.*{message}"):
        archive(out)
    assert tree(out) == {}
    assert archive(out) == participant()


def test_a_server_that_gives_no_size(server, out, capsys):
    unsized = {"headers": {"Content-Length": None}}
    server.checksums = False
    server.faults[TRAINING_250] = [drop(n, **unsized) for n in (None, 40_000, None)]
    assert plain_file(out) == server.files[TRAINING_250]
    assert "whose size the server does not say" in capsys.readouterr().err


def test_an_endless_answer_is_cut_off(server, out, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_FILE_BYTES", 100_000)
    server.faults[SUB_01] = [drop(None, headers={"Content-Length": None})] * 3
    with pytest.raises(EEGSightError, match=r"longer than 100\.0 kB"):
        archive(out)
