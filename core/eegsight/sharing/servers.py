"""The two exports that run Python. Each carries a copy of this package, which is not on PyPI."""

import shutil
import sys
from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from eegsight.installation import PACKAGE, app_folder

PORT = 7860
STUDY = "study"
ZERO_GPU_PYTHON = "3.12.12"
# The newest PyTorch that ZeroGPU offers, and the newest Pydantic that Gradio's extras accept.
ZERO_GPU_PINS = {"torch": "2.11.0", "torchvision": "0.26.0", "pydantic": "2.12.5"}
DOCKERFILE = f"""\
FROM python:{sys.version_info.major}.{sys.version_info.minor}-slim
RUN useradd --create-home --uid 1000 user
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY . .
# The server can read the study, and cannot change it.
RUN chmod -R a+rX,go-w .
USER user
ENV EEGSIGHT_PUBLIC=1
ENV STREAMLIT_SERVER_ADDRESS=0.0.0.0
# A Space is shown in a frame, where the upload's cookie is not sent.
ENV STREAMLIT_SERVER_ENABLE_XSRF_PROTECTION=false
EXPOSE {PORT}
CMD ["python", "-m", "eegsight", "app", "{STUDY}", "--port", "{PORT}", "--no-browser"]
"""
_UNWANTED = shutil.ignore_patterns("__pycache__", "_app", "screenshots", ".*", "*.pyc")


def write_docker(out: Path) -> None:
    _copy_package(out)
    app = out / PACKAGE.name / "_app"
    for folder in ("pages", "assets"):
        shutil.copytree(app_folder() / folder, app / folder, ignore=_UNWANTED)
    (app / ".streamlit").mkdir()
    for file in ("app.py", ".streamlit/config.toml"):  # Not a secrets.toml beside it.
        shutil.copyfile(app_folder() / file, app / file)
    (out / "Dockerfile").write_text(DOCKERFILE, newline="\n")
    (out / "requirements.txt").write_text(_requirements("", {}))


def write_gradio(out: Path) -> None:
    _copy_package(out)
    shutil.copyfile(app_folder() / "pages/space/gradio_app.py", out / "app.py")
    pinned = _requirements("train", ZERO_GPU_PINS)
    (out / "requirements.txt").write_text(f"{pinned}gradio=={version('gradio')}\n")


def _copy_package(out: Path) -> None:
    shutil.copytree(PACKAGE, out / PACKAGE.name, ignore=_UNWANTED)
    licence = distribution("eegsight").read_text("licenses/LICENSE") or ""
    (out / PACKAGE.name / "LICENSE").write_text(licence, "utf-8")


def _requirements(extra: str, pins: Mapping[str, str]) -> str:
    """EEGSight's own, each at the version installed here. One that is absent keeps its range."""
    lines = []
    for needed in map(Requirement, distribution("eegsight").requires or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": extra}):
            try:
                wanted = f"=={pins.get(needed.name) or Version(version(needed.name)).public}"
            except PackageNotFoundError:
                wanted = str(needed.specifier)
            lines.append(f"{needed.name}{wanted}\n")
    return "".join(sorted(lines))
