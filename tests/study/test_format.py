import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import eegsight
from eegsight import EEGSightError
from eegsight.decode.stored import stored_decodes
from eegsight.study.storage import pack_arrays
from pretrained.rebuild import BUDGET_BYTES, DEMO


def test_a_study_moves_and_leaves_its_models_behind(study, study_copy, tmp_path_factory):
    shutil.rmtree(study_copy / "models")
    assert eegsight.score(study_copy) == eegsight.score(study)
    assert str(tmp_path_factory.getbasetemp()) not in (study_copy / "manifest.json").read_text()
    assert {path.suffix for path in study_copy.glob("*/*")} == {".json", ".safetensors", ".zip"}


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda manifest: manifest.update(format_version=99), "Update EEGSight"),
        (lambda manifest: manifest["test"].update(table="../other.json"), "damaged.*test.table"),
        (lambda manifest: manifest.clear(), "damaged"),
    ],
)
def test_a_bad_manifest_is_refused(study_copy, change, message):
    manifest = json.loads((study_copy / "manifest.json").read_bytes())
    change(manifest)
    (study_copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(EEGSightError, match=message):
        eegsight.open_study(study_copy)


def test_arrays_of_other_pictures_are_refused(study, study_copy):
    file = study_copy / study.result("tdenet", 1).entry.arrays
    file.write_bytes(pack_arrays({}, study.test.ids[::-1]))
    with pytest.raises(EEGSightError, match=f"{file.name}.*other pictures"):
        eegsight.score(study_copy)


def test_a_failure_at_any_write_leaves_the_study_as_it_was(study, study_copy, planted, monkeypatch):
    replace = Path.replace

    def add(writes_allowed):
        allowed = iter(range(writes_allowed))

        def failing(self, target):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            return replace(self, target)

        monkeypatch.setattr(Path, "replace", failing)
        return eegsight.import_latents(np.eye(30), np.eye(30), planted, study_copy)

    for writes_allowed in range(4):
        with pytest.raises(KeyboardInterrupt):
            add(writes_allowed)
        assert eegsight.score(study_copy) == eegsight.score(study)
    assert add(4).methods == ["tdenet", "imported"]


def test_the_demo_is_whole_labelled_and_within_budget():
    demo = eegsight.open_study(DEMO)
    assert demo.manifest.origin == "simulated" and demo.manifest.licence.redistributable
    assert len(demo.subjects("tdenet")) >= 4 and len(set(demo.test.concepts)) >= 80
    assert not set(demo.test.concepts) & set(demo.train.concepts)
    assert sum(path.stat().st_size for path in DEMO.rglob("*")) < BUDGET_BYTES
    absent = {file for file in demo.manifest.files() if not (DEMO / file).is_file()}
    assert absent == {demo.result("linear", subject).entry.weights for subject in (2, 3, 4)}
    assert all(
        stored_decodes(result, arm)
        for result in demo.results("tdenet")
        for arm in result.method.arms
    )
