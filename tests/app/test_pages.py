"""Every view of every page, on studies of every kind, without a browser."""

import sys

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import eegsight
from benchmarks.browser import APP
from pretrained.rebuild import DEMO
from tests.helpers import write_participant, write_pictures

PAGES = sorted(path.relative_to(APP.parent).as_posix() for path in APP.parent.glob("pages/*.py"))

ALIKE = ("nice", "linear-contrastive", "mindalign-across", "dual-teacher-across")  # As others.


@pytest.fixture(params=["demo", "imported", "one odd participant", "linear"])
def any_study(request, tmp_path, quick):
    if request.param == "demo":
        return DEMO
    colours, out = write_pictures(tmp_path, 12, 3), tmp_path / "study"
    if request.param == "imported":
        return eegsight.import_latents(np.ones((3, 4)), np.eye(3, 4), tmp_path, out).path
    write_participant(tmp_path / "anna", colours, (1, 1), ["E1", "Oz"])
    if request.param == "linear":
        return eegsight.run("linear", tmp_path, out, settings=quick | {"vae": False}).path
    return eegsight.run("tdenet", tmp_path, out, settings=quick).path


def started(monkeypatch, study, /, **query):
    monkeypatch.setattr(sys, "argv", ["app.py", str(study)])
    app = AppTest.from_file(str(APP), default_timeout=120)
    app.query_params.update(query)
    return app.run()


def html_of(app):
    return "".join(element.proto.body for element in app.get("html"))


def test_every_view_renders(any_study, monkeypatch):
    def check():
        assert not app.run().exception
        assert "es-notice problem" not in html_of(app)

    methods = eegsight.open_study(any_study).methods
    for method in (name for name in methods if name not in ALIKE):
        app = started(monkeypatch, any_study, method=method, alpha_clip="0.13", alpha_vae="0.87")
        for page in PAGES:
            app.switch_page(page)
            check()
            for view in app.segmented_control[0].options if app.segmented_control else ():
                app.segmented_control[0].set_value(view)
                check()
                for option in (
                    app.segmented_control[1].options if len(app.segmented_control) > 1 else ()
                ):
                    app.segmented_control[1].set_value(option)
                    check()


def test_nonsense_in_the_url_falls_back_to_defaults(monkeypatch):
    nonsense = {
        "study": "/etc",
        "subject": "x",
        "picture": "-1",
        "alpha_clip": "nan",
        "alpha_vae": "7",
    }
    app = started(monkeypatch, DEMO, **nonsense).switch_page("pages/geometry.py").run()
    assert not app.exception
    assert "Simulated EEG" in html_of(app) and "Exploratory" not in html_of(app)


def test_opening_another_study(monkeypatch, study, tmp_path):
    app = started(monkeypatch, DEMO).switch_page("pages/study.py").run()
    app.segmented_control[0].set_value("Open another study").run()
    for folder, expected in ((tmp_path, "is not a study"), (study.path, "Recorded EEG")):
        app.text_input[0].set_value(str(folder))
        assert expected in html_of(app.button[0].click().run())
