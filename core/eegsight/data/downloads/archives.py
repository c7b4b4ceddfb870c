"""Unpacking a zip file so that only the expected files come out, and only into their folder."""

import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from eegsight.data.dataset import participant_name
from eegsight.data.downloads.catalogue import Remote
from eegsight.data.downloads.contents import DamagedError, RejectedError
from eegsight.data.downloads.sizes import MAX_FILE_BYTES, check_space, follow, in_units
from eegsight.data.pictures import SUFFIXES
from eegsight.errors import listing

MAX_MEMBERS = 100_000
MAX_DEPTH = 8
MAX_PATH_BYTES = 255
MAX_EXPANSION = 100
EXPANSION_ALLOWANCE = 64 << 20
# Parts that leave a folder, or that Windows reads as a drive, a stream or a device.
_UNSAFE_PART = re.compile(
    r"[. ]*|.*[\x00-\x1f:].*|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.I | re.S
)


def unpack(path: Path, remote: Remote, out: Path) -> None:
    """Fill the scratch folder `out` with what `remote` should hold, checking each CRC-32."""
    shutil.rmtree(out, ignore_errors=True)  # What a damaged copy left
    try:
        with zipfile.ZipFile(path) as archive:
            _check_limits(archive.infolist(), path.stat().st_size)
            chosen = _choose(archive.infolist(), remote)
            size = sum(member.file_size for member in chosen.values())
            check_space(out, size)
            follow(_copy(archive, chosen, out), f"Unpacking {remote.name}", size)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise DamagedError(f"is cut off or damaged ({str(error) or 'it ends early'})") from None


def _check_limits(members: list[zipfile.ZipInfo], packed: int) -> None:
    if len(members) > MAX_MEMBERS:
        raise RejectedError(f"holds {len(members):,} files, and the limit is {MAX_MEMBERS:,}")
    size = sum(member.file_size for member in members)
    limit = min(MAX_FILE_BYTES, MAX_EXPANSION * packed + EXPANSION_ALLOWANCE)
    if size > limit:
        raise RejectedError(
            f"unpacks to {in_units(size)}, and the limit for its size is {in_units(limit)}"
        )


def _safe_parts(member: zipfile.ZipInfo) -> tuple[str, ...]:
    name = member.filename.replace("\\", "/")
    parts = PurePosixPath(name).parts
    if name.startswith("/") or any(_UNSAFE_PART.fullmatch(part) for part in parts):
        raise RejectedError(f"holds the unsafe path {member.filename[:200]!r}")
    if len(name.encode()) > MAX_PATH_BYTES:
        raise RejectedError(f"holds a path of more than {MAX_PATH_BYTES} bytes")
    if len(parts) > MAX_DEPTH:
        raise RejectedError(f"holds folders nested more than {MAX_DEPTH} deep")
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise RejectedError(f"holds a link or a device, {member.filename!r}")
    return parts


def _choose(members: list[zipfile.ZipInfo], remote: Remote) -> dict[str, zipfile.ZipInfo]:
    """Map paths inside `remote.folder` to members, whatever folders the archive wraps them in."""
    chosen: dict[str, zipfile.ZipInfo] = {}
    seen: set[str] = set()
    for member in members:
        parts = _safe_parts(member)
        is_folder = not parts or member.filename.endswith(("/", "\\"))
        if is_folder or any(part.startswith((".", "__MACOSX")) for part in parts):
            continue
        if (name := _place_of(parts, remote)) is None:
            continue
        if name.casefold() in seen:
            raise RejectedError(f"holds {name!r} twice")
        if member.flag_bits & 1:
            raise RejectedError("needs a password")
        # zipfile puts no bound on the memory that the other methods take.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise RejectedError("is compressed by a method other than Deflate")
        if member.header_offset < 0:
            raise zipfile.BadZipFile("its index points outside the file")
        seen.add(name.casefold())
        chosen[name] = member
    missing = [name for name in remote.members if name not in chosen]
    if missing or not chosen:
        found = listing((repr(member.filename) for member in members), 3)
        expected = listing(missing, 3) if missing else f"pictures in {remote.folder}/"
        raise RejectedError(f"lacks {expected}; it holds {found}")
    if any(str(folder).casefold() in seen for n in chosen for folder in PurePosixPath(n).parents):
        raise RejectedError("holds a file and a folder of the same name")
    return chosen


def _place_of(parts: tuple[str, ...], remote: Remote) -> str | None:
    if not remote.members:
        if remote.folder in parts[:-1] and PurePosixPath(parts[-1]).suffix.lower() in SUFFIXES:
            return "/".join(parts[parts.index(remote.folder) + 1 :])
        return None
    path = PurePosixPath(*parts[:-1], parts[-1].replace("_train.npy", "_training.npy"))
    name = next((name for name in remote.members if path.match(name)), None)
    owners = {participant_name(part) for part in parts[:-1] if re.match(r"sub-\d", part)}
    if name and (others := owners - {remote.folder}):
        raise RejectedError(f"holds {listing(map(repr, sorted(others)))}, not {remote.folder}")
    return name


def _copy(archive: zipfile.ZipFile, chosen: dict[str, zipfile.ZipInfo], out: Path) -> Iterator[int]:
    for name, member in chosen.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        # zipfile stops at the declared size, so a member cannot outgrow the limits.
        with archive.open(member) as source, (out / name).open("xb") as target:
            while chunk := source.read(1 << 20):
                yield target.write(chunk)
