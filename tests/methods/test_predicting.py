import json
import shutil

import mne
import numpy as np
import pytest
import torch
from PIL import Image

import eegsight
from eegsight import EEGSightError
from eegsight.analysis.retrieval import picture_similarities
from eegsight.data.montage import POSTERIOR
from eegsight.decode.preview import Previewer
from eegsight.decode.stored import stored_decodes
from tests import helpers
from tests.helpers import FILES, mean_score

LABELS = {"ch_names": POSTERIOR, "sfreq": 100, "tmin": -0.2}


@pytest.fixture(scope="module")
def epochs(planted):
    return np.load(planted / "sub-01" / FILES["test"], allow_pickle=True).item()[
        "preprocessed_eeg_data"
    ]


@pytest.mark.parametrize("fixture", ["study", "aligned", "taught"])
def test_a_stored_model_repeats_its_study_alone_or_in_a_batch(
    fixture, request, planted, epochs, teachers
):
    study = request.getfixturevalue(fixture)
    local = {k: teachers[k] for k in ("clip_model", "dino_model")[: 1 + (fixture == "taught")]}
    model = eegsight.load_model(study, subject=1, settings=local)
    result, everything = model.result, model.predict(planted / "sub-01" / FILES["test"])
    np.testing.assert_allclose(
        everything.scores, picture_similarities(result, result.latents("full")), atol=2e-3
    )
    alone = model.predict(epochs[3], average=True, **LABELS)
    np.testing.assert_allclose(alone.scores[0], everything.scores[3], atol=1e-4)
    single = model.predict(epochs[3, 0], **LABELS).scores
    np.testing.assert_allclose(
        single[0], model.predict(epochs[:, 0], **LABELS).scores[3], atol=1e-4
    )
    folder = model.predict(epochs, gallery=planted / "test_images", **LABELS)
    np.testing.assert_allclose(folder.scores, everything.scores, atol=1e-3)
    assert folder.top(1)[0]["picture"] in study.test.ids


def test_channel_order_case_extra_channels_and_a_faster_rate_do_not_matter(study, epochs):
    model = eegsight.load_model(study, subject=1)
    smooth = mne.filter.filter_data(epochs[:, 0], 100, None, 20, verbose="error")
    names = [f"EEG {name.upper()}" for name in POSTERIOR[::-1]] + ["Cz"]
    data = np.concatenate([smooth[:, ::-1], smooth[:, :1]], axis=1)
    faster = mne.EpochsArray(
        data, mne.create_info(names, 100, "eeg"), tmin=-0.2, verbose="error"
    ).resample(500)
    expected = model.predict(smooth, **LABELS).scores
    assert np.corrcoef(model.predict(faster).scores.ravel(), expected.ravel())[0, 1] > 0.98


def test_reconstructions_equal_the_studys(study, epochs, tiny):
    import io

    prediction, result = (
        eegsight.predict(study, epochs[:2], subject=1, **LABELS),
        study.result("tdenet", 1),
    )
    kind, (_, preview) = prediction.reconstructions()
    expected = Previewer(result, "full").picture(result.latents("full", "vae", row=1))
    assert kind == "Linear preview"
    np.testing.assert_allclose(np.array(preview, float), expected, atol=3)
    _, (_, decoded) = prediction.reconstructions("vae", tiny["vae_model"])
    stored = Image.open(io.BytesIO(stored_decodes(result, "full")[1]))
    assert np.corrcoef(np.ravel(decoded.convert("L")), np.ravel(stored.convert("L")))[0, 1] > 0.9
    with pytest.raises(EEGSightError, match="cannot give unclip"):
        prediction.reconstructions("unclip")


