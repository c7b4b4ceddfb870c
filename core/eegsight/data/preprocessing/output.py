"""The folder that `preprocess` writes, apart from the epochs themselves."""

import filecmp
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from eegsight.data.dataset import shared_pictures
from eegsight.data.preprocessing.catalogue import MARK_FILE, Pictures
from eegsight.data.readers.prepared import RECORD_FILE, read_record
from eegsight.data.stimuli import (
    CATALOGUE_FILE,
    DESCRIPTION_FILE,
    METADATA_FILE,
    SPLIT_FOLDERS,
    Catalogue,
    Description,
    open_stimuli,
    read_json,
)
from eegsight.errors import EEGSightError
from eegsight.files import PARTIAL_PREFIX, replacing
from eegsight.progress import track

LOCK_FILE = ".preprocessing.lock"


def check_destination(out: Path) -> None:
    is_ours = (out / MARK_FILE).exists() or any(out.glob(f"*/{RECORD_FILE}"))
    if out.is_file() or (any(out.glob("[!.]*")) and not is_ours):
        raise EEGSightError(f"{out} is not empty. Choose a new folder for --out.")


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `folder` once the block ends without an error.

    Other files that a user keeps in `folder` stay.
    """
    partial = folder.with_name(f"{PARTIAL_PREFIX}{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)  # Left by a run that was killed.
    partial.mkdir()
    try:
        yield partial
        if not folder.exists():
            partial.rename(folder)
            return
        # Until the record is back, a mixture of old and new files is refused.
        (folder / RECORD_FILE).write_text("")
        for path in sorted(partial.iterdir(), key=lambda path: path.name == RECORD_FILE):
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def copy_pictures(pictures: Pictures, out: Path) -> None:
    splits = pictures.catalogue.splits
    ids = sorted(set(pictures.ids.values()))
    _copy({out / SPLIT_FOLDERS[splits[p]] / p: pictures.folder / p for p in ids})
    description, path = pictures.description, out / DESCRIPTION_FILE
    if path.exists():  # Perhaps with a licence that the user has added since.
        description = read_json(path, Description)
        description.categories |= pictures.description.categories
    _write(path, description)
    _write(out / CATALOGUE_FILE, pictures.catalogue)


def copy_things_pictures(folder: Path, out: Path) -> None:
    stimuli = open_stimuli(folder)
    assert stimuli.train is not None
    copies = {out / name: folder / name for name in (METADATA_FILE, DESCRIPTION_FILE)}
    copies = {copy: source for copy, source in copies.items() if source.exists()}
    for name, pictures in zip(SPLIT_FOLDERS.values(), (stimuli.train, stimuli.test), strict=True):
        copies |= {out / name / picture: pictures.folder / picture for picture in pictures.ids}
    _copy(copies)


def publish_catalogue(catalogue: Catalogue, out: Path) -> None:
    """List the pictures that the participants in `out` now share."""
    records = [read_record(path.parent) for path in sorted(out.glob(f"[!.]*/{RECORD_FILE}"))]
    if records:
        used = {
            split: sorted(shared_pictures(split, [list(r.trials[split]) for r in records]))
            for split in SPLIT_FOLDERS
        }
        _write(out / CATALOGUE_FILE, catalogue.model_copy(update={"used": used}))
    else:  # Nothing rests on this split yet, so the next attempt is free to choose another.
        (out / CATALOGUE_FILE).unlink()


def _copy(sources: Mapping[Path, Path]) -> None:
    for copy, source in track(sources.items(), "Copying pictures", len(sources)):
        if not copy.exists():
            with replacing(copy, durable=False) as partial:
                shutil.copyfile(source, partial)
        elif not filecmp.cmp(source, copy, shallow=False):
            raise EEGSightError(f"{source} differs from its copy {copy}. Choose a new --out.")


def _write(path: Path, content: BaseModel) -> None:
    with replacing(path) as partial:
        partial.write_text(content.model_dump_json(indent=1), "utf-8")
