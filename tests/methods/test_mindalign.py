import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.metrics import top_k_accuracy_score
from sklearn.metrics.pairwise import cosine_similarity

import eegsight
from eegsight import EEGSightError
from eegsight.analysis.retrieval import caption_ranks
from eegsight.data.recording import Recording
from eegsight.methods import contrastive
from eegsight.methods.splits import hold_out_concepts
from tests import helpers
from tests.helpers import FILES, edit_recording, mean_score

BASELINES = ("linear-contrastive", "nice", "nice++", "atm-s", "mcrl", "ubp")


def weights(study, method, subject):
    return load_file(study.path / study.result(method, subject).entry.weights)


def same(first, second):
    return all(np.array_equal(first[name], second[name]) for name in first)


def test_mindalign_recovers_a_planted_signal_and_not_a_mispaired_one(
    aligned, planted, brief, tmp_path
):
    assert mean_score(eegsight.score(aligned), method="mindalign", metric="top1") > 0.4
    data = shutil.copytree(planted, tmp_path / "data")
    for subject in ("sub-01", "sub-02"):
        edit_recording(data / subject / FILES["test"], lambda eeg: np.roll(eeg, 7, axis=0))
    mispaired = eegsight.run("mindalign", data, tmp_path / "study", settings=brief)
    assert mean_score(eegsight.score(mispaired), metric="top1") < 0.14


def test_scores_equal_scikit_learn(aligned):
    result, labels = aligned.result("mindalign", 1), np.arange(30)
    rows = eegsight.score(aligned, everything=True)
    galleries = {
        "test pictures": result.arrays["gallery/clip/encoder"],
        "test captions": result.caption_latents,
    }
    for gallery, latents in galleries.items():
        scores = cosine_similarity(result.latents("full"), latents)
        wanted = {"method": "mindalign", "subject": "sub-01", "gallery": gallery, "n_way": 30}
        expected = top_k_accuracy_score(labels, scores, k=5)
        assert mean_score(
            rows, metric="top5", control=None, repetitions=20, **wanted
        ) == pytest.approx(expected)


@pytest.mark.parametrize("method", BASELINES)
def test_each_baseline_learns(method, planted, brief, tmp_path):
    settings = brief | {"epochs": 2 if method in ("atm-s", "mcrl") else 10}
    study = eegsight.run(method, planted, tmp_path, subjects=1, settings=settings)
    assert mean_score(eegsight.score(study), metric="top5") > 0.5
    assert "loss/pretraining" not in study.result(method, 1).arrays


def test_test_data_changes_no_weight(small, brief, tmp_path, monkeypatch):
    def fit(name):
        monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path / f"cache-{name}"))
        captions = tmp_path / "captions.json"
        captions.write_text(json.dumps({"train": list("abc" * 8), "test": [name] * 6}))
        settings = brief | {"epochs": 2, "captions": str(captions)}
        return weights(
            eegsight.run("mindalign", small, tmp_path / name, settings=settings), "mindalign", 1
        )

    before = fit("before")
    edit_recording(small / "sub-01" / FILES["test"], lambda eeg: 5 * eeg[::-1])
    first, second, *_ = sorted(small.glob("test_images/*/*"))
    shutil.copyfile(first, second)
    assert same(before, fit("after"))


@pytest.fixture
def trio(tmp_path):
    colours = helpers.write_pictures(root := tmp_path / "trio", 24, 6)
    for number in (1, 2, 3):
        helpers.write_participant(root / f"sub-0{number}", colours, (2, 4), seed=number)
    return root


def test_a_left_out_participant_reaches_neither_stage(trio, brief, tmp_path, monkeypatch):
    def fit(name, leave_out):
        monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path / f"cache-{name}"))
        options = {"protocol": "across", "leave_out": leave_out, "settings": brief | {"epochs": 2}}
        return eegsight.run("mindalign", trio, tmp_path / name, **options)

    before = fit("before", None)
    result = before.result("mindalign-across", 3)
    assert (result.method.protocol, result.entry.fitted_on) == (
        "cross-participant",
        ["sub-01", "sub-02"],
    )
    for name in FILES.values():
        edit_recording(trio / "sub-03" / name, lambda eeg: 3 * eeg[::-1] + 1)
    read, original = [], Recording.read
    monkeypatch.setattr(
        Recording, "read", lambda own, *a, **k: read.append(own.path) or original(own, *a, **k)
    )
    alone = fit("alone", 3)  # Without the earlier folds, whose weights must not survive either.
    assert trio / "sub-03" / FILES["train"] not in read
    assert same(weights(before, "mindalign-across", 3), weights(alone, "mindalign-across", 3))
    for curve in ("loss/pretraining", "validation/pretraining", "loss/alignment"):
        np.testing.assert_array_equal(
            result.arrays[curve], alone.result("mindalign-across", 3).arrays[curve]
        )
    assert not same(
        weights(before, "mindalign-across", 1), weights(fit("other", 1), "mindalign-across", 1)
    )


def test_a_shared_signal_carries_over_to_a_new_participant(planted, brief, tmp_path):
    data = tmp_path / "data"
    for folder in ("training_images", "test_images", "sub-01"):
        shutil.copytree(planted / folder, data / folder)
    shutil.copytree(data / "sub-01", data / "sub-02")
    content = np.load(path := data / "sub-02" / FILES["test"], allow_pickle=True).item()
    helpers.write_recording(
        path, content["preprocessed_eeg_data"][:, :, ::-1], content["ch_names"][::-1]
    )
    settings = brief | {"epochs": 8}
    study = eegsight.run(
        "nice", data, tmp_path / "out", protocol="across", leave_out=2, settings=settings
    )
    assert mean_score(eegsight.score(study), metric="top5") > 0.6


