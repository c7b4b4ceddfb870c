import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from scipy.stats import pearsonr
from sklearn.linear_model import Ridge

import eegsight
from eegsight.data.montage import POSTERIOR
from eegsight.decode.rescaling import rescaler
from eegsight.methods.settings import LinearSettings
from eegsight.methods.splits import development_split
from eegsight.targets.extraction import Extractor
from tests.helpers import FILES, edit_recording, mean_score, write_participant, write_pictures

ARMS = ["baseline", "anchor", "structural", "semantic", "full"]


def arrays_of(result, file="arrays"):
    return load_file(result.study.path / getattr(result.entry, file))


def test_every_arm_recovers_the_planted_signal(study):
    rows = eegsight.score(study)
    assert list(dict.fromkeys(row["arm"] for row in rows)) == ARMS
    floor = next(row["chance"] for row in rows if row["metric"] == "pcc_vae")
    for arm in ARMS:
        assert mean_score(rows, arm=arm, metric="top1") > 0.3  # Chance is 0.033.
        # Test averages are five times quieter than training ones, which a network must survive.
        assert mean_score(rows, arm=arm, metric="pcc_vae") > floor


def test_mispaired_test_rows_fall_to_chance(planted, tiny, tmp_path):
    data = shutil.copytree(planted, tmp_path / "data")
    for shift, path in enumerate(data.glob(f"*/{FILES['test']}"), 3):
        edit_recording(path, lambda eeg, shift=shift: np.roll(eeg, shift, axis=0))
    study = eegsight.run(
        "tdenet", data, tmp_path / "study", settings=tiny | {"epochs": 6, "decode": False}
    )
    for arm in ARMS:
        assert mean_score(eegsight.score(study), arm=arm, metric="top1") < 0.1


def test_anchor_and_development_curve_equal_scikit_learn(study, planted, tiny):
    dataset = eegsight.open_dataset(planted)
    clip = Extractor(LinearSettings(**tiny).spaces()["clip"])(dataset.stimuli.train)
    train, test = (
        np.load(planted / "sub-02" / name, allow_pickle=True)
        .item()["preprocessed_eeg_data"]
        .mean(1)[..., 20:]
        .reshape(-1, 1360)
        for name in FILES.values()
    )

    def predict(inputs, targets, queries):
        mean, std = inputs.mean(0), inputs.std(0, ddof=1)
        return Ridge(1000).fit((inputs - mean) / std, targets).predict((queries - mean) / std)

    result = study.result("tdenet", 2)
    np.testing.assert_allclose(result.latents("anchor"), predict(train, clip, test), atol=1e-4)
    fit, development = development_split(240, 0.1, 42)
    expected = pearsonr(
        predict(train[fit], clip[fit], train[development]), clip[development], axis=1
    )[0]
    assert result.arrays["development/clip/semantic"][-1] == pytest.approx(
        expected.mean(), abs=1e-5
    )
    stored = arrays_of(result, "weights")
    from_weights = test @ stored["ridge/clip/anchor/weight"] + stored["ridge/clip/anchor/bias"]
    np.testing.assert_allclose(from_weights, result.latents("anchor"), atol=1e-4)


@pytest.mark.parametrize("space, stream", [("clip", "semantic"), ("vae", "structural")])
def test_alpha_is_the_peak_of_the_mean_development_curve(study, space, stream):
    results = study.results("tdenet")
    curve = np.mean([result.arrays[f"development/{space}/{stream}"] for result in results], axis=0)[
        ::5
    ]
    alpha = results[0].method.fusion[space].alpha
    assert alpha == pytest.approx(0.05 * curve.argmax())
    fused = alpha * results[0].stream(space, "anchor") + (1 - alpha) * results[0].stream(
        space, stream
    )
    np.testing.assert_allclose(results[0].latents("full", space), fused, atol=1e-5)


def test_windows_rise_where_the_signal_was_planted(study):
    arrays = study.result("tdenet", 1).arrays
    np.testing.assert_allclose(arrays["windows/end"], np.arange(1, 11) * 0.08)
    before, during = arrays["windows/clip"].mean(axis=1)[[0, 3]]
    assert 1 - during < (1 - before) / 3


@pytest.mark.parametrize("arm", ["baseline", "anchor", "full"])
def test_rescaled_latents_have_the_real_spread(study, arm):
    result = study.result("tdenet", 1)
    rescaled = rescaler(result, arm, "clip")(result.latents(arm))
    assert np.median(rescaled.std(axis=0) / result.targets("clip").arrays["std"]) == pytest.approx(
        1, abs=0.25
    )


def test_test_data_changes_no_weight_and_no_other_answer(small, quick, tmp_path, monkeypatch):
    def fitted(name):
        monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path / f"cache-{name}"))
        settings = quick | {"save_weights": "all", "decode": False}
        return eegsight.run(
            "tdenet", small, tmp_path / name, settings=settings, device="cpu"
        ).result("tdenet", 1)

    first = fitted("first")
    edit_recording(small / "sub-01" / FILES["test"], lambda eeg: eeg[1:].__imul__(-7).base)
    Image.new("RGB", (20, 20), "red").save(sorted(small.glob("test_images/*/*"))[-1])
    second = fitted("second")

    np.testing.assert_equal(arrays_of(first, "weights"), arrays_of(second, "weights"))
    assert first.method.fusion == second.method.fusion
    for space in ("clip", "vae"):
        one, other = (rescaler(r, "full", space)(r.latents("full", space)) for r in (first, second))
        np.testing.assert_allclose(one[0], other[0], atol=1e-5)
        assert not np.allclose(one[1], other[1], atol=1e-3)


@pytest.mark.parametrize(
    "channels, repetitions, sfreq",
    [(POSTERIOR, (1, 1), 100), (["E1"], (3, 2), 250), (["Oz", "Cz", "X"], (2, 7), 64)],
)
def test_any_shape_and_a_flat_channel_give_finite_results(
    quick, tmp_path, channels, repetitions, sfreq
):
    colours, times = write_pictures(tmp_path, 12, 3), np.arange(sfreq // 2) / sfreq
    write_participant(tmp_path / "anna", colours, repetitions, channels, times)
    for name in FILES.values():
        edit_recording(tmp_path / "anna" / name, lambda eeg: eeg[:, :, 0].fill(0.3))
    result = eegsight.run("tdenet", tmp_path, tmp_path / "study", settings=quick).result(
        "tdenet", "anna"
    )
    assert result.entry.channels == list(channels)
    for name, array in arrays_of(result).items():
        assert np.isfinite(array).all(), name


def test_linear_is_the_anchor_and_can_skip_the_vae(study, study_copy, planted, tiny):
    settings = tiny | {"vae": "false", "vae_model": "never/loaded"}
    extended = eegsight.run("linear", planted, study_copy, subjects="2", settings=settings)
    assert extended.methods == ["tdenet", "linear"]
    linear = extended.result("linear", 2)
    assert list(linear.method.spaces) == ["clip"]
    np.testing.assert_allclose(
        linear.latents("anchor"), study.result("tdenet", 2).latents("anchor"), atol=1e-5
    )
