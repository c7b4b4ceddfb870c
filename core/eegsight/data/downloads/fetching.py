"""Downloading a public data set into a folder that the readers open."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eegsight.data.downloads.addresses import Mirror, host_addresses, without_login
from eegsight.data.downloads.archives import unpack
from eegsight.data.downloads.catalogue import PICTURES, RELEASES, Remote, release_name
from eegsight.data.downloads.contents import DamagedError, RejectedError, check_content
from eegsight.data.downloads.destination import Destination
from eegsight.data.downloads.sizes import check_space, in_units
from eegsight.data.downloads.transfer import Transfer, open_client
from eegsight.errors import EEGSightError, listing
from eegsight.progress import console, log


def download(
    dataset: str,
    out: str | Path,
    subjects: str | int | Sequence[str | int] | None = None,
    *,
    pictures: bool = True,
    mirror: Mirror = None,
    retries: int = 5,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Fetch recordings and pictures, after stating their licence and size. Repeat to resume.

    Parameters
    ----------
    dataset
        `things-eeg2` (17 channels), `things-eeg2-63ch`, `things-eeg2-250hz`, `things-eeg2-raw`,
        `things-eeg2-pictures` or `things-meg`.
    out
        A folder without other recordings. Nothing in it is replaced.
    subjects
        Numbers or names, as a list, `"1,2"` or `"1-3"`. All by default.
    pictures
        Whether to fetch THINGS-EEG2's pictures and their metadata too.
    mirror
        An address that replaces every server's, or addresses by host: `osf`, `figshare`,
        `huggingface`, `openneuro`.
    retries
        How often in a row a request is repeated without getting any further.
    dry_run
        State the licence and size, and write nothing.

    Returns
    -------
    `dataset`, `out`, `licence`, and the `files` that were missing, each with its `name`, `url`
    and size in `bytes` (None if the server does not say).
    """
    name = release_name(dataset)
    release, servers = RELEASES[name], host_addresses(mirror)
    recordings = name if release.participant else None
    bundles = [*([release.pictures] if pictures else []), *release.choose(subjects)]
    if not bundles:
        raise EEGSightError(f"{name} has only pictures. Leave out --no-pictures.")
    destination = Destination(Path(out).expanduser())
    pending = destination.pending(recordings, bundles)

    _say(f"{release.title}\n{release.terms}")
    with open_client() as client:
        transfers = {
            remote: Transfer(
                client, remote, servers[remote.host], destination.partial(name, remote), retries
            )
            for bundle in pending
            for remote in bundle
        }
        sizes = _state_sizes(transfers, destination)
        if pending and not dry_run:
            check_space(destination.folder, _space_needed(sizes, transfers))
            with destination.locked():
                destination.pending(recordings, bundles)  # Another download may have come between.
                for bundle in pending:
                    owner = None if bundle[0] in PICTURES else recordings
                    _fetch_bundle([transfers[remote] for remote in bundle], owner, destination)
    if not dry_run:
        _say(f"The files are in {destination.folder}. {release.afterwards}".strip())
    return {
        "dataset": name,
        "out": str(destination.folder),
        "licence": release.terms,
        "files": [
            {"name": remote.name, "url": without_login(transfers[remote].address), "bytes": size}
            for remote, size in sizes.items()
        ],
    }


def _say(text: str) -> None:
    # Not a log line: the licence must also reach those who call this from Python.
    console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)


def _state_sizes(
    transfers: dict[Remote, Transfer], destination: Destination
) -> dict[Remote, int | None]:
    sizes: dict[Remote, int | None] = {}
    for remote, transfer in transfers.items():
        if supplied := destination.supplied_archive(remote):
            sizes[remote] = 0
            _say(f"  {'on disk':>10}  {supplied}")
            continue
        sizes[remote] = size = transfer.ask_size()
        begun = f" ({in_units(transfer.received)} already here)" if transfer.received else ""
        _say(f"  {in_units(size) if size else 'unknown':>10}  {remote.name}{begun}")
    total = in_units(sum(size or 0 for size in sizes.values()))
    unknown = [remote.name for remote, size in sizes.items() if size is None]
    besides = f", plus {listing(unknown, 3)}, whose size the server does not say" if unknown else ""
    _say(f"To download: {total}{besides}." if sizes else "Nothing is missing.")
    return sizes


def _space_needed(sizes: dict[Remote, int | None], transfers: dict[Remote, Transfer]) -> int:
    """A lower bound. What an archive really unpacks to is checked once it is here."""
    left = sum(max(0, (size or 0) - transfers[remote].received) for remote, size in sizes.items())
    return left + max((size or 0) * remote.is_archive for remote, size in sizes.items())


def _fetch_bundle(transfers: list[Transfer], release: str | None, destination: Destination) -> None:
    verified = {}
    with destination.scratch() as scratch:
        for transfer in transfers:
            remote = transfer.remote
            unpacked = scratch / remote.folder
            if supplied := destination.supplied_archive(remote):
                _use_supplied(supplied, remote, unpacked)
            else:
                _fetch(transfer, unpacked)
            verified[remote] = unpacked if remote.is_archive else transfer.path
        destination.add(release, verified)
    for transfer in transfers:
        transfer.discard()
    log.info("Finished %s", listing(remote.target for remote in verified))


def _use_supplied(archive: Path, remote: Remote, unpacked: Path) -> None:
    try:
        _verify(archive, remote, unpacked)
    except RejectedError as error:
        raise EEGSightError(f"{archive} {error}. Move it away to download it afresh.") from None


def _fetch(transfer: Transfer, unpacked: Path) -> None:
    remote = transfer.remote
    name = f"{remote.name} from {without_login(transfer.address)}"
    for last_try in (False, True):
        try:
            transfer.complete()
            _verify(transfer.path, remote, unpacked)
            return
        except DamagedError as error:
            transfer.discard()
            if last_try or not transfer.retries:
                raise EEGSightError(
                    f"{name} {error}. Try again later, or give another server with --mirror."
                ) from None
            log.warning("%s %s. Fetching it once more.", remote.name, error)
        except RejectedError as error:
            raise EEGSightError(
                f"{name} {error}. It was refused, and lies in {transfer.set_aside()}. "
                "Give another server with --mirror."
            ) from None


def _verify(path: Path, remote: Remote, unpacked: Path) -> None:
    if not remote.is_archive:
        check_content(path, remote)
        return
    unpack(path, remote, unpacked)
    for member in remote.members:
        check_content(unpacked / member, remote)
