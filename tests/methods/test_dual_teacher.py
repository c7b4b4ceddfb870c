import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from PIL import Image
from safetensors.numpy import load_file

import eegsight
from eegsight import EEGSightError
from eegsight.analysis.retrieval import picture_ranks
from eegsight.analysis.sweeps import read_sweep
from eegsight.data import pictures as picture_files
from eegsight.data.stimuli import open_stimuli
from eegsight.methods.network_settings import DualTeacherSettings
from eegsight.models.dual_teacher import DualTeacher, FilterEncoder
from eegsight.models.metrics import ranks, similarity
from eegsight.pipeline.targets import Targets
from tests import helpers
from tests.helpers import FILES, edit_recording, mean_score
from tests.models.agreement import assert_same_outputs_and_gradients


def literal_scores(model, eeg, targets):
    encoder = model.encoder
    filtered = encoder.norm(torch.einsum("fc,bct->bft", encoder.spatial.abs(), eeg))
    for layer in (encoder.temporal[0], encoder.temporal[3]):
        filtered = F.elu(F.linear(filtered, layer.weight, layer.bias))
    embedded = F.linear(filtered.flatten(1), encoder.project.weight, encoder.project.bias)
    stacks = {"blur": torch.hstack([targets["clip"], targets["blur"]]), "dino": targets["dino"]}
    scores = []
    for name, teacher in model.teachers.items():
        stack = F.normalize(stacks[name].view(len(eeg), *model.stacks[name]), dim=2)
        stack = torch.cat([stack, teacher.learned.expand(len(eeg), -1, -1)], dim=1)
        first, _, _, second = teacher.project
        mixed = F.linear(
            (stack * teacher.logits.softmax(dim=0)).sum(dim=1), first.weight, first.bias
        )
        scores.append(embedded @ F.normalize(F.linear(F.elu(mixed), second.weight, second.bias)).T)
    shares = model.mix.softmax(dim=0)
    return *scores, shares[0] * scores[0] + shares[1] * scores[1]


def test_the_model_equals_its_equations_and_a_cosine_ranks_as_its_score():
    torch.manual_seed(0)
    model = DualTeacher(FilterEncoder(3, 10, meg=False), {"blur": (3, 4), "dino": (2, 5)}).eval()
    eeg, rows = torch.randn(70, 3, 10).double(), torch.arange(70)
    targets = {r: torch.randn(70, w).double() for r, w in (("clip", 4), ("blur", 8), ("dino", 10))}

    def literal_loss(own):
        losses = [
            F.cross_entropy(s, rows) + F.cross_entropy(s.T, rows)
            for s in literal_scores(own, eeg, targets)
        ]
        return (losses[0] + losses[1] + 0.25 * losses[2]) / 2

    assert_same_outputs_and_gradients(model, lambda own: own(eeg, targets, rows), literal_loss)
    with torch.no_grad():
        cosines = similarity(
            model.embed_eeg(eeg).numpy(), model.embed_pictures(targets).numpy(), None
        )
        np.testing.assert_array_equal(
            ranks(cosines), ranks(literal_scores(model, eeg, targets)[2].numpy())
        )
        at_chance = model(torch.zeros_like(eeg), targets, torch.zeros_like(rows))
        assert at_chance.item() == pytest.approx(model.n_losses * np.log(70))


