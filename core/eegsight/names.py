"""Names as users give them: in lists, and as parts of a path."""

import re
from collections.abc import Sequence

from eegsight.files import digest


def file_name(text: str) -> str:
    """Safe on any file system. A name that had to change gets a digest, so that no two merge."""
    safe = re.sub(r"[^\w+-]+", "-", text)[:50].strip("-")
    return safe if safe and safe == text else f"{safe}-{digest(text)[:6]}".lstrip("-")


def split_names(names: str | int | Sequence[str | int] | None) -> list[str] | None:
    """A list as it is, or text such as `a, b` as a list. None, which means all, stays None."""
    if names is None:
        return None
    parts = str(names).split(",") if isinstance(names, str | int) else map(str, names)
    return [part.strip() for part in parts if part.strip()]
