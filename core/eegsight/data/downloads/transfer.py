"""Getting one file from a server, through dropped connections and error pages."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import chain
from pathlib import Path
from time import sleep
from typing import IO, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from eegsight import __version__
from eegsight.data.downloads.addresses import without_login
from eegsight.data.downloads.catalogue import Remote
from eegsight.data.downloads.contents import OPENING_BYTES, DamagedError, begins_like
from eegsight.data.downloads.sizes import MAX_FILE_BYTES, follow, in_units
from eegsight.errors import EEGSightError
from eegsight.progress import log

T = TypeVar("T")
TIMEOUT_SECONDS = 60.0
MAX_WAIT_SECONDS = 120


class Version(BaseModel):
    """What a server says of a file."""

    size: int | None = None
    checksum: tuple[str, str] | None = None  # hashlib's name, and the digest
    tag: str | None = None

    def is_same_file(self, other: "Version") -> bool:
        if self.checksum and other.checksum:
            return self.checksum == other.checksum
        return (self.size, self.tag) == (other.size, other.tag)


class _RetryError(Exception):
    def __init__(self, problem: str, wait: int = 0) -> None:
        super().__init__(problem)
        self.wait = wait


def open_client() -> httpx.Client:
    # Ranges count the bytes as sent, so those must not be compressed for transport.
    headers = {"Accept-Encoding": "identity", "User-Agent": f"eegsight/{__version__}"}
    return httpx.Client(headers=headers, follow_redirects=True, timeout=TIMEOUT_SECONDS)


class Transfer:
    """The download of `remote` to `path`, which holds what has arrived so far."""

    def __init__(
        self, client: httpx.Client, remote: Remote, server: str, path: Path, retries: int
    ) -> None:
        self.client, self.remote, self.path, self.retries = client, remote, path, retries
        self.address = server + remote.path
        self._note = path.with_name(f"{path.name}.json")
        self._refused = path.with_name(f"refused_{path.name}")

    @property
    def received(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def ask_size(self) -> int | None:
        def ask() -> int | None:
            # Not HEAD: figshare redirects to an address that is signed for GET alone.
            with self._get(0) as response:
                size = self._accept(response).size
                self._body(response)
                return size

        return self._retrying(ask)

    def complete(self) -> None:
        """Fetch what is missing, and compare the whole with the server's checksum."""
        version = self._retrying(self._continue)
        if version.checksum:
            algorithm, expected = version.checksum
            hasher = hashlib.new(algorithm, usedforsecurity=False)
            with self.path.open("rb") as file:
                follow(_feed(file, hasher.update), f"Checking {self.remote.name}", self.received)
            if hasher.hexdigest() != expected:
                raise DamagedError(f"does not match the server's {algorithm} checksum")

    def set_aside(self) -> Path:
        """Keep a file that arrived whole but cannot be used, since fetching it took long."""
        return self.path.replace(self._refused)

    def discard(self) -> None:
        for path in (self._note, self.path, self._refused):
            path.unlink(missing_ok=True)

    def _retrying(self, attempt: Callable[[], T]) -> T:
        """Give up after `retries` repeats in a row that got no further than before."""
        failures, furthest = 0, self.received
        while True:
            try:
                return attempt()
            except (httpx.TooManyRedirects, httpx.UnsupportedProtocol, httpx.InvalidURL):
                raise self._failure("the server's redirects lead to no file") from None
            except httpx.RequestError as error:
                problem, wait = f"the connection failed ({str(error) or type(error).__name__})", 0
            except _RetryError as error:
                problem, wait = str(error), error.wait
            if self.received > furthest:
                failures, furthest = 0, self.received
            if failures >= self.retries:
                raise self._failure(problem)
            wait = min(max(wait, 2**failures), MAX_WAIT_SECONDS)
            log.warning("%s: %s. Trying again in %d s.", self.remote.name, problem, wait)
            sleep(wait)
            failures += 1

    def _failure(self, problem: str) -> EEGSightError:
        remedy = "Run the command again to continue, or give another server with --mirror."
        if self.remote.is_archive:
            remedy += f" Or fetch it in a browser and save it in --out as {self.remote.name}."
        return EEGSightError(
            f"{self.remote.name} could not be fetched from {without_login(self.address)}: "
            f"{problem}. {remedy}"
        )

    def _continue(self) -> Version:
        checksum = self._osf_checksum()
        earlier = self._resumable_version()
        if earlier and self.received == earlier.size and checksum in (None, earlier.checksum):
            return earlier
        if earlier and (start := self.received):
            with self._get(start) as response:
                if response.status_code != httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                    version = self._accept(response, checksum)
                    if response.status_code == httpx.codes.OK:  # The range was ignored.
                        return self._start_over(response, version)
                    if version.is_same_file(earlier) and _span(response)[0] == start:
                        version.checksum = version.checksum or earlier.checksum
                        return self._append(response.iter_raw(), version)
            log.info("%s does not fit the part fetched before. Starting over.", self.remote.name)
            self.discard()
        with self._get(0) as response:
            return self._start_over(response, self._accept(response, checksum))

    def _resumable_version(self) -> Version | None:
        with suppress(FileNotFoundError, ValidationError):
            version = Version.model_validate_json(self._note.read_bytes())
            # Without any of these, a change on the server would go unnoticed.
            if version.checksum or version.tag or self.remote.is_archive:
                return version
        return None

    def _start_over(self, response: httpx.Response, version: Version) -> Version:
        body = self._body(response)  # First, so that an error page costs no earlier bytes.
        self.discard()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._note.write_text(version.model_dump_json(), "utf-8")
        return self._append(body, version)

    def _append(self, body: Iterator[bytes], version: Version) -> Version:
        limit = version.size or MAX_FILE_BYTES

        def write(file: IO[bytes]) -> Iterator[int]:
            for chunk in body:
                if file.tell() + len(chunk) > limit:
                    raise DamagedError(f"is longer than {in_units(limit)}")
                yield file.write(chunk)

        left = version.size - self.received if version.size else None
        amount = f"{in_units(left)} of " if left else ""
        with self.path.open("ab") as file:
            follow(write(file), f"Fetching {amount}{self.remote.name}", left)
            file.flush()
            os.fsync(file.fileno())
        if version.size and self.received < version.size:
            raise _RetryError("the answer ended early")
        return version

    def _get(self, start: int) -> AbstractContextManager[httpx.Response]:
        headers = {"Range": f"bytes={start}-"} if start else {}
        return self.client.stream("GET", self.address, headers=headers)

    def _accept(self, response: httpx.Response, checksum: tuple[str, str] | None = None) -> Version:
        """Raise unless the headers announce a file."""
        status, headers = response.status_code, response.headers
        answer = f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
        if status in (408, 429) or status >= 500:
            raise _RetryError(answer, _number(headers.get("Retry-After")) or 0)
        if status not in (200, 206):
            raise self._failure(answer)
        if headers.get("Content-Type", "").lower().startswith("text/html"):
            raise _RetryError("the server sent a web page instead of the file")
        if headers.get("Content-Encoding", "identity") != "identity":
            raise self._failure("the server compresses it for transport, though asked not to")
        size = _span(response)[1] if status == 206 else _number(headers.get("Content-Length"))
        if size and size > MAX_FILE_BYTES:
            limit = in_units(MAX_FILE_BYTES)
            raise self._failure(f"it has {in_units(size)}, and the limit is {limit}")
        tag = headers.get("ETag") or headers.get("Last-Modified")
        return Version(size=size, checksum=checksum or _announced_checksum(response), tag=tag)

    def _body(self, response: httpx.Response) -> Iterator[bytes]:
        """The bytes of an answer that starts at the file's beginning."""
        chunks, opening = response.iter_raw(), b""
        while len(opening) < OPENING_BYTES and (chunk := next(chunks, None)) is not None:
            opening += chunk
        if not begins_like(self.remote.name, opening):
            sent = f"something that begins with {opening[:40]!r}" if opening else "nothing"
            raise _RetryError(f"the server sent {sent} instead of the file")
        return chain([opening], chunks)

    def _osf_checksum(self) -> tuple[str, str] | None:
        """OSF gives a file's SHA-256 in answer to HEAD. A mirror need not."""
        if self.remote.host != "osf":
            return None
        with suppress(httpx.RequestError, KeyError, TypeError, ValueError):
            headers = self.client.head(self.address).headers
            attributes = json.loads(headers["X-Waterbutler-Metadata"])["attributes"]
            return _as_checksum("sha256", attributes["extra"]["hashes"]["sha256"])
        return None


