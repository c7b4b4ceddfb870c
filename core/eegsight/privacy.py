"""Keeping this computer's paths out of what strangers read."""

import re
from typing import Any

# From where a path starts to the text's last separator, as folder names may hold anything.
_FOLDERS = re.compile(
    r"""(?:^|(?<=[\s"'(\[=,:]))(?!//)(?:file:/|[A-Za-z]:[/\\]|\\\\|(?:~\w*|\.\.?)?[/\\](?=\S))"""
    r"(?:.*[/\\])?",
    re.DOTALL,
)


def without_folders(value: Any) -> Any:
    """JSON-like values with each path cut down to its file name. Hub ids and URLs stay."""
    if isinstance(value, dict):
        return {without_folders(key): without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_folders(item) for item in value]
    return _FOLDERS.sub("", value) if isinstance(value, str) else value