def test_raw_data_goes_through_the_stored_preprocessing(tiny, tmp_path):
    colours, rng = helpers.write_pictures(tmp_path / "pictures", 120, 10), np.random.default_rng(0)
    paths = [
        *sorted(tmp_path.glob("pictures/training*/*/*")),
        *sorted(tmp_path.glob("pictures/test*/*/*")),
    ]
    shown, latents = np.tile(np.arange(130), 3), np.vstack(list(colours.values()))
    onsets, patterns = (
        2000 + 250 * np.arange(len(shown)),
        rng.normal(size=(12, 17, 1)) * np.sin(np.arange(50) / 8),
    )
    data = rng.normal(size=(17, onsets[-1] + 2000)) + 50
    for onset, row in zip(onsets, shown, strict=True):
        data[:, onset + 25 : onset + 75] += np.tensordot(latents[row], patterns, 1)
    raw = mne.io.RawArray(
        1e-6 * data, mne.create_info(list(POSTERIOR), 250, "eeg"), verbose="error"
    )
    raw.save(tmp_path / "sub-01_raw.fif", verbose="error")
    splits = ["train"] * 120 + ["test"] * 10
    lines = (f"{o / 250},{paths[r].name},{splits[r]}" for o, r in zip(onsets, shown, strict=True))
    (tmp_path / "events.csv").write_text("onset,picture,split\n" + "\n".join(lines))
    eegsight.preprocess(
        tmp_path / "sub-01_raw.fif",
        tmp_path / "data",
        events=tmp_path / "events.csv",
        images=tmp_path / "pictures",
    )
    study = eegsight.run(
        "linear",
        tmp_path / "data",
        tmp_path / "study",
        settings={"clip_model": tiny["clip_model"], "vae": False},
    )
    shutil.rmtree(tmp_path / "data")

    seen = [path.name for path in paths[120:]]
    events = np.column_stack([onsets[120:130], np.zeros(10, int), np.ones(10, int)])
    cut = mne.Epochs(raw, events, tmin=-0.5, tmax=1.2, baseline=None, verbose="error")
    for prediction in (eegsight.predict(study, raw, events), eegsight.predict(study, cut)):
        best = [row["picture"].rpartition("/")[2] for row in prediction.top(1)]
        assert np.mean(np.array(best) == seen) >= 0.7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda eeg: (eeg[:, 1:], {"ch_names": POSTERIOR[1:]}), "no electrode Pz"),
        (lambda eeg: (eeg[..., :60], {}), "reads 0 to 0.8 s.*covers -0.2 to 0.4 s"),
        (lambda eeg: (eeg, {"tmin": 0.1}), "covers 0.1 to 1.1 s"),
        (lambda eeg: (eeg[..., ::2], {"sfreq": 50}), "at 50 Hz"),
        (lambda eeg: (eeg * 1e-6, {}), "times as large"),
        (lambda eeg: (eeg * np.nan, {}), "non-finite"),
        (lambda eeg: (eeg, {"sfreq": None}), "needs its channel names"),
        (lambda eeg: (eeg, {"gallery": "absent"}), "absent is missing"),
        (lambda eeg: (eeg, {"subject": None}), "--method tdenet --subject sub-02"),
    ],
)
def test_mistakes_are_named(change, message, study, epochs):
    data, options = change(epochs[0])
    with pytest.raises(EEGSightError, match=message):
        eegsight.predict(study, data, **(LABELS | {"subject": 1} | options))


def test_imported_features_need_no_model_and_predict_needs_no_pytorch(
    planted, epochs, tmp_path, without_torch
):
    colours = helpers.write_pictures(tmp_path / "same", 240, 30)
    for split, features in colours.items():
        by_concept = features[:: 4 if split == "train" else 1]
        torch.save(
            {"img_features": torch.tensor(features), "text_features": torch.tensor(by_concept)},
            tmp_path / f"{split}.pt",
        )
    files = {
        key: f"{tmp_path}/train.pt:{key},{tmp_path}/test.pt:{key}"
        for key in ("img_features", "text_features")
    }
    settings = {"clip_features": files["img_features"], "vae": False}
    options = ("--data", planted, "--out", tmp_path / "out", "--subjects", 1, "--json")
    done = helpers.cli("run", "linear", *options, *helpers.as_options(settings), **without_torch)
    assert mean_score(json.loads(done.stdout), metric="top1") > 0.9

    np.save(tmp_path / "one.npy", epochs[5, 0])
    labels = ("--channels", ",".join(POSTERIOR), "--sfreq", 100, "--tmin", -0.2)
    done = helpers.cli(
        "predict",
        tmp_path / "out",
        tmp_path / "one.npy",
        *labels,
        "--out",
        tmp_path / "seen",
        "--json",
        **without_torch,
    )
    assert json.loads(done.stdout)[0]["concept"] == "test thing 005"
    assert Image.open(tmp_path / "seen/000.png").size == (40, 40)

    settings = {
        "clip_features": files["img_features"],
        "epochs": 1,
        "transfer": "none",
        "window": "0.1,0.2",
    }
    with pytest.raises(EEGSightError, match="text_features"):
        eegsight.run("mindalign", planted, tmp_path / "out", settings=settings)
    study = eegsight.run(
        "mindalign",
        planted,
        tmp_path / "out",
        subjects=1,
        settings=settings | {"text_features": files["text_features"]},
    )
    np.testing.assert_allclose(study.result("mindalign", 1).caption_latents, colours["test"])
    assert str(tmp_path) not in (study.path / "manifest.json").read_text()
    swapped = ",".join(files["img_features"].split(",")[::-1])
    with pytest.raises(EEGSightError, match=r"30 rows.*240 pictures"):
        eegsight.run("linear", planted, tmp_path / "other", settings={"clip_features": swapped})


def test_a_band_is_filtered_over_the_span_that_training_saw(planted, epochs, tiny, tmp_path):
    settings = {
        "clip_model": tiny["clip_model"],
        "vae": False,
        "band": "delta",
        "window": np.array([0, 0.4]),
    }
    result = eegsight.run("linear", planted, tmp_path, subjects=1, settings=settings).result(
        "linear", 1
    )
    longer = np.pad(epochs, [(0, 0)] * 3 + [(30, 30)], constant_values=9)
    found = eegsight.predict(tmp_path, longer, **(LABELS | {"tmin": -0.5}))
    np.testing.assert_allclose(found.latents["clip"], result.latents("anchor"), atol=1e-4)
    with pytest.raises(EEGSightError, match=r"reads -0.2 to 0.8 s"):
        eegsight.predict(tmp_path, epochs[..., 20:60], **(LABELS | {"tmin": 0}))