def _announced_checksum(response: httpx.Response) -> tuple[str, str] | None:
    for step in (*response.history, response):
        # Hugging Face gives a large file's SHA-256 with the redirect to it.
        if checksum := _as_checksum("sha256", step.headers.get("X-Linked-Etag", "")):
            return checksum
    # S3's ETag is the MD5, unless the file was uploaded in parts or encrypted with a custom key.
    headers = response.headers
    encryption = headers.get("x-amz-server-side-encryption", "AES256")
    if headers.get("Server") == "AmazonS3" and encryption == "AES256":
        return _as_checksum("md5", headers.get("ETag", ""))
    return None


def _as_checksum(algorithm: str, text: str) -> tuple[str, str] | None:
    digits = {"md5": 32, "sha256": 64}[algorithm]
    found = re.fullmatch(rf'"?([0-9a-f]{{{digits}}})"?', text)
    return (algorithm, found[1]) if found else None


def _span(response: httpx.Response) -> tuple[int | None, int | None]:
    """The first byte of a partial answer, and the size of the whole file."""
    found = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
    return (_number(found[1]), _number(found[2])) if found else (None, None)


def _number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"[0-9]{1,20}", text) else None


def _feed(file: IO[bytes], update: Callable[[bytes], None]) -> Iterator[int]:
    while chunk := file.read(1 << 20):
        update(chunk)
        yield len(chunk)
