"""Downloads from the app, in Chromium."""

import numpy as np

import eegsight
from benchmarks.browser import IDLE, chromium, go_to, serving


def test_figures_and_tables_say_where_they_come_from(small, tmp_path):
    latents, study = np.eye(6), tmp_path / "study"
    eegsight.import_latents(latents, latents, small, study, subject="=1+1", simulated=True)
    with serving(study) as (url, _), chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(60_000)
        page.goto(url)
        go_to(page, "Ablations")

        def download(view, shown, label):
            if view:
                page.get_by_text(view, exact=True).click()
            page.get_by_text(shown).first.wait_for()
            page.wait_for_selector(IDLE)
            with page.expect_download() as started:
                page.get_by_role("button", name=label).first.click()
            return started.value.path().read_text("utf-8-sig")

        figure = download(None, "Grey dots", "SVG")
        assert "Top-1" in figure and "Simulated EEG" in figure
        table = download("Participants", "The interval is over", "CSV")
        assert '"\'=1+1","1.000"' in table and "Simulated EEG" in table
        published = download("Published", "The authors' figures", "LaTeX")
        assert "Published, not from this study" in published and "Simulated" not in published
