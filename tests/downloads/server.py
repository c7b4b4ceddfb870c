"""A loopback server that stands in for the four hosts, and misbehaves on request."""

import hashlib
import io
import json
import pickle
import threading
import zipfile
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from eegsight.data.montage import POSTERIOR
from tests import helpers

# Written out, not taken from the catalogue, so that a slip there fails a test.
SUB_01, SUB_02, SUB_01_63 = "/download/nb8wr/", "/download/u43p5/", "/download/7gxvj/"
LICENCE, METADATA = "/download/3765v/", "/download/qkgtf/"
TEST_IMAGES, TRAINING_IMAGES = "/download/znu7b/", "/download/3v527/"
RAW_01 = "/files/33244238"
ATM_01 = (
    "/datasets/LidongYang/EEG_Image_decode/resolve/dbe34bb2407164f70883c661c76664f0d596e522"
    "/Preprocessed_data_250Hz/sub-01/"
)
TRAINING_250, TEST_250 = (ATM_01 + name for name in helpers.FILES.values())
MEG = "/openneuro.org/ds004212/"
ALL_63 = [*POSTERIOR, *(f"E{number}" for number in range(46))]
N_TRAIN, N_TEST = 12, 3


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def saved(content):
    np.save(buffer := io.BytesIO(), content)
    return buffer.getvalue()


def epochs(conditions, channels=POSTERIOR, seed=0, times=helpers.TIMES):
    data = np.random.default_rng(seed).normal(size=(conditions, 2, len(channels), len(times)))
    return {"preprocessed_eeg_data": data, "ch_names": list(channels), "times": times}


def participant(folder="sub-01", channels=POSTERIOR, seed=0):
    return {
        f"{folder}/{name}": saved(epochs(count, channels, seed))
        for name, count in zip(helpers.FILES.values(), (N_TRAIN, N_TEST), strict=True)
    }


def at_250_hz(conditions, seed=0):
    return pickle.dumps(epochs(conditions, ALL_63, seed, np.arange(50) / 250), protocol=4)


def tree(folder):
    """Every visible file under a folder, with its content."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: p.read_bytes() for name, p in files.items() if p.is_file() and name[0] != "."}


class Server(ThreadingHTTPServer):
    """`faults[path]` lists what happens to the coming GETs of a file, None being no fault.

    The first GET of a run only asks for the size.
    """

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.faults, self.requests = dict(files), defaultdict(list), []
        self.honours_ranges, self.checksums, self.tags = True, True, True
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.002,), daemon=True).start()

    def plan(self, path, *faults):
        self.faults[path] = [None, *faults]

    def starts(self, path):
        """Where each GET of a file, after the first, asked to begin."""
        return [start for asked, start in self.requests if asked == path][1:]


class Handler(BaseHTTPRequestHandler):
    """Like the real hosts, this redirects to a storage address."""

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", headers=None, stop=None):
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body[:stop])

    def do_HEAD(self):
        if not self.server.checksums or self.path not in self.server.files:
            return self.answer(501)
        hashes = {"sha256": hashlib.sha256(self.server.files[self.path]).hexdigest()}
        metadata = json.dumps({"attributes": {"extra": {"hashes": hashes}}})
        self.answer(200, headers={"X-Waterbutler-Metadata": metadata})

    def do_GET(self):
        server, path = self.server, self.path.removeprefix("/storage").partition("?")[0]
        if path not in server.files:
            return self.answer(404)
        if not self.path.startswith("/storage"):
            headers = {"Location": f"/storage{self.path}"}
            if server.checksums and path.startswith("/datasets"):
                headers["X-Linked-Etag"] = f'"{hashlib.sha256(server.files[path]).hexdigest()}"'
            return self.answer(302, headers=headers)
        self.file = path
        self.start = int(self.headers.get("Range", "0").removeprefix("bytes=").rstrip("-"))
        server.requests.append((path, self.start))
        fault = server.faults[path].pop(0) if server.faults[path] else None
        (fault or Handler.serve)(self)

    def serve(self, stop=None, alter=bytes, headers=None):
        server, content = self.server, self.server.files[self.file]
        start = self.start if server.honours_ranges else 0
        if start >= len(content):
            return self.answer(416)
        usual = {"ETag": f'"{hashlib.md5(content).hexdigest()}"' if server.tags else None}
        if server.checksums and self.file.startswith(MEG):
            usual["Server"] = "AmazonS3"
        if start:
            usual["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self.answer(206 if start else 200, alter(content)[start:], usual | (headers or {}), stop)


def drop(after, **options):
    return lambda handler: handler.serve(stop=after, **options)


def page(status, body=b"<html>Try later</html>", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda handler: handler.answer(status, body, headers)


def hang_up(handler):
    pass


def flip_a_bit(handler):
    def alter(content):
        changed = bytearray(content)
        changed[len(content) // 2] ^= 1
        return bytes(changed)

    handler.serve(alter=alter)


def drop_and_publish(after, content):
    def fault(handler):
        handler.serve(stop=after)
        handler.server.files[handler.file] = content

    return fault
