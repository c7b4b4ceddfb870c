"""Set up EEGSight in .venv, then open the app, run the tests or rebuild the demo.

python start.py [STUDY…]      the app
python start.py test [ARGS…]  the tests
python start.py demo          rebuild pretrained/demo
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extra: str) -> None:
    """Install once for each extra and each version of pyproject.toml."""
    stamp = VENV / f"installed-{extra or 'app'}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", flush=True)
    project = f".[{extra}]" if extra else "."
    steps = (
        [sys.executable, "-m", "venv", str(VENV)],
        [str(PYTHON), "-m", "pip", "install", "--editable", project],
    )
    for step in steps:
        if subprocess.call(step, cwd=ROOT):
            sys.exit("Setting up failed; the cause is above. Put it right and run this again.")
    stamp.write_text(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036  This script runs before anything checks.
        sys.exit("EEGSight needs Python 3.11 or newer.")
    task, arguments = (sys.argv[1:2] or [""])[0], sys.argv[2:]
    if task == "test":
        install("dev")
        if not any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
            subprocess.call([str(PYTHON), "-m", "playwright", "install", "chromium"])
        os.chdir(ROOT)
        module = ["pytest", *arguments]
    elif task == "demo":
        install("train")
        os.environ["PYTHONPATH"] = str(ROOT)
        module = ["pretrained.rebuild", *arguments]
    else:
        install("")
        module = ["eegsight", "app", *sys.argv[1:]]
    command = [str(PYTHON), "-m", *module]
    if os.name == "posix":
        os.execv(PYTHON, command)
    sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main()
