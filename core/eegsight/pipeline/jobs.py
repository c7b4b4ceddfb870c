"""Independent jobs: in this process, in local processes, or on a Dask cluster.

A job is a function of a workspace and a few names. Other processes get only the request that
rebuilds the workspace; arrays travel through the cache and the study.
"""

import os
import queue
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, Self

from eegsight.devices import free_memory, gpu_names, resolve_device
from eegsight.errors import EEGSightError, explain, listing
from eegsight.installation import how_to_install
from eegsight.pipeline.workspace import Request, Workspace
from eegsight.progress import log

THREADS_PER_JOB = 4  # These models are small, and gain little from more.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
Task = Callable[..., None]
Jobs = Mapping[str, Sequence[Any]]  # Each job's name and arguments.
_ONE_AT_A_TIME = threading.Lock()  # Jobs in one process would share PyTorch's random state.


class Runner:
    """`jobs` is the number of local processes; None chooses by GPUs, cores and memory."""

    def __init__(self, scheduler: str | None = None, jobs: int | None = None) -> None:
        if jobs is not None and (jobs < 1 or scheduler):
            raise EEGSightError(
                "--jobs is a number of local processes: at least 1, and no --scheduler."
            )
        self.scheduler, self.jobs, self._client, self._stack = scheduler, jobs, None, ExitStack()
        self.failures: dict[str, str] = {}

    def __enter__(self) -> Self:
        if self.scheduler:
            self._client = self._stack.enter_context(client := _connect(self.scheduler))
            if not client.nthreads():
                log.info("Waiting for a worker to join %s", self.scheduler)
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self._stack.close()
        if kind is None:
            self.raise_failures()

    def device(self, requested: str) -> str:
        """As the machines that will do the work see it."""
        if self._client is None:
            return resolve_device(requested)
        return self._client.submit(resolve_device, requested, pure=False).result()

    def run(self, workspace: Workspace, task: Task, jobs: Jobs, bytes_each: int = 0) -> None:
        """Run every job, whatever becomes of the others."""
        if self._client is not None:
            outcomes = _on_cluster(self._client, workspace.request, task, jobs)
        elif len(slots := self._slots(workspace.request, len(jobs), bytes_each)) > 1:
            workspace.release()
            free_memory(workspace.request.device)
            outcomes = _in_processes(slots, workspace.request, task, jobs)
        else:
            outcomes = _here(workspace, task, jobs)
        for number, (name, failure) in enumerate(outcomes, 1):
            log.info("%s: %s (%d of %d)", name, "failed" if failure else "done", number, len(jobs))
            if failure:
                self.failures[name] = failure

    def raise_failures(self) -> None:
        if not self.failures:
            return
        causes: dict[str, list[str]] = {}
        for name, failure in sorted(self.failures.items()):
            causes.setdefault(failure, []).append(name)
        lines = (f"{listing(names)} failed: {cause}" for cause, names in causes.items())
        raise EEGSightError(
            "\n".join([*lines, "Finished work is kept, and the same command continues."])
        )

    def _slots(self, request: Request, n_jobs: int, bytes_each: int) -> list[dict[str, str]]:
        """The environment of each local process."""
        import psutil
        from loky import cpu_count

        cores = cpu_count(only_physical_cores=True)
        if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
            cores = min(cores, max(1, int(limit)))
        gpus = gpu_names() if request.any_gpu and request.device.startswith("cuda") else []
        automatic = len(gpus) or (cores // THREADS_PER_JOB if request.device == "cpu" else 1)
        fitting = psutil.virtual_memory().available // (3 * bytes_each // 2 + (1 << 30))
        count = max(1, min(n_jobs, self.jobs or min(automatic, fitting)))
        threads = dict.fromkeys(THREAD_VARIABLES, str(max(1, cores // count)))
        visible = (
            {"CUDA_VISIBLE_DEVICES": gpus[n % len(gpus)]} if gpus else {} for n in range(count)
        )
        return [threads | own for own in visible]


def _here(workspace: Workspace, task: Task, jobs: Jobs) -> Iterator[tuple[str, str | None]]:
    for name, arguments in jobs.items():
        yield name, _attempt(lambda: task(workspace, *arguments))  # noqa: B023  Called at once.


def _in_processes(
    slots: list[dict[str, str]], request: Request, task: Task, jobs: Jobs
) -> Iterator[tuple[str, str | None]]:
    """Each process is a pool of its own, so that one that dies takes no other job with it."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    pools = [ProcessPoolExecutor(1, env=environment) for environment in slots]
    free: queue.SimpleQueue[int] = queue.SimpleQueue()
    for slot in range(len(slots)):
        free.put(slot)

    def run(arguments: Sequence[Any]) -> str | None:
        slot = free.get()
        try:
            return pools[slot].submit(_elsewhere, request, task, arguments).result()
        except BrokenProcessPool:
            pools[slot] = ProcessPoolExecutor(1, env=slots[slot])
            return "Its process was killed, most likely for lack of memory. Try --jobs 1."
        finally:
            free.put(slot)

    threads = ThreadPoolExecutor(len(slots))
    try:
        names = {threads.submit(run, arguments): name for name, arguments in jobs.items()}
        yield from ((names[done], done.result()) for done in as_completed(names))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _on_cluster(
    client: Any, request: Request, task: Task, jobs: Jobs
) -> Iterator[tuple[str, str | None]]:
    """Dask gives the job of a worker that dies to another, which continues from its checkpoint."""
    import distributed

    names = {
        client.submit(_elsewhere, request, task, own, pure=False): n for n, own in jobs.items()
    }
    suspects = []
    for done in distributed.as_completed(list(names), loop=client.loop):
        name = names.pop(done)
        try:
            failure = done.result()
        except Exception as error:  # It killed its workers, or they lack EEGSight.
            failure = f"{error} Check the workers' memory, and that they have this EEGSight."
            if isinstance(error, distributed.KilledWorker) and len(jobs) > 1:
                suspects.append(name)
        done.release()  # Else Dask would repeat it if the worker that holds its result died.
        if name not in suspects:
            yield name, failure
    for name in suspects:  # Dask also blames a death on the jobs that only waited on that worker.
        yield from _on_cluster(client, request, task, {name: jobs[name]})


def _elsewhere(request: Request, task: Task, arguments: Sequence[Any]) -> str | None:
    with _ONE_AT_A_TIME:
        os.environ["EEGSIGHT_CACHE"] = str(request.cache)
        return _attempt(lambda: task(_workspace(request), *arguments))


@lru_cache(maxsize=1)
def _workspace(request: Request) -> Workspace:
    return Workspace(request)


def _attempt(work: Callable[[], None]) -> str | None:
    try:
        work()
    except Exception as error:
        return explain(error) or traceback.format_exc()
    return None


def _connect(address: str) -> Any:
    if find_spec("distributed") is None:
        raise EEGSightError(f"--scheduler needs Dask. {how_to_install('cluster')}")
    from distributed import Client

    try:
        return Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EEGSightError(
            f"No Dask scheduler answers at {address} ({error}). Give its address as "
            "tcp://HOST:PORT, as `dask scheduler` prints it."
        ) from None
