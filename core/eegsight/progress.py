"""Progress of long work, on standard error."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import rich.progress
from rich.console import Console
from rich.markup import escape

T = TypeVar("T")
log = logging.getLogger("eegsight")
console = Console(stderr=True)
SECONDS_BETWEEN_LOG_LINES = 20


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Show a bar in a terminal or notebook, and an occasional log line elsewhere."""
    if console.is_terminal or console.is_jupyter:
        yield from rich.progress.track(
            items, escape(description), total=total, console=console, transient=True
        )
        return
    reported = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - reported > SECONDS_BETWEEN_LOG_LINES:
            log.info("%s: %d%%", description, 100 * done // total)
            reported = time.monotonic()
