"""The app on a study with generated and imported pictures."""

import sys

from streamlit.testing.v1 import AppTest

from benchmarks.browser import APP
from eegsight.pipeline.importing import import_reconstructions


def started(monkeypatch, study, **query):
    monkeypatch.setattr(sys, "argv", ["app.py", str(study)])
    app = AppTest.from_file(str(APP), default_timeout=120)
    app.query_params.update(query)
    return app.run()


def html_of(app):
    assert not app.exception, app.exception[0].stack_trace
    return "".join(element.proto.body for element in app.get("html"))


def test_generate_renders_the_current_alphas_into_the_cache(
    paper, unclip_folder, tmp_path, monkeypatch
):
    def opened(alpha):
        app = started(monkeypatch, paper, alpha_clip=alpha)
        assert "Give that folder" in html_of(app)
        return app.text_input[0].set_value(str(unclip_folder)).run()

    before = {path: path.stat().st_mtime_ns for path in paper.rglob("*")}
    kept = "Stable UnCLIP at α CLIP = 0.13, α VAE = 0.50. The picture is kept"
    assert kept in html_of(opened("0.13").button[0].click().run())
    assert kept in html_of(opened("0.13"))
    other = opened("0.9")
    assert "is kept" not in html_of(other)
    other.button[0].click().run()
    assert len({path.read_bytes() for path in tmp_path.glob("cache/pictures/*/*")}) == 2
    assert before == {path: path.stat().st_mtime_ns for path in paper.rglob("*")}


def test_every_page_bears_a_method_without_latents(generate, paper, paper_study, monkeypatch):
    generate(arms="full", subjects=2, decoders="unclip")
    images = paper_study / "data/test_images"
    import_reconstructions(images, images, paper, name="copies", subject=2, metrics="ssim")
    for method in ("copies", "tdenet"):
        app = started(monkeypatch, paper, method=method, subject="sub-02")
        pages = ("reconstructions", "ablations")
        if method == "copies":
            assert "needs latents" in html_of(app)
            pages += ("retrieval", "geometry", "brain", "study")
        for page in pages:
            app.switch_page(f"pages/{page}.py").run()
            for view in app.segmented_control[0].options if app.segmented_control else ():
                assert "notice problem" not in html_of(
                    app.segmented_control[0].set_value(view).run()
                )
                if (page, view) == ("ablations", "Methods"):
                    assert "<th>copies (imported pictures)</th><td>1</td>" in html_of(app)
            assert "notice problem" not in html_of(app)