def test_all_teachers_come_from_one_pass_and_dinov2_equals_transformers(
    small, teachers, monkeypatch, tmp_path
):
    monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path / "cache"))
    opened, original = [], picture_files.open_picture
    monkeypatch.setattr(
        picture_files, "open_picture", lambda *a: opened.append(a[0]) or original(*a)
    )
    stimuli = open_stimuli(small)
    targets = Targets(stimuli, DualTeacherSettings(preset="paper", **teachers), "cpu")
    latents, _ = targets.extract(), targets.extract()
    assert len(opened) == len(set(opened)) == 30
    assert latents.test["blur"].shape == (6, 11 * 32)

    processor = transformers.AutoImageProcessor.from_pretrained(teachers["dino_model"])
    inputs = processor(Image.open(stimuli.test.folder / stimuli.test.ids[2]), return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(teachers["dino_model"])(
        **inputs, output_hidden_states=True
    )
    expected = torch.cat([state[0, 0] for state in states.hidden_states[1:3]]).detach()
    np.testing.assert_allclose(latents.test["dino"][2], expected, atol=1e-4)


def test_each_arm_recovers_a_planted_signal_and_not_a_mispaired_one(
    taught, planted, teachers, tmp_path
):
    for arm in ("blur", "dino", "full"):
        assert mean_score(eegsight.score(taught), arm=arm, metric="top5") > 0.6
    data = shutil.copytree(planted, tmp_path / "data")
    edit_recording(data / "sub-01" / FILES["test"], lambda eeg: np.roll(eeg, 7, axis=0))
    settings = teachers | {"teachers_alone": False}
    mispaired = eegsight.run("dual-teacher", data, tmp_path / "out", subjects=1, settings=settings)
    assert mean_score(eegsight.score(mispaired), metric="top5") < 0.35


def test_meg_is_recognised_and_gets_its_own_sizes(teachers, tmp_path):
    colours = helpers.write_pictures(tmp_path, 24, 6)
    helpers.write_participant(
        tmp_path / "sub-01", colours, (1, 2), [f"MLO{n}-1609" for n in range(11, 16)]
    )
    settings = teachers | {"teachers_alone": False, "epochs": 1}
    result = eegsight.run("dual-teacher", tmp_path, tmp_path / "out", settings=settings).result(
        "dual-teacher", 1
    )
    weights = load_file(tmp_path / "out" / result.entry.weights)
    assert weights["full/encoder.spatial"].shape == (50, 5)
    assert weights["full/encoder.project.weight"].shape == (1024, 50 * 150)


def test_an_encoder_joins_tdenet_and_leaves_the_papers_arms_alone(
    small, quick, teachers, tmp_path, monkeypatch
):
    from eegsight.methods import networks

    sizes, train = [], networks.train
    monkeypatch.setattr(
        networks, "train", lambda *a: sizes.append(len(a[2]) + len(a[5])) or train(*a)
    )
    plain = quick | {"decode": False}
    own = {f"encoder_settings.{key}": teachers[key] for key in ("dino_model", "dino_blocks")}
    eegsight.run("tdenet", small, tmp_path / "out", settings=plain)
    settings = plain | own | {"stream_encoder": "dual-teacher"}
    study = eegsight.run("tdenet", small, tmp_path / "out", name="more", settings=settings)
    before, after = study.result("tdenet", 1), study.result("more", 1)
    assert sizes == [22, 24]  # First without the two development pictures.
    assert after.method.fusion == before.method.fusion
    for space in ("clip", "vae"):
        np.testing.assert_allclose(
            after.latents("full", space), before.latents("full", space), atol=1e-5
        )
        alpha = after.method.arms["encoder"].fusion[space].alpha
        assert alpha == pytest.approx(
            0.05 * after.arrays[f"development/{space}/encoder"][::5].argmax()
        )
        fused = alpha * after.stream(space, "anchor") + (1 - alpha) * after.stream(space, "encoder")
        np.testing.assert_allclose(after.latents("encoder", space), fused, atol=1e-5)
    assert any("λ was" in note for note in after.entry.notes)
    assert str(teachers["dino_model"]) not in (study.path / "manifest.json").read_text()
    assert eegsight.predict(
        study, small / "sub-01" / FILES["test"], method="more"
    ).scores.shape == (6, 6)
    with pytest.raises(EEGSightError, match="trains no encoder"):
        eegsight.run(
            "tdenet", small, tmp_path / "other", settings=plain | {"stream_encoder": "linear"}
        )


@pytest.fixture(scope="module")
def shifted(planted, tmp_path_factory):
    """The second participant responds as the first does, plus a constant response of their own."""
    data = tmp_path_factory.mktemp("shifted")
    for folder in ("training_images", "test_images", "sub-01"):
        shutil.copytree(planted / folder, data / folder)
    shutil.copytree(data / "sub-01", data / "sub-02")
    shift = 6 * np.random.default_rng(0).normal(size=(17, 100))
    for name in FILES.values():
        edit_recording(data / "sub-02" / name, lambda eeg: eeg + shift)
    return data


def test_calibration_and_fine_tuning_help_a_shifted_participant(shifted, teachers, tmp_path):
    settings = teachers | {"teachers_alone": False, "epochs": 6}
    options = {"leave_out": 2, "settings": settings}
    study = eegsight.sweep(
        "adaptation", shifted, tmp_path, method="dual-teacher", values=[0.5], **options
    )
    found = read_sweep(study, "dual-teacher-across", "adaptation").ranks["pictures"]
    top5 = {label: (own <= 5).mean() for label, own in found.items()}
    assert list(top5)[1:3] == ["calibrated, 0.5 min", "calibrated, 3.2 min"]
    assert min(top5["calibrated, 0.5 min"], top5["fine-tuned, 3.2 min"]) > top5["unchanged"] + 0.15

    options["settings"] = settings | {"adapt": "calibrate"}
    result = eegsight.run("dual-teacher", shifted, tmp_path, protocol="across", **options).result(
        "dual-teacher-calibrated", 2
    )
    assert (result.method.protocol, result.entry.fitted_on) == (
        "cross-participant, calibrated",
        ["sub-01", "sub-02"],
    )
    np.testing.assert_array_equal(picture_ranks(result, "full"), found["calibrated, 3.2 min"][0])


def test_calibration_needs_no_labels(shifted, brief, tmp_path):
    data, settings = (
        shutil.copytree(shifted, tmp_path / "data"),
        brief | {"epochs": 1, "adapt": "calibrate"},
    )

    def latents(name):
        study = eegsight.run(
            "nice", data, tmp_path / name, protocol="across", leave_out=2, settings=settings
        )
        return study.result("nice-calibrated", 2).latents("full")

    labelled = latents("labelled")
    edit_recording(data / "sub-02" / FILES["train"], lambda eeg: eeg[::-1])
    np.testing.assert_allclose(latents("scrambled"), labelled, atol=1e-3)
    with pytest.raises(EEGSightError, match="adapt needs --protocol across"):
        eegsight.run("nice", data, tmp_path / "within", settings=settings)
