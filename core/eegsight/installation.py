"""Where this copy of EEGSight lies, and how to add an extra to it."""

import json
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def app_folder() -> Path:
    """The folder with `app.py`, `pages/` and `assets/`, in a wheel or a checkout."""
    return PACKAGE / "_app" if (PACKAGE / "_app").is_dir() else PACKAGE.parents[1]


def how_to_install(extra: str) -> str:
    """A sentence that ends in the command. It names the source, as EEGSight is not on PyPI."""
    origin = {}
    with suppress(PackageNotFoundError):
        origin = json.loads(distribution("eegsight").read_text("direct_url.json") or "{}")
    if not origin or origin.get("dir_info", {}).get("editable"):
        return f'In the EEGSight folder, run: pip install -e ".[{extra}]"'
    source = origin["url"]
    if vcs := origin.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}@{vcs['commit_id']}"
    return f'Run: pip install "eegsight[{extra}] @ {source}"'
