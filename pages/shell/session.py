"""What the visitor is looking at. It carries across pages and lives in the URL."""

import os
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from eegsight.study.reader import Result, Study
from eegsight.study.schema import MANIFEST_FILE

T = TypeVar("T")
ROOT = Path(__file__).resolve().parents[2]
DEMO = ROOT / "pretrained" / "demo"
IN_URL = ("study", "method", "subject", "picture", "alpha_clip", "alpha_vae")
framed = ContextVar("framed", default=False)  # Whether app.py has started this run.


@dataclass(frozen=True)
class View:
    """`alphas` holds only exploratory values: a space that is missing is at its frozen α."""

    result: Result
    row: int
    alphas: dict[str, float]

    @property
    def study(self) -> Study:
        return self.result.study

    @property
    def arm(self) -> str:
        return self.result.method.main_arm


def is_public() -> bool:
    """Whether strangers visit, who must not reach the server's files or its models."""
    return os.environ.get("EEGSIGHT_PUBLIC") == "1"


def choices() -> dict[str, str]:
    """The visitor's choices as text, taken from the URL when the session starts."""
    if "choices" not in st.session_state:
        st.session_state.choices = {k: v for k, v in st.query_params.items() if k in IN_URL}
    return st.session_state.choices


def choose(**values: object) -> None:
    """Record choices; None restores the default."""
    for key, value in values.items():
        if value is None:
            choices().pop(key, None)
        else:
            choices()[key] = str(value)


def write_url() -> None:
    if st.query_params.to_dict() != choices():
        st.query_params.from_dict(choices())


def study_paths() -> list[Path]:
    """The command line's studies, then those this visitor opened. The URL holds only an index."""
    return st.session_state.setdefault("paths", [Path(arg) for arg in sys.argv[1:]] or [DEMO])


def index_choice(key: str, count: int) -> int:
    text = choices().get(key, "")
    return int(text) if text.isdecimal() and len(text) < 9 and int(text) < count else 0


def current_study() -> Study:
    return load_study(study_paths()[index_choice("study", len(study_paths()))])


def load_study(path: Path) -> Study:
    """Shared among visitors, and read again when a run has changed it."""
    manifest = path / MANIFEST_FILE
    return _load_study(path, manifest.stat().st_mtime_ns if manifest.is_file() else None)


@st.cache_resource(max_entries=4, show_spinner=False)
def _load_study(path: Path, modified: int | None) -> Study:
    return Study(path)


def current_view() -> View:
    if not framed.get():
        # When a new server's first request is a deep link, Streamlit runs that page by itself.
        runpy.run_path(str(ROOT / "app.py"))
        st.stop()
    study = current_study()
    method = choices().get("method", "")
    if method not in study.methods:
        entries = study.manifest.methods
        method = max(entries, key=lambda n: (len(entries[n].fusion), bool(entries[n].spaces)))
    subjects = study.subjects(method)
    subject = choices().get("subject", "")
    result = Result(study, method, subject if subject in subjects else subjects[0])
    alphas = {}
    for space, fusion in result.method.fusion.items():
        with suppress(KeyError, ValueError):
            alpha = round(float(choices()[f"alpha_{space}"]), 2)
            if 0 <= alpha <= 1 and alpha != fusion.alpha:
                alphas[space] = alpha
    return View(result, index_choice("picture", len(study.test)), alphas)


def cached(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function of the core once per study, result and plain arguments."""
    return _call(
        (function.__module__, function.__qualname__, *map(identity, arguments)), function, arguments
    )


def identity(value: Any) -> Any:
    if isinstance(value, Result):
        return f"{identity(value.study)} {value.name} {value.subject}"
    return value.revision if isinstance(value, Study) else value


@st.cache_resource(max_entries=64, show_spinner=False)
def _call(key: tuple[Any, ...], _function: Callable[..., Any], _arguments: tuple[Any, ...]) -> Any:
    value = _function(*_arguments)
    return list(value) if isinstance(value, Iterator) else value
