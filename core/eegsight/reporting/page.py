"""The report as one HTML page that needs no other file, no script and no network."""

import base64
from collections.abc import Mapping, Sequence
from html import escape

from eegsight.figures.tables import Table
from eegsight.reporting.exhibit import Exhibit
from eegsight.study.reader import Study

STYLE = """
body { max-width: 1200px; margin: 2rem auto; padding: 0 1rem; font: 15px/1.5 Helvetica, Arial,
  sans-serif; color: #1d2330; background: white; overflow-wrap: anywhere; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #8a8f98; }
p { max-width: 50rem; }
nav a { margin-right: 1rem; color: #0072b2; }
.origin { padding: 0.5rem 1rem; border-radius: 0.5rem; background: #0072b222; }
.origin.simulated { background: #e69f0044; }
.exhibits { display: flex; flex-wrap: wrap; gap: 2rem 1.5rem; }
figure { margin: 0; max-width: 100%; break-inside: avoid; }
figure.table { width: 100%; overflow-x: auto; }
figcaption { max-width: 60rem; font-size: 13px; }
figcaption small { display: block; color: #666; }
img { width: 100%; }
table { margin-bottom: 0.5rem; border-collapse: collapse; font-size: 13px;
  font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: 0.25rem 0.7rem; border-bottom: 1px solid #8a8f9855; text-align: left;
  vertical-align: top; white-space: pre-line; }
"""
ORIGINS = {
    "simulated": "Simulated EEG. These results show that the pipeline recovers a planted signal, "
    "and say nothing about which method is better on recorded EEG.",
    "recorded": "Recorded EEG.",
}
Section = tuple[str, str, Sequence[Exhibit]]  # Title, methods paragraph, exhibits.


def report_page(study: Study, sections: Sequence[Section], svgs: Mapping[str, bytes]) -> str:
    origin, licence = study.manifest.origin, study.manifest.licence
    title = escape(f"EEGSight report: {study.path.resolve().name}")
    terms = "" if licence.redistributable else "Check their terms before you share this report"
    pictures = ". ".join(filter(None, (f"Picture licence: {licence.name}", licence.credit, terms)))
    links = "".join(f'<a href="#s{n}">{escape(s[0])}</a> ' for n, s in enumerate(sections))
    body = "".join(
        f'<h2 id="s{number}">{escape(heading)}</h2><p>{escape(text)}</p>'
        f'<div class="exhibits">{"".join(_exhibit(e, svgs) for e in exhibits)}</div>\n'
        for number, (heading, text, exhibits) in enumerate(sections)
    )
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{STYLE}</style>\n<h1>{title}</h1>"
        f'<p class="origin {origin}">{ORIGINS[origin]}</p><p>{escape(pictures)}.</p>'
        f"<nav>{links}</nav>\n{body}</html>\n"
    )


def _exhibit(exhibit: Exhibit, svgs: Mapping[str, bytes]) -> str:
    title, content = escape(exhibit.title), exhibit.content
    if isinstance(content, Table):
        start, folder = f'<figure class="table">{content.html()}', "tables"
    else:
        source = "data:image/svg+xml;base64," + base64.b64encode(svgs[exhibit.name]).decode()
        width = content.layout.width or 580  # Two plots fit side by side.
        start = f'<figure style="width: {width}px"><img src="{source}" alt="{title}">'
        folder = "figures"
    return (
        f"{start}<figcaption><b>{title}.</b> {escape(exhibit.caption)}"
        f"<small>{folder}/{escape(exhibit.name)}</small></figcaption></figure>\n"
    )
