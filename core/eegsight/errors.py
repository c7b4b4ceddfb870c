"""Errors that a user can put right."""

from collections.abc import Collection, Iterable
from importlib.util import find_spec

from pydantic import ValidationError

from eegsight.installation import how_to_install


class EEGSightError(Exception):
    """A problem with the input or the set-up. The message names the cause and the remedy."""


def listing(values: Iterable[object], limit: int = 8) -> str:
    """Join values for a message, cutting a long list short."""
    names = [str(value) for value in values]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return (", ".join(names[:limit]) or "none") + rest


def check_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise EEGSightError(f"There is no {what} {value!r}. Choose from: {listing(choices, 20)}.")


def describe_invalid(error: ValidationError) -> str:
    """One line that names each rejected field and why."""
    problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}".lstrip(": ") for e in error.errors())
    return listing(problems, 3)


def require_training_extra(task: str) -> None:
    for package in ("torch", "torchvision", "open_clip", "timm", "diffusers", "transformers"):
        if find_spec(package) is None:
            raise EEGSightError(
                f"{task} needs {package}, which is not installed. {how_to_install('train')}"
            )


def explain(error: Exception) -> str | None:
    """A message for an error that a user can put right; None for a fault in the program."""
    if isinstance(error, EEGSightError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Check the path, its permissions and the free disk space."
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return (
            "Memory ran out. Finished work is kept: close other programs and run the command "
            "again, or choose --preset laptop or --device cpu."
        )
    return None
