"""Pictures without loss, in the cache. A study itself holds only small WebP copies."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from eegsight.cache import cache_root
from eegsight.data.pictures import PictureSet
from eegsight.files import digest, file_digest, replacing
from eegsight.study.reader import Study
from eegsight.study.storage import PicturePack


class FullSize:
    """One file per test picture, under a key that names everything that decides their content."""

    def __init__(self, count: int, *key: object) -> None:
        folder = cache_root() / "pictures" / digest(*key)
        self.pictures = PictureSet(folder, tuple(f"{row:05d}" for row in range(count)))

    def path(self, row: int) -> Path:
        return self.pictures.folder / self.pictures.ids[row]

    def missing(self, rows: Iterable[int] | None = None) -> list[int]:
        rows = range(len(self.pictures)) if rows is None else rows
        return [row for row in rows if not self.path(row).exists()]

    def put(self, row: int, picture: Image.Image) -> None:
        with replacing(self.path(row)) as partial:
            picture.save(partial, "PNG", compress_level=3)

    def copy_from(self, pictures: PictureSet) -> None:
        for row in self.missing():
            with replacing(self.path(row)) as partial:
                shutil.copyfile(pictures.folder / pictures.ids[row], partial)

    def or_copies(self, pack: PicturePack) -> tuple[PictureSet, bool]:
        """These pictures if all are here, else the study's copies; and whether it is the copies."""
        if not self.missing():
            return self.pictures, False
        copies = FullSize(len(self.pictures), "copies", file_digest(pack.path))
        for row in copies.missing():
            with replacing(copies.path(row)) as partial:
                partial.write_bytes(pack[row])
        return copies.pictures, True


def originals(study: Study) -> FullSize:
    """The test pictures' own files, once `copy_from` has been given them."""
    return FullSize(len(study.test), "originals", study.manifest.test.fingerprint)
