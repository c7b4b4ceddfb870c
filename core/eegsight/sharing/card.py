"""What an export holds, in words, and the README.md that makes it a Space."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import yaml

from eegsight.pipeline.predicting import has_model
from eegsight.reporting.page import ORIGINS
from eegsight.sharing.servers import PORT, ZERO_GPU_PYTHON
from eegsight.sharing.withholding import Policy
from eegsight.study.reader import Study

RUNNING = {
    "static": "Open `index.html` in a browser.",
    "docker": "```sh\ndocker build -t eegsight .\n"
    f"docker run -p 127.0.0.1:{PORT}:{PORT} eegsight\n```",
    "gradio": "```sh\npip install -r requirements.txt\npython app.py\n```",
}


def picture_credit(study: Study, policy: Policy) -> str:
    licence = study.manifest.licence
    tiles = "" if policy.pictures else "The pictures are withheld, and their names stand for them"
    return (
        ". ".join(filter(None, (tiles, f"Picture licence: {licence.name}", licence.credit))) + "."
    )


def included(copy: Study, kind: str, policy: Policy) -> list[str]:
    """From the copy itself. A static export shows it, and the others hold it."""
    manifest = copy.manifest
    results = [result for name in copy.methods for result in copy.results(name)]
    subjects = ", ".join(sorted({result.subject for result in results}))
    shown = ", in figures" * (kind == "static")
    ceilings = policy.pictures and any(m.ceilings for m in manifest.methods.values())
    latents = ", their true latents" * (kind != "static") + ", ceiling decodes" * ceilings
    lines = {
        f"Results of {', '.join(copy.methods)}, for {subjects}": True,
        "Latents predicted from the EEG": kind != "static",
        "Pictures decoded from the EEG": any(
            result.entry.decodes or "vae" in result.method.spaces for result in results
        ),
        "Concept names, categories and settings": True,
        "The test pictures' captions": any(m.captions for m in manifest.methods.values()),
        f"The pictures (licence: {manifest.licence.name}){latents}": policy.pictures,
        "The pictures' CLIP latents, scrambled so that no decoder reads them": (
            policy.scrambles and kind == "docker" and bool(manifest.spaces)
        ),
        f"{manifest.origin.capitalize()} EEG, averaged per picture{shown}": bool(manifest.evoked),
        "Fitted models": kind != "static" and any(map(has_model, results)),
        "A copy of EEGSight": kind != "static",
    }
    return [line for line, holds in lines.items() if holds]


def left_out(study: Study, kind: str, policy: Policy) -> list[str]:
    has_models = any(has_model(r) for name in study.methods for r in study.results(name))
    lines = {
        "EEG, also its averages": bool(study.manifest.evoked) and not policy.eeg,
        "The pictures, and the latents and decodes that reproduce them": not policy.pictures,
        "Fitted models": has_models and (kind == "static" or not policy.models),
        "Local paths": True,
    }
    return [line for line, holds in lines.items() if holds]


def card(
    study: Study, kind: str, title: str, credit: str, sections: dict[str, Sequence[str]]
) -> str:
    origin = study.manifest.origin
    front: dict[str, Any] = {
        "title": title,
        "emoji": "🧠",
        "colorFrom": "blue",
        "colorTo": "gray",
        "short_description": f"Pictures decoded from {origin} EEG",
        "sdk": kind,
    }
    if kind == "gradio":
        front |= {"sdk_version": version("gradio"), "python_version": ZERO_GPU_PYTHON}
    if kind == "docker":
        front["app_port"] = PORT
    else:
        front["app_file"] = "app.py" if kind == "gradio" else "index.html"
    lists = "".join(
        f"## {heading}\n\n" + "".join(f"- {_plain(line)}\n" for line in lines) + "\n"
        for heading, lines in sections.items()
    )
    return (
        f"---\n{yaml.safe_dump(front, allow_unicode=True, sort_keys=False)}---\n\n"
        f"# {_plain(title)}\n\nAn EEGSight study. {ORIGINS[origin]} {_plain(credit)}\n\n"
        f"{lists}## On your own computer\n\n{RUNNING[kind]}\n"
    )


def _plain(text: str) -> str:
    """Text that Markdown leaves as it is."""
    return re.sub(r"[\\`*_\[\]<>#|~&$!]", r"\\\g<0>", " ".join(text.split()))
