"""The Fusion lab and the report as plain files.

A page opened from disk may load scripts but not fetch data, so the data comes as scripts.
"""

import base64
import gzip
import json
from collections import defaultdict
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from PIL import Image

from eegsight.data.pictures import to_webp
from eegsight.figures.lab import Lab
from eegsight.figures.provenance import batch_mark
from eegsight.figures.style import data_url
from eegsight.installation import app_folder
from eegsight.progress import track
from eegsight.reporting.page import ORIGINS
from eegsight.sharing.web_report import write_web_report
from eegsight.study.reader import Study
from eegsight.study.schema import WARNING

ROWS_PER_FILE, TRAINING_ROWS_PER_FILE = 20, 50
PREVIEW_QUALITY = 85


def write_static(study: Study, out: Path, title: str, credit: str) -> None:
    write_web_report(study, out, title, credit)
    (out / "data").mkdir()
    results = [r for name in study.methods for r in study.results(name) if r.method.spaces]
    results.sort(key=lambda result: -len(result.method.fusion))
    count = len(study.test)
    parts = [range(count)[row : row + ROWS_PER_FILE] for row in range(0, count, ROWS_PER_FILE)]
    training: dict[int, dict[str, Any]] = defaultdict(dict)  # Those that are shown, by file.
    for number, result in track(enumerate(results), "Preparing the lab", len(results)):
        lab = Lab(result)
        for part, rows in enumerate(parts):
            _write_data(out, f"{number}-{part}", [_frame(lab, row, training) for row in rows])
    for part, pictures in training.items():
        _write_data(out, f"training-{part}", pictures)
    for part, rows in enumerate(parts):
        _write_data(out, f"seen-{part}", [data_url(study.test.pictures[row]) for row in rows])
    index = {
        "rowsPerFile": ROWS_PER_FILE,
        "trainingRowsPerFile": TRAINING_ROWS_PER_FILE,
        "thumbnails": [
            {"image": data_url(study.test.thumbnails[row]), "label": concept}
            for row, concept in enumerate(study.test.concepts)
        ],
        "results": [
            {
                "method": result.name,
                "subject": result.subject,
                "fused": bool(result.method.fusion),
                "caveat": " ".join(
                    [
                        batch_mark([result]),
                        *(n for n in result.entry.notes if n.startswith(WARNING)),
                    ]
                ).strip(),
            }
            for result in results
        ],
    }
    _write_data(out, "study", index)
    origin = study.manifest.origin
    page = Template(_assets("static.html")).substitute(
        title=escape(title),
        origin=origin,
        badge=f"{origin.capitalize()} EEG",
        footer=escape(f"{ORIGINS[origin]} {credit}"),
        style=_assets("lab.css", "static.css"),
        lab=_assets("lab.html"),
        script=_assets("lab.js", "static.js"),
    )
    (out / "index.html").write_text(page, "utf-8")


def _frame(lab: Lab, row: int, training: dict[int, dict[str, Any]]) -> dict[str, Any]:
    """The lab's frame without the pictures that frames share; `assets/static.js` restores them."""
    frame = lab.frame(row)
    clip, vae = frame["spaces"]["clip"], frame["spaces"].get("vae")
    del frame["seen"], clip["matches"]["pictures"]
    for own, picture in clip.get("neighbours", {}).pop("pictures", {}).items():
        training[int(own) // TRAINING_ROWS_PER_FILE][own] = picture
    if vae:
        vae |= _compressed(vae.pop("previews"), vae["side"])
    return frame


def _compressed(previews: str, side: int) -> dict[str, Any]:
    """Both ends of α in one WebP picture. Its 0…255 stands for `low`…`high`, so nothing clips."""
    ends = np.frombuffer(base64.b64decode(previews), "<i2").reshape(2 * side, side, 3)
    low, high = min(0, int(ends.min())), max(255, int(ends.max()))
    pixels = np.interp(ends, (low, high), (0, 255)).round().astype(np.uint8)
    image = to_webp(Image.fromarray(pixels), 2 * side, PREVIEW_QUALITY)
    return {"image": data_url(image), "low": low, "high": high}


def _write_data(out: Path, name: str, content: object) -> None:
    packed = base64.b64encode(gzip.compress(json.dumps(content).encode(), mtime=0)).decode()
    (out / "data" / f"{name}.js").write_text(f'document.currentScript.packed = "{packed}";\n')


def _assets(*names: str) -> str:
    return "\n".join((app_folder() / "assets" / name).read_text("utf-8") for name in names)
