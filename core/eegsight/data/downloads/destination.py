"""The folder that a download fills. Nothing in it is ever replaced, and releases never mix."""

import filecmp
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from eegsight.data.downloads.catalogue import PICTURES, Bundle, Remote
from eegsight.errors import EEGSightError
from eegsight.files import replacing

WORK_FOLDER = ".eegsight-download"
_RECORDINGS = ("sub-*/", "*-epo*.fif", "preprocessed_eeg_*.npy", "raw_eeg_*.npy")
_ANOTHER_FOLDER = "Choose another folder with --out."


class Record(BaseModel):
    """What earlier downloads put in the folder."""

    release: str | None = None
    sizes: dict[str, dict[str, int]] = {}  # Per remote file, the files that came of it


class Destination:
    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise EEGSightError(f"{folder} is a file. {_ANOTHER_FOLDER}")
        self.folder, self.work = folder, folder / WORK_FOLDER
        self._record_path = self.work / "record.json"
        self._record = self._read_record()

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.work / "lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise EEGSightError(
                f"Another download into {self.folder} is running. Wait until it has finished."
            ) from None
        try:
            self._record = self._read_record()
            yield
        finally:
            lock.release()

    def pending(self, release: str | None, bundles: Sequence[Bundle]) -> list[Bundle]:
        """What is still to be fetched. `release` is None for pictures alone."""
        if release and release != self._record.release:
            self._check_holds_no_recordings(release)
        missing = (tuple(r for r in bundle if not self._holds(r)) for bundle in bundles)
        return [bundle for bundle in missing if bundle]

    def partial(self, release: str, remote: Remote) -> Path:
        """Where a file lies until it is verified. Two releases can share a file name."""
        owner = "pictures" if remote in PICTURES else release
        return self.work / f"{owner}_{remote.name.replace('/', '_')}"

    def supplied_archive(self, remote: Remote) -> Path | None:
        """An archive that the user fetched by other means."""
        path = self.folder / remote.name
        return path if remote.is_archive and path.is_file() else None

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the same disk."""
        folder = self.work / "unpacked"
        shutil.rmtree(folder, ignore_errors=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def add(self, release: str | None, verified: dict[Remote, Path]) -> None:
        """Move each remote's verified file, or unpacked folder, to its place."""
        moves = []
        for remote, source in verified.items():
            target = self.folder / remote.target
            files = sorted(p for p in source.rglob("*") if p.is_file()) or [source]
            places = {file: target / file.relative_to(source) for file in files}
            moves += self._moves(source, target, places)
            self._record.sizes[remote.name] = {
                place.relative_to(self.folder).as_posix(): file.stat().st_size
                for file, place in places.items()
            }
        self._record.release = release or self._record.release
        # The record goes first: after a crash, files that it lists in vain are fetched again.
        with replacing(self._record_path) as partial:
            partial.write_text(self._record.model_dump_json(), "utf-8")
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)

    @staticmethod
    def _moves(source: Path, target: Path, places: dict[Path, Path]) -> list[tuple[Path, Path]]:
        if not _exists(target):
            return [(source, target)]
        for file, place in places.items():
            if _exists(place) and not (place.is_file() and filecmp.cmp(file, place, shallow=False)):
                raise EEGSightError(
                    f"{place} differs from the published file, and was left as it is. "
                    f"Move {target} away to fetch it afresh."
                )
        return [(file, place) for file, place in places.items() if not _exists(place)]

    def _check_holds_no_recordings(self, release: str) -> None:
        patterns = (f"{'*/' * depth}{name}" for depth in range(3) for name in _RECORDINGS)
        found = (path for pattern in patterns for path in self.folder.glob(pattern))
        other = next((p for p in found if self.work not in p.parents and _has_content(p)), None)
        if other is None:
            return
        held = self._record.release or f"recordings from elsewhere, such as {other.name}"
        raise EEGSightError(
            f"{self.folder} holds {held}, and {release} is not mixed with that. {_ANOTHER_FOLDER}"
        )

    def _holds(self, remote: Remote) -> bool:
        sizes = self._record.sizes.get(remote.name)
        if sizes is None:
            if _has_content(target := self.folder / Path(remote.target).parts[0]):
                keep = " Or keep it, and add --no-pictures." if remote in PICTURES else ""
                raise EEGSightError(
                    f"{target} was not downloaded by EEGSight, and will not be replaced. "
                    f"{_ANOTHER_FOLDER}{keep}"
                )
            return False
        present = [name for name in sizes if (self.folder / name).exists()]
        for name in present:
            if (size := (self.folder / name).stat().st_size) != sizes[name]:
                raise EEGSightError(
                    f"{self.folder / name} has {size:,} bytes, and had {sizes[name]:,} when it "
                    "was downloaded. Move it away to fetch it again."
                )
        return len(present) == len(sizes)

    def _read_record(self) -> Record:
        try:
            return Record.model_validate_json(self._record_path.read_bytes())
        except FileNotFoundError:
            return Record()
        except ValidationError:
            raise EEGSightError(
                f"{self._record_path} is damaged, so it is not known what {self.folder} holds. "
                f"{_ANOTHER_FOLDER}"
            ) from None


def _exists(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _has_content(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else _exists(path)
