"""What every part of the manifest is made of."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints

FOLDERS = ("arrays", "models", "pictures", "tables")
# The pattern keeps a manifest from pointing outside its study.
File = Annotated[str, StringConstraints(pattern=rf"^({'|'.join(FOLDERS)})/\w[\w.-]*$")]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def files(self) -> set[str]:
        """Every file that this entry, or one within it, lists."""
        prefixes = tuple(f"{folder}/" for folder in FOLDERS)
        return {text for text in _texts(self.model_dump()) if text.startswith(prefixes)}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
