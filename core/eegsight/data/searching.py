"""Looking through the folders that a user points at."""

import os
from collections.abc import Iterator
from pathlib import Path

from eegsight.data.stimuli import PICTURE_FOLDERS, holds_splits

THINGS_PICTURES = "object_images"  # The THINGS database's own folder.
RECORDING_SUFFIXES = (".vhdr", ".edf", ".bdf", ".set", ".fif", ".fif.gz")
THINGS_RAW_FILES = {
    "raw_eeg_training.npy": "train",
    "raw_eeg_train.npy": "train",
    "raw_eeg_test.npy": "test",
}
_SKIPPED = {THINGS_PICTURES, "__MACOSX", *PICTURE_FOLDERS["train"], *PICTURE_FOLDERS["test"]}


def walk(root: Path, depth: int) -> Iterator[tuple[Path, list[str]]]:
    """Each folder down to `depth` with its files' names, without hidden and picture folders."""
    for folder, children, files in os.walk(root, followlinks=True):
        deeper = len(Path(folder).relative_to(root).parts) < depth
        children[:] = sorted(c for c in children if deeper and c[0] != "." and c not in _SKIPPED)
        yield Path(folder), sorted(name for name in files if name[0] != ".")


def find_picture_folder(data: Path, participant: Path, *, unsplit: bool = False) -> Path | None:
    """The one folder with both splits' pictures in `data`, or else near a participant's folder.

    `unsplit` also accepts the THINGS database, for recordings that name their pictures.
    """
    above = participant.resolve().parents
    places = [(data, 2), *((folder, 0) for folder in above[:1])]
    # The releases keep `Image_set/` beside the folder of participants, but a neighbour of
    # another name may well belong to another experiment.
    usual = ("Image_set", "image_set", "images_set", "Image_set_Resize")
    places += [(folder / name, 0) for folder in above[:3] for name in usual]
    for root, depth in places:
        folders = [folder for folder, _ in walk(root, depth)]
        found = [folder for folder in folders if holds_splits(folder)]
        if unsplit and not found:
            found = [f / THINGS_PICTURES for f in folders if (f / THINGS_PICTURES).is_dir()]
        if root in found:
            return root
        if len(found) > 1:  # UBP keeps a shrunken copy beside the originals.
            found = [folder for folder in found if folder.name != "Image_set_Resize"]
        if found:
            return found[0] if len(found) == 1 else None
    return None
