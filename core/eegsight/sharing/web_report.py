"""The report for the web: a light page, whose figures are files with compressed pictures."""

import base64
import io
import re
import shutil
import tempfile
from functools import cache
from html import escape
from pathlib import Path
from urllib.parse import quote

from PIL import Image

from eegsight.data.pictures import to_webp
from eegsight.figures.style import data_url
from eegsight.reporting.writing import PAGE, report
from eegsight.study.reader import Study

PHOTO_SIDE, PHOTO_QUALITY = 200, 70


def write_web_report(study: Study, out: Path, title: str, credit: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        page = report(study, folder, formats="svg").read_text("utf-8")
        shutil.move(Path(folder, "tables"), out)
        drawn = {path.read_bytes(): path.name for path in Path(folder).glob("figures/*.svg")}
    (out / "figures").mkdir()
    compressed = cache(_compressed)

    def link(match: re.Match[str]) -> str:
        svg = base64.b64decode(match[1])
        light = re.sub(
            r"data:image/(jpeg|png);base64,([\w+/=]+)",
            lambda picture: compressed(*picture.groups()),
            svg.decode(),
        )
        (out / "figures" / drawn[svg]).write_text(light, "utf-8")
        return f'src="figures/{quote(drawn[svg])}"'

    linked = re.sub(r'(?<=<img )src="data:image/svg\+xml;base64,([^"]+)"', link, page)
    (out / PAGE).write_text(_for_visitors(linked, title, credit), "utf-8")


def _for_visitors(page: str, title: str, credit: str) -> str:
    """The report's own top names the study's folder, and advises its author on the pictures."""
    heading = escape(f"{title}: report")
    for pattern, text in {
        '<html lang="en">': '<html lang="en"><head>',  # Where a static Space puts its script.
        "<title>[^<]*": f"<title>{heading}",
        "<h1>[^<]*": f"<h1>{heading}",
        "<p>[^<]*</p><nav>": f'<p>{escape(credit)}</p><nav><a href="index.html">Fusion lab</a> ',
    }.items():
        page = re.sub(pattern, text.replace("\\", r"\\"), page, count=1)
    return page


def _compressed(kind: str, encoded: str) -> str:
    """Photographs shrink to what a page shows. A PNG is a heat map, and loses nothing."""
    picture = Image.open(io.BytesIO(base64.b64decode(encoded)))
    if kind == "jpeg":
        return data_url(to_webp(picture, PHOTO_SIDE, PHOTO_QUALITY))
    picture.save(lossless := io.BytesIO(), "WEBP", lossless=True)
    return data_url(lossless.getvalue())
