"""Clocks and memory gauges."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
import psutil

Row = dict[str, Any]


def run_named(benchmark: str) -> list[Row]:
    module, function = benchmark.split(".")
    return getattr(import_module(f"benchmarks.{module}"), function)()


def row(name: str, seconds: float, baseline: str, baseline_seconds: float, **extra: Any) -> Row:
    return {
        "name": name,
        "speedup": baseline_seconds / seconds,
        "seconds": seconds,
        "baseline": baseline,
        "baseline_seconds": baseline_seconds,
        **extra,
    }


def check_equal(ours: np.ndarray, theirs: np.ndarray, tolerance: float = 1e-5) -> float:
    """The largest difference, as a share of the largest value. Speed counts only if right."""
    error = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    if not error <= tolerance:
        raise AssertionError(f"The results differ by {error:.1e} of the largest value.")
    return error


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median time in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


@contextmanager
def peak_memory(pid: int | None = None) -> Iterator[Callable[[], float]]:
    """Yields a function that gives a process's highest resident memory in the block, in GB."""
    process, done = psutil.Process(pid), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield lambda: round(max(samples) / 1e9, 2)
    finally:
        done.set()
        watcher.join()
