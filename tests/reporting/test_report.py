import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import eegsight
from eegsight import EEGSightError
from eegsight.figures.tables import Table
from eegsight.pipeline.importing import import_reconstructions
from eegsight.reporting import writing
from eegsight.reporting.methods_text import methods_paragraph
from eegsight.study.change import changing

NAME = "=<b>$a_b$</b>/.."


def test_tdenet_has_every_figure_and_table_of_its_paper(study_copy, planted):
    eegsight.generate(study_copy, images=planted, subjects=1, metrics="ssim")
    import_reconstructions(planted / "test_images", planted, study_copy, metrics="ssim")
    with changing(study_copy) as manifest:
        manifest.methods["tdenet"].settings["rescale"] = "batch"
    study = eegsight.open_study(study_copy)
    sections = writing.gather([study.result(name, 1) for name in study.methods])
    exhibits = {e.name.removeprefix("tdenet_"): e for _, _, own in sections for e in own}
    figures = """pipeline electrodes timing participants methods alpha-clip alpha-vae windows-clip
        windows-vae density-clip rsm-true rsm-predicted rsm-residual best-to-worst tsne
        eeg-patterns channel-weights"""
    tables = "settings methods-vae-mindeye participants-vae-mindeye arms-vae-mindeye"
    assert not any(isinstance(exhibits[name].content, Table) for name in figures.split())
    assert all(exhibits[name].content.rows for name in tables.split())
    for name in ("participants", "methods", "best-to-worst", *tables.split()[1:]):
        assert "rescaled over the test set" in exhibits[name].caption
    assert all(
        e.published == title.startswith("Published") for title, _, own in sections for e in own
    )


def test_the_methods_paragraph_follows_the_stored_settings(study_copy):
    with changing(study_copy) as manifest:
        method = manifest.methods["tdenet"]
        method.settings["clip_penalty"], method.fusion["vae"].alpha = 77, 0.35
        method.settings["graph"]["epochs"] = 3
    text = methods_paragraph(eegsight.open_study(study_copy).result("tdenet", 1))
    for part in (
        "2 participants, with 240 training and 30 test",
        "λ = 77 for CLIP",
        "0.35 for VAE",
    ):
        assert part in text
    assert re.findall(r"(\d+) epochs", text) == ["3", "6"]  # The second is the run's cap.
    assert "UnCLIP" not in text and "Wilcoxon" not in text


@pytest.fixture
def imported(small, tmp_path):
    latents, options = np.random.default_rng(0).normal(size=(2, 6, 8)), {"simulated": True}
    return eegsight.import_latents(
        *latents, small, tmp_path / "s", name=NAME, subject=NAME, **options
    )


def test_the_files(imported, tmp_path):
    out = tmp_path / "report"
    writing._write(out, {"figures/stale.png": b""})
    (out / "figures/mine.txt").touch()
    page = writing.report(imported, out, formats="svg,PNG,pdf").read_text()
    assert not (out / "figures/stale.png").exists() and (out / "figures/mine.txt").exists()
    assert NAME not in page and not re.search(r'(src|href)="(?!data:|#)|<script', page)

    svgs = list(out.glob("figures/*.svg"))
    assert len(svgs) == page.count("<img") > 5
    for svg in svgs:
        assert "Simulated EEG" in "".join(ElementTree.parse(svg).getroot().itertext())
        assert np.asarray(Image.open(svg.with_suffix(".png")).convert("L")).std() > 5
        assert svg.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    (plate,) = out.glob("figures/*_participants.svg")
    assert NAME in "".join(ElementTree.parse(plate).getroot().itertext())
    assert all("Simulated EEG" in table.read_text() for table in out.glob("tables/*"))
    scores = pd.read_csv(out / "tables/scores.csv")
    assert set(scores.method) == {f"'{NAME}"}
    assert list(scores.value) == pytest.approx(
        [r["value"] for r in eegsight.score(imported, everything=True)]
    )


def test_a_used_folder_and_the_lack_of_a_browser_are_named(imported, small, tmp_path, monkeypatch):
    with pytest.raises(EEGSightError, match="neither empty nor an earlier report"):
        writing.report(imported, small)
    monkeypatch.setattr(writing, "can_draw", lambda: False)
    with pytest.raises(EEGSightError, match="plotly_get_chrome"):
        writing.report(imported, tmp_path / "report")
    assert not (tmp_path / "report").exists()
