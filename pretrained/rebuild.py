"""Rebuild the demo with the ordinary commands: `python start.py demo`. It resumes when repeated."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from eegsight.cache import cache_root
from eegsight.data.stimuli import DESCRIPTION_FILE
from eegsight.study.schema import MANIFEST_FILE, read_manifest
from pretrained.stamps import compose_pictures

DEMO = Path(__file__).parent / "demo"
BUDGET_BYTES = 40_000_000
SMALL = {"precision": "float16", "save_weights": "none"}
MASKED = {"pretraining.width": 64, "pretraining.depth": 1}
ACROSS = {"protocol": "across", "epochs": 12}
# Each run's method and settings. Training is far shorter than the papers'.
RUNS: list[tuple[str, dict[str, object]]] = [
    ("tdenet", {"stream_encoder": "dual-teacher", "encoder_settings.epochs": 25}),
    ("linear", {"vae": "false", "shortlist": "true", "save_weights": "small"}),
    ("mindalign", MASKED | {"pretraining.epochs": 5, "alignment.epochs": 30}),
    ("nice", {"epochs": 30}),
    ("linear-contrastive", {"epochs": 30}),
    ("dual-teacher", {"epochs": 30, "shortlist": "true"}),
    ("mindalign", MASKED | ACROSS | {"pretraining.epochs": 2}),
    ("dual-teacher", ACROSS | {"teachers_alone": "false"}),
]
SWEEPS = [
    ("windows", "--method", "linear"),
    ("regions", "--method", "linear"),
    ("bands", "--method", "linear"),
    ("adaptation", "--method", "dual-teacher", "--values", "1,3,10"),
]


def eegsight(*arguments: object) -> None:
    command = [sys.executable, "-m", "eegsight", *map(str, arguments), "--device", "cpu"]
    if status := subprocess.call(command):
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stamps", type=Path, default=Path("/usr/share/tuxpaint/stamps"))
    parser.add_argument("--work", type=Path, default=cache_root() / "demo", help="needs 4 GB")
    options = parser.parse_args()
    pictures, data, study = (options.work / name for name in ("pictures", "data", "study"))

    if not (pictures / DESCRIPTION_FILE).exists():
        if not (options.stamps / "animals").is_dir():
            sys.exit(
                f"{options.stamps} holds no Tux Paint stamps. Install Debian's "
                "tuxpaint-stamps-default (2022.06.04), or give their folder with --stamps."
            )
        compose_pictures(options.stamps, pictures)
    eegsight("simulate", "--pictures", pictures, "--out", data, "--subjects", 4)
    for method, settings in RUNS:
        pairs = (f"--set={key}={value}" for key, value in (SMALL | settings).items())
        eegsight("run", method, "--data", data, "--out", study, *pairs)
    for sweep in SWEEPS:
        eegsight("sweep", *sweep, "--data", data, "--out", study)
    eegsight("generate", study, "--images", data, "--metrics", "pixcorr,ssim,inception")
    publish(study)


def publish(study: Path) -> None:
    """Of the models, only the first participant's linear one fits the budget."""
    manifest = read_manifest(study)
    files = {name for name in manifest.files() if not name.startswith("models/")}
    files |= {MANIFEST_FILE, str(manifest.methods["linear"].results["sub-01"].weights)}
    size = sum((study / name).stat().st_size for name in files)
    if size > BUDGET_BYTES:
        sys.exit(f"The demo takes {size / 1e6:.1f} MB, over its {BUDGET_BYTES / 1e6:.0f} MB.")
    for path in list(DEMO.glob("*/*")):
        path.unlink()
    for name in files:
        (DEMO / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(study / name, DEMO / name)
    print(f"Wrote {DEMO}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