@pytest.mark.parametrize("transfer", ["all", "except-subject-layer"])
def test_pretrained_weights_start_the_second_stage(transfer, small, brief, tmp_path, monkeypatch):
    seen, pretrain, align = {}, contrastive.pretrain, contrastive.align

    def watch_pretrain(*arguments):
        seen["pretrained"], findings = pretrain(*arguments)
        return seen["pretrained"], findings

    def watch_align(builders, *arguments):
        seen["start"] = builders["encoder"]().encoder
        return align(builders, *arguments)

    monkeypatch.setattr(contrastive, "pretrain", watch_pretrain)
    monkeypatch.setattr(contrastive, "align", watch_align)
    eegsight.run(
        "mindalign", small, tmp_path / "out", settings=brief | {"epochs": 1, "transfer": transfer}
    )
    start, pretrained = (seen[name].state_dict() for name in ("start", "pretrained"))
    fresh = [name for name in start if not start[name].equal(pretrained[name])]
    assert fresh == ["subject_layer.weight"] * (transfer != "all")


def test_the_unit_and_a_flat_channel_do_not_matter(small, brief, tmp_path):
    def latents(name):
        study = eegsight.run("nice", small, tmp_path / name, settings=brief | {"epochs": 1})
        return study.result("nice", 1).latents("full")

    for name in FILES.values():
        edit_recording(small / "sub-01" / name, lambda eeg: eeg * (np.arange(17) != 3)[:, None])
    plain = latents("plain")
    for name in FILES.values():
        edit_recording(small / "sub-01" / name, lambda eeg: eeg * 2.0**-20)
    np.testing.assert_allclose(latents("volts"), plain, atol=1e-4)


def test_pictures_with_one_caption_share_a_candidate(small, brief, tmp_path):
    (captions := tmp_path / "c.json").write_text(json.dumps(["a thing"] * 27 + ["another"] * 3))
    settings = brief | {"epochs": 1, "captions": str(captions)}
    study = eegsight.run("nice", small, tmp_path / "out", settings=settings)
    assert caption_ranks(study.result("nice", 1), "full").max() <= 2
    assert str(tmp_path) not in (study.path / "manifest.json").read_text()
    captions.write_text(json.dumps(["a thing"] * 30))
    with pytest.raises(EEGSightError, match=r"other settings \(captions\)"):
        eegsight.run("nice", small, study.path, settings=settings)


def test_validation_holds_out_whole_concepts():
    concepts = np.repeat(np.arange(100), 10).astype(str)
    held = hold_out_concepts(concepts, 0.045, 0)
    assert held.sum() == 50
    assert not set(concepts[held]) & set(concepts[~held])
    assert hold_out_concepts(["only"] * 12, 0.045, 0).sum() == 4


@pytest.mark.parametrize(
    ("method", "changes", "message"),
    [
        ("mindalign", {"protocol": "across"}, "needs at least two.*sub-01"),
        ("linear", {"protocol": "across"}, "linear-contrastive"),
        ("mindalign", {"band": "40,60"}, "Nyquist frequency, which is 50 Hz"),
        ("mindalign", {"band": "9,3"}, "is empty"),
        ("mindalign", {"channels": "frontal"}, "no frontal electrodes"),
        ("mindalign", {"keep": "2,3"}, "holds no sample"),
        ("mindalign", {"captions": "absent.csv"}, "absent.csv is missing"),
        ("mindalign", {"text_alpha": 1.5}, "objective.text_alpha"),
        ("mindalign", {"alpha": 0.1}, "no setting 'alpha'"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(
    method, changes, message, small, tiny, tmp_path
):
    with pytest.raises(EEGSightError, match=message):
        eegsight.run(
            method, small, tmp_path / "out", settings={"clip_model": tiny["clip_model"]} | changes
        )
    assert not (tmp_path / "out").exists()


def test_participants_with_other_times_are_not_pooled(trio, brief, tmp_path):
    for name in FILES.values():
        content = np.load(trio / "sub-02" / name, allow_pickle=True).item()
        helpers.write_recording(
            trio / "sub-02" / name,
            content["preprocessed_eeg_data"][..., ::2],
            times=helpers.TIMES[::2],
        )
    with pytest.raises(EEGSightError, match=r"cannot read both sub-01 .*100 Hz.* sub-02 .*50 Hz"):
        eegsight.run("nice", trio, tmp_path / "out", protocol="across", settings=brief)
    settings = brief | {"epochs": 1, "sfreq": 50}
    study = eegsight.run(
        "nice", trio, tmp_path / "out", protocol="across", leave_out=1, settings=settings
    )
    assert study.result("nice-across", 1).entry.sfreq == 50


def test_harmful_pretraining_is_dropped_by_validation(planted, brief, tmp_path, monkeypatch):
    pretrain = contrastive.pretrain

    def deafening(*arguments):
        encoder, findings = pretrain(*arguments)
        encoder.patches.temporal_norm.bias.data.fill_(-50)  # The ELU then passes nothing on.
        return encoder, findings

    monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(contrastive, "pretrain", deafening)
    for name, always in (("forced", True), ("default", None)):
        settings = brief | {"epochs": 10, "always_transfer": always}
        study = eegsight.run(
            "mindalign", planted, tmp_path / "out", subjects=1, name=name, settings=settings
        )
    forced, default = (
        mean_score(eegsight.score(study), method=m, metric="top5") for m in study.methods
    )
    assert forced < 0.35 < 0.6 < default
    assert "repeated without them" in " ".join(study.result("default", 1).entry.notes)
