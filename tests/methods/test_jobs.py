import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType, SimpleNamespace
from unittest import mock

import dask
import psutil
import pytest
from distributed import LocalCluster

import eegsight
from eegsight import EEGSightError
from eegsight.pipeline import jobs, running, sweeping
from tests import helpers


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    colours = helpers.write_pictures(root := tmp_path_factory.mktemp("crowd"), 48, 6)
    for number in (1, 2, 3):
        helpers.write_participant(root / f"sub-0{number}", colours, (2, 4), seed=number)
    return root


@pytest.fixture
def linear(tiny):
    return {"clip_model": tiny["clip_model"], "vae": False, "window": (0.1, 0.3)}


@pytest.fixture
def apart(monkeypatch):
    # Workers would import the last script that Streamlit's tests left as the main module.
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    with mock.patch.dict(os.environ):  # Dask leaves its workers' thread limits there.
        yield


def contents(study):
    return {path.relative_to(study.path): path.read_bytes() for path in study.path.glob("*/*")}


@pytest.mark.usefixtures("apart")
def test_a_cluster_gives_the_serial_study_although_a_worker_is_killed(
    crowd, quick, tmp_path, monkeypatch
):
    settings = quick | {"epochs": 10, "decode": False}
    monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path / "serial-cache"))
    options = helpers.as_options(settings)
    assert (
        helpers.cli(
            "run",
            "tdenet",
            "--data",
            crowd,
            "--out",
            tmp_path / "serial",
            *options,
            OMP_NUM_THREADS="1",
        ).returncode
        == 0
    )
    monkeypatch.setenv("EEGSIGHT_CACHE", str(cache := tmp_path / "cluster-cache"))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # Dask then gives each worker one thread.
    sizes = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": 0}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **sizes) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        run = pool.submit(
            eegsight.run,
            "tdenet",
            crowd,
            tmp_path / "spread",
            settings=settings,
            scheduler=cluster.scheduler_address,
        )
        while not (any(cache.glob("checkpoints/[!.]*")) or run.done()):
            time.sleep(0.01)
        assert not run.done(), run.result()
        busy = next(worker for worker in cluster.scheduler.workers.values() if worker.processing)
        psutil.Process(busy.pid).kill()
        spread = run.result()
        assert busy.address not in cluster.scheduler.workers
    serial = eegsight.open_study(tmp_path / "serial")
    assert spread.manifest == serial.manifest
    assert contents(spread) == contents(serial)


@pytest.mark.usefixtures("apart")
def test_a_job_that_kills_its_workers_fails_no_other(monkeypatch):
    monkeypatch.setattr(jobs, "_elsewhere", lambda _, __, own: os._exit(1) if own[0] else None)
    # Without queuing, both are certain to be on the worker when it dies.
    limits = {"allowed-failures": 0, "worker-saturation": "inf"}
    with (
        dask.config.set({f"distributed.scheduler.{key}": value for key, value in limits.items()}),
        LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster,
        cluster.get_client() as client,
    ):
        found = dict(jobs._on_cluster(client, None, None, {"fatal": [True], "healthy": [False]}))
    assert found["healthy"] is None and "Check the workers' memory" in found["fatal"]


def test_a_sweep_adds_nothing_to_a_method_that_was_replaced(crowd, linear, tmp_path, monkeypatch):
    score_cell = sweeping.score_cell

    def overtaken(*arguments):
        other = linear | {"clip_penalty": 3}
        eegsight.run("linear", crowd, tmp_path, subjects=1, settings=other, overwrite=True)
        return score_cell(*arguments)

    monkeypatch.setattr(sweeping, "score_cell", overtaken)
    with pytest.raises(EEGSightError, match="Another run replaced linear"):
        eegsight.sweep("regions", crowd, tmp_path, method="linear", subjects=1, settings=linear)
    assert not eegsight.open_study(tmp_path).manifest.methods["linear"].sweeps


def test_local_processes_give_the_serial_sweep(crowd, linear, tmp_path):
    serial, spread = (
        eegsight.sweep(
            "windows", crowd, tmp_path / str(count), method="linear", settings=linear, jobs=count
        )
        for count in (1, 2)
    )
    assert eegsight.score_sweeps(spread) == eegsight.score_sweeps(serial) != []


def test_a_failed_job_is_reported_and_leaves_the_others(crowd, linear, tmp_path, monkeypatch):
    fit_fold = running.fit_fold
    with monkeypatch.context() as patch:
        patch.setattr(
            running,
            "fit_fold",
            lambda plan, fold, own: 1 / 0 if fold.name == "sub-02" else fit_fold(plan, fold, own),
        )
        with pytest.raises(
            EEGSightError, match=r"(?s)Fitting for sub-02 failed.*ZeroDivisionError"
        ):
            eegsight.run("linear", crowd, tmp_path, settings=linear)
    assert eegsight.open_study(tmp_path).subjects("linear") == ["sub-01", "sub-03"]
    assert len(eegsight.run("linear", crowd, tmp_path, settings=linear).subjects("linear")) == 3


def test_runs_that_share_a_new_study_and_cache_lose_nothing(crowd, linear, tmp_path, monkeypatch):
    monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path / "cache"))
    together = threading.Barrier(3)

    def run(name, subjects):
        together.wait()
        eegsight.run(
            "linear", crowd, tmp_path / "out", subjects=subjects, name=name, settings=linear
        )

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, ("a", "a", "b"), ([1, 2], [2, 3], [1, 2, 3])))
    study = eegsight.open_study(tmp_path / "out")
    assert {path.as_posix() for path in contents(study)} == study.manifest.files()
    rows = eegsight.score(study)
    first, second = ([row["value"] for row in rows if row["method"] == name] for name in "ab")
    assert first == pytest.approx(second) and len(first) == 9


@pytest.mark.parametrize(
    ("cores", "gpus", "memory", "expected"),
    [
        (2, [], 64, [("2", None)]),
        (16, [], 64, [("4", None)] * 4),
        (16, [], 9, [("8", None)] * 2),
        (16, ["3", "5"], 64, [("8", "3"), ("8", "5")]),
    ],
)
def test_local_jobs_share_out_cores_gpus_and_memory(cores, gpus, memory, expected, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("loky.cpu_count", lambda **_: cores)
    monkeypatch.setattr(jobs, "gpu_names", lambda: gpus)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=memory << 30))
    request = SimpleNamespace(device="cuda:0" if gpus else "cpu", any_gpu=True)
    slots = jobs.Runner()._slots(request, 10, 2 << 30)
    assert [(own["OMP_NUM_THREADS"], own.get("CUDA_VISIBLE_DEVICES")) for own in slots] == expected


def test_a_bad_scheduler_address_is_explained(crowd, linear, tmp_path):
    with pytest.raises(EEGSightError, match="No Dask scheduler answers at nonsense://"):
        eegsight.run("linear", crowd, tmp_path, settings=linear, scheduler="nonsense://127.0.0.1:1")
