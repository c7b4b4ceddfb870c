"""The servers' addresses, and the mirrors that replace them."""

import os
from collections.abc import Iterable, Mapping

import httpx

from eegsight.errors import EEGSightError, check_choice

HOSTS = {
    "osf": "https://osf.io",
    "figshare": "https://ndownloader.figshare.com",  # figshare's host for programs
    "huggingface": "https://huggingface.co",
    "openneuro": "https://s3.amazonaws.com",
}
Mirror = str | Iterable[str] | Mapping[str, str] | None


def host_addresses(mirror: Mirror) -> dict[str, str]:
    """Each host's address, from `mirror`, else `EEGSIGHT_MIRROR`, else the publisher's."""
    hub = {"huggingface": address} if (address := os.environ.get("HF_ENDPOINT")) else {}
    return HOSTS | _parse(hub) | _parse(os.environ.get("EEGSIGHT_MIRROR")) | _parse(mirror)


def without_login(address: str) -> str:
    """An address that is fit for a message."""
    return str(httpx.URL(address).copy_with(userinfo=b""))


def _parse(mirror: Mirror) -> dict[str, str]:
    if isinstance(mirror, Mapping):
        mirror = [f"{host}={address}" for host, address in mirror.items()]
    everywhere: dict[str, str] = {}
    named: dict[str, str] = {}
    for entry in mirror.split() if isinstance(mirror, str) else mirror or ():
        host, separator, address = entry.partition("=")
        if separator and "://" not in host:
            host = host.strip().casefold()
            check_choice("host", host, HOSTS)
            named[host] = _checked(address)
        else:
            everywhere = dict.fromkeys(HOSTS, _checked(entry))
    return everywhere | named


def _checked(address: str) -> str:
    try:
        url = httpx.URL(address.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.query or url.fragment:
        raise EEGSightError(
            f"The mirror {address!r} is not a server's address. "
            "Write it as https://example.org/folder, or as osf=https://example.org/folder."
        )
    return str(url).rstrip("/?#")
