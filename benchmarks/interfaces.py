"""Seconds and peak memory of the commands, pages and main Python calls, at three sizes.

python -m benchmarks.interfaces [small] [full] [tenfold] [--networks]
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import eegsight
from benchmarks.app import page_changes
from benchmarks.browser import PAGE_CONTENT, chromium, serving
from benchmarks.experiment import TIMES, write_experiment
from benchmarks.timing import timed
from eegsight.analysis.controls import controls
from eegsight.data.montage import THINGS_EEG2

# Training pictures, test pictures and their repetitions.
SIZES = {"small": (800, 20, 20), "full": (16_540, 200, 80), "tenfold": (16_540, 2_000, 8)}
FIT = "--data data --out study --preset paper --device cpu"
COMMANDS = {
    "--help": "--help",
    "inspect": "inspect data",
    "run linear": f"run linear {FIT} --set decode=false",
    "run linear, repeated": f"run linear {FIT} --set decode=false",
    "sweep windows": f"sweep windows --method linear {FIT}",
    "sweep regions": f"sweep regions --method linear {FIT}",
    "sweep bands": f"sweep bands --method linear {FIT}",
    "score": "score study",
    "score --all": "score study --all",
    "predict": "predict study epoch.npz --method linear",
    "import": "import --predicted latents.npy --targets latents.npy --images data --out imported",
    "compare-images": "compare-images data/test_images data/test_images --metrics pixcorr,ssim",
    "export": "export study --out export",
    "report": "report study --out report",
    "share": "share study --as docker --out space",
}
NETWORKS = {
    "run tdenet": f"run tdenet {FIT} --set decode=false",
    "run dual-teacher": f"run dual-teacher {FIT}",
}


def measure(size: str, networks: bool) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, rng = Path(scratch), np.random.default_rng(0)
        os.environ["EEGSIGHT_CACHE"] = str(folder / "cache")
        write_experiment(folder / "data", *SIZES[size])
        epoch = rng.normal(size=(len(THINGS_EEG2), len(TIMES)))
        np.savez(folder / "epoch.npz", data=epoch, ch_names=THINGS_EEG2, times=TIMES)
        np.save(folder / "latents.npy", rng.normal(size=(SIZES[size][1], 1024)))
        os.sync()  # Else the first commands wait for gigabytes to reach the disk.
        for name, line in (NETWORKS if networks else COMMANDS).items():
            yield name, _command(line, folder)
        if networks:
            return
        yield from _calls(folder / "study", epoch)
        with serving(folder / "study") as (url, _), chromium() as browser:
            page = browser.new_page(viewport={"width": 1366, "height": 860})
            page.goto(url)
            page.wait_for_selector(PAGE_CONTENT["Fusion lab"], timeout=120_000)
            yield from ((f"page: {name}", f"{s:.2f} s") for name, s in page_changes(page).items())


def _command(line: str, folder: Path) -> str:
    command = [sys.executable, "-m", "eegsight", *line.split()]
    with (folder / "output.txt").open("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.Error):  # It may have just ended.
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"{line} failed: {(folder / 'output.txt').read_text()}")
    return f"{time.perf_counter() - start:.3g} s, {peak / 1e9:.1f} GB"


def _calls(path: Path, epoch: np.ndarray) -> Iterator[tuple[str, str]]:
    study, model = eegsight.open_study(path), eegsight.load_model(path, "linear")
    calls = {
        "open_study": lambda: eegsight.open_study(path),
        "score": lambda: eegsight.score(path),
        "controls, 1,000 permutations": lambda: controls(study.result("linear", 1), "anchor"),
        "load_model": lambda: eegsight.load_model(path, "linear"),
        "predict, one epoch": lambda: model.predict(
            epoch, ch_names=THINGS_EEG2, sfreq=100, tmin=-0.2
        ),
    }
    for name, call in calls.items():
        yield f"Python: {name}", f"{1000 * timed(call, 3)[0]:.3g} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES), help=", ".join(SIZES))
    parser.add_argument(
        "--networks", action="store_true", help="train TDE-Net and the dual teacher instead"
    )
    options = parser.parse_args()
    for size in options.sizes:
        for name, found in measure(size, options.networks):
            print(f"{size}: {name}: {found}", flush=True)


if __name__ == "__main__":
    main()
