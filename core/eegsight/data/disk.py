"""Free disk space."""

import shutil
from pathlib import Path


def free_bytes(folder: Path) -> int:
    """On the disk of `folder`, which need not exist yet."""
    folder = folder.absolute()
    return shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free
