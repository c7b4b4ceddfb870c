"""One atomic change to a study.

Files are named by their content and never change. A change writes its new files, then replaces
the manifest, then removes what that no longer lists; a kill at any point leaves a whole study.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from eegsight.cache import Arrays
from eegsight.files import PARTIAL_PREFIX, replacing
from eegsight.study.entry import FOLDERS
from eegsight.study.reader import Study
from eegsight.study.schema import MANIFEST_FILE, Manifest, read_manifest
from eegsight.study.storage import pack_arrays

LOCK_FILE = ".eegsight.lock"


@contextmanager
def changing(study: Path, load: Callable[[Path], Manifest] = read_manifest) -> Iterator[Manifest]:
    """Yield the manifest under the study's lock, and save it if the block ends without an error."""
    with FileLock(study / LOCK_FILE):
        manifest = load(study)
        yield manifest
        with replacing(study / MANIFEST_FILE) as partial:
            partial.write_text(manifest.model_dump_json(indent=1), "utf-8")
        _remove_unlisted(study, manifest)


def store(study: Path, folder: str, stem: str, suffix: str, content: bytes) -> str:
    """Write a file within `changing`, and return the name that the manifest must list."""
    stem = re.sub(r"[^A-Za-z0-9]+", "-", stem).strip("-")[:80] or "data"
    file = f"{folder}/{stem}.{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
    with replacing(study / file) as partial:
        partial.write_bytes(content)
    return file


def store_arrays(study: Path, stem: str, arrays: Arrays, folder: str = "arrays") -> str:
    return store(study, folder, stem, ".safetensors", pack_arrays(arrays, Study(study).test.ids))


def _remove_unlisted(study: Path, manifest: Manifest) -> None:
    listed = {study / file for file in manifest.files()}
    for path in (p for folder in (".", *FOLDERS) for p in (study / folder).glob("*")):
        is_ours = re.search(r"\.[0-9a-f]{16}\.(safetensors|zip|json)$", path.name)
        if path.name.startswith(PARTIAL_PREFIX) or (is_ours and path not in listed):
            path.unlink()
