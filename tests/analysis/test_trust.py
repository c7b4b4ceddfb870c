import csv
import shutil

import mne
import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy import stats

import eegsight
from eegsight import EEGSightError
from eegsight.analysis import confidence
from eegsight.analysis.controls import Controls, controls, hits, permuted_means
from eegsight.analysis.evoked import read_evoked
from eegsight.analysis.patterns import activation_patterns, noise_ceiling
from eegsight.analysis.retrieval import picture_ranks
from eegsight.analysis.timecourse import cluster_p, timecourse
from eegsight.data.recording import Trials
from eegsight.methods.splits import calibration_rows
from eegsight.models.metrics import ranks
from eegsight.pipeline import probing
from tests import helpers
from tests.helpers import FILES, edit_recording, mean_score


@pytest.fixture(scope="module")
def linear(tiny):
    return {"clip_model": tiny["clip_model"], "vae": False, "window": (0.05, 0.35)}


@pytest.fixture(scope="module")
def noisy(planted, linear, tmp_path_factory):
    """So much noise that one trial tells little."""
    root = tmp_path_factory.mktemp("noisy")
    data, rng = shutil.copytree(planted, root / "data"), np.random.default_rng(0)
    for path in sorted(data.glob("sub-*/*.npy")):
        edit_recording(path, lambda eeg: eeg + 12 * rng.normal(size=eeg.shape))
    return eegsight.run("linear", data, root / "study", settings=linear | {"shortlist": True})


def test_the_controls_stay_at_chance_beside_a_real_score(study):
    result = study.result("tdenet", 1)
    found, rows = controls(result, "full"), eegsight.score(study, everything=True)
    wanted = {"subject": "sub-01", "arm": "full", "n_way": 30, "repetitions": 20}
    for metric, own in found.items():
        assert own.value == pytest.approx(
            mean_score(rows, metric=metric, control=None, **wanted), abs=1e-5
        )
        assert own.p == pytest.approx(1 / 1001)
        assert max(own.mean_only, own.prestimulus, own.permuted.max()) < own.value
        assert mean_score(rows, metric=metric, control="pre-stimulus", **wanted) == own.prestimulus
    assert found["top5"].mean_only == pytest.approx(5 / 30)
    assert found["top5"].permuted.mean() == pytest.approx(5 / 30, abs=0.01)
    assert all(row["control"] is None for row in eegsight.score(study))


def test_a_leak_before_the_onset_shows(planted, linear, tmp_path):
    data = shutil.copytree(planted, tmp_path / "data")
    for name in FILES.values():
        edit_recording(data / "sub-01" / name, lambda eeg: np.roll(eeg, -30, axis=-1))
    study = eegsight.run("linear", data, tmp_path / "out", subjects=1, settings=linear)
    assert controls(study.result("linear", 1), "anchor")["top1"].prestimulus > 0.5


def test_permutation_tests_keep_their_level_on_noise():
    rng, p_values = np.random.default_rng(0), []
    for seed in range(400):
        scores = rng.normal(size=(20, 20)) + rng.normal(size=20)
        own = hits(scores, 5) if seed % 2 else scores
        np.testing.assert_array_equal(
            hits(scores.round(1), 5).diagonal(), ranks(scores.round(1)) <= 5
        )
        p_values.append(Controls(own.diagonal().mean(), permuted_means(own, seed), 0, None).p)
    for level in (0.05, 0.2):
        rejected = int(np.sum(np.array(p_values) <= level))
        assert stats.binomtest(rejected, 400, level, alternative="greater").pvalue > 0.05
    assert min(p_values) < 0.02


def test_cluster_tests_agree_with_mne_and_keep_their_level():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 6, 7))
    values[:, 1:3, 2:5] += 0.6
    _, clusters, expected, _ = mne.stats.permutation_cluster_1samp_test(
        values, stats.t.ppf(0.95, 11), "all", tail=1, out_type="mask", verbose="error"
    )
    found = cluster_p(values)
    for mask, p in zip(clusters, expected, strict=True):
        np.testing.assert_allclose(found[mask], p, atol=0.04)
    assert (found[~np.any(clusters, axis=0)] == 1).all()
    rejected = sum(cluster_p(rng.normal(size=(10, 12)), seed).min() <= 0.05 for seed in range(100))
    assert rejected <= 9


def test_decoding_over_time_finds_the_planted_moments(study):
    found = timecourse(study.results("tdenet"))
    planted = (found.seconds > 0.1) & (found.seconds < 0.3)
    assert found.accuracy.diagonal()[planted].min() > 0.75
    assert abs(found.accuracy.diagonal()[~planted].mean() - 0.5) < 0.03
    assert (found.p_diagonal[planted] < 0.01).all()
    assert (found.p_matrix[~planted][:, ~planted] < 0.05).mean() < 0.05


def test_accuracy_grows_with_the_repetitions(noisy):
    found = confidence.ranks_by_repetitions(noisy.result("linear", 1))
    assert {level: len(own) for level, own in found.items()} == {
        1: 8,
        2: 8,
        4: 5,
        8: 2,
        16: 1,
        20: 1,
    }
    assert found[1].mean() > found[4].mean() + 1 > found[20].mean() + 2
    rows = eegsight.score(noisy, everything=True)
    assert (
        mean_score(rows, subject="sub-01", metric="top5", repetitions=2) == (found[2] <= 5).mean()
    )


def test_stability_follows_the_noise(planted, quick, tmp_path):
    data = shutil.copytree(planted, tmp_path / "data")

    def disturb(eeg):
        eeg[0] = eeg[0].mean(axis=0)
        eeg[1] += 40 * np.random.default_rng(0).normal(size=eeg[1].shape)

    edit_recording(data / "sub-01" / FILES["test"], disturb)
    settings = quick | {"decode": False, "vae_penalty": 1000}
    result = eegsight.run("linear", data, tmp_path / "out", subjects=1, settings=settings).result(
        "linear", 1
    )
    steady, shaky = confidence.at_frozen_alpha(result, "resampled/ranks").T[:2]
    assert (steady == picture_ranks(result, "anchor")[0]).all()
    assert np.ptp(shaky) > 3
    steady, shaky = (confidence.stability_map(result, row) for row in (0, 1))
    assert steady.shape == (16, 16)
    assert shaky.mean() < 0.7 < 0.99 < steady.min()


class Averaging:
    averages_first = True

    def predict(self, trials):
        return {"clip": {"own": trials.averaged()[..., 0]}}

    def galleries(self, pictures):
        return {}


def test_the_ninety_percent_shortlist_covers_over_seeded_simulations():
    def simulate(rng, n_concepts, n_pictures, repetitions):
        latents = rng.normal(size=(n_concepts, 1, 8)) + 0.5 * rng.normal(
            size=(n_concepts, n_pictures, 8)
        )
        seen = latents + 0.7 * rng.normal(size=(n_concepts, 1, 8))  # Each concept is misread alike.
        eeg = seen.reshape(-1, 1, 8, 1) + 2 * rng.normal(
            size=(n_concepts * n_pictures, repetitions, 8, 1)
        )
        return {"clip": latents.reshape(-1, 8)}, Trials(eeg.astype("f4"), (), 100, 0)

    ranker, covered, sizes = probing.Ranker(Averaging(), ["own"], None), [], []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        (known, held_out), (new, test) = simulate(rng, 30, 5, 4), simulate(rng, 30, 1, 20)
        concepts = np.arange(30).repeat(5)
        found = probing.calibrate(
            ranker, held_out, concepts, known, test, ranker.gallery(new), seed
        )
        members = [
            cosines.max(axis=1, keepdims=True) - cosines
            <= confidence.conformal_margin(margins, 0.9)
            for margins, cosines in zip(
                found["shortlist/margins"][0], found["shortlist/cosines"][0], strict=True
            )
        ]
        covered.append([own.diagonal().mean() for own in members])
        sizes.append([own.sum(axis=1).mean() for own in members])
    assert (np.mean(covered, axis=0) >= 0.88).all()
    assert (np.mean(covered, axis=0) <= 0.95).all()
    assert (np.diff(np.mean(sizes, axis=0)) < 0).all()
    assert confidence.conformal_margin(np.zeros((5, 8)), 0.9) == np.inf


def test_a_runs_shortlist_covers_and_is_not_guaranteed_beyond_its_calibration(noisy):
    results = noisy.results("linear")
    assert confidence.shortlist_levels(results[0]) == [1, 2, 4, 20]
    found = [confidence.shortlists(own, 0.9, level) for own in results for level in (1, 2, 4)]
    assert np.mean([own.coverage for own in found]) > 0.85
    assert found[2].members.sum(axis=1).mean() < 24
    assert all(own.caveat is None for own in found)
    assert "4 repetitions" in confidence.shortlists(results[0], 0.9, 20).caveat


@pytest.mark.parametrize("method", ["tdenet", "mindalign"])
def test_calibration_concepts_touch_no_fit_or_choice(method, quick, brief, tmp_path):
    colours = helpers.write_pictures(data := tmp_path / "data", 48, 4)
    helpers.write_participant(data / "sub-01", colours, (2, 4))
    settings = (quick | {"vae": False} if method == "tdenet" else brief | {"epochs": 1}) | {
        "shortlist": True
    }
    before = eegsight.run(method, data, tmp_path / "before", settings=settings).result(method, 1)
    rows = calibration_rows(before.study.train.concepts, 4, 42)
    edit_recording(
        data / "sub-01" / FILES["train"],
        lambda eeg: eeg + np.isin(np.arange(48), rows)[:, None, None, None] * eeg[::-1],
    )
    after = eegsight.run(method, data, tmp_path / "after", settings=settings).result(method, 1)
    assert (before.entry.arrays, before.method.fusion) == (after.entry.arrays, after.method.fusion)
    first, second = (load_file(own.study.path / own.entry.weights) for own in (before, after))
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert not np.array_equal(before.trust["shortlist/margins"], after.trust["shortlist/margins"])


def test_one_repetition_and_few_concepts_leave_the_rest(linear, tmp_path):
    colours = helpers.write_pictures(tmp_path, 24, 6)
    helpers.write_participant(tmp_path / "sub-01", colours, (1, 1), times=helpers.TIMES[20:])
    study = eegsight.run(
        "linear", tmp_path, tmp_path / "out", settings=linear | {"shortlist": True}
    )
    result = study.result("linear", 1)
    assert list(confidence.ranks_by_repetitions(result)) == [1]
    assert confidence.shortlist_levels(result) == []
    assert controls(result, "anchor")["top1"].prestimulus is None
    assert "needs 12 training concepts" in " ".join(result.entry.notes)
    assert timecourse([result]) is not None


def test_overlap_is_an_error_for_pictures_and_a_warning_for_concepts(small, linear, tmp_path):
    (small / "test_images/00001_test_thing_000").rename(
        folder := small / "test_images/00001_Train_thing_003"
    )
    notes = (
        eegsight.run("linear", small, tmp_path / "a", settings=linear)
        .result("linear", 1)
        .entry.notes
    )
    assert any(note.startswith("Warning: 1 test concepts") for note in notes)
    shutil.copyfile(next(small.glob("training_images/*/*")), next(folder.iterdir()))
    with pytest.raises(EEGSightError, match="1 test pictures are also training pictures"):
        eegsight.run("linear", small, tmp_path / "b", settings=linear)
    allowed = eegsight.run(
        "linear", small, tmp_path / "b", settings=linear | {"allow_overlap": True}
    )
    assert any("1 of 6 test pictures" in note for note in allowed.result("linear", 1).entry.notes)


def test_a_pattern_shows_the_signal_where_the_weights_also_show_noise(linear, tmp_path):
    colours, rng = helpers.write_pictures(tmp_path, 240, 200), np.random.default_rng(0)
    for split, name in FILES.items():
        noise = rng.normal(size=(len(colours[split]), 1, 1, 12))
        eeg = np.concatenate([colours[split][:, None, None] + noise, noise], axis=2)
        helpers.write_recording(tmp_path / "sub-01" / name, eeg, ["O1", "O2"], np.arange(12) / 100)
    settings = linear | {"window": (0, 1), "clip_penalty": 0.1}
    result = eegsight.run("linear", tmp_path, tmp_path / "out", settings=settings).result(
        "linear", 1
    )
    weights = np.linalg.norm(result.trust["weight_map"], axis=1)
    pattern = np.linalg.norm(activation_patterns(result, read_evoked(result)), axis=1)
    assert weights[1] > 0.7 * weights[0]
    assert pattern[1] < 0.5 * pattern[0]


def test_the_noise_ceiling_equals_scipys_spearman():
    rng = np.random.default_rng(0)
    model = rng.normal(size=45)
    matrices = model + rng.normal(size=(4, 45))
    found, ranked = noise_ceiling(matrices, model), stats.rankdata(matrices, axis=1)
    np.testing.assert_allclose(
        found.correlations, [stats.spearmanr(m, model)[0] for m in matrices], atol=1e-5
    )
    lower = [stats.spearmanr(ranked[n], np.delete(ranked, n, 0).mean(0))[0] for n in range(4)]
    upper = [stats.spearmanr(own, ranked.mean(0))[0] for own in ranked]
    assert (found.lower, found.upper) == pytest.approx((np.mean(lower), np.mean(upper)), abs=1e-5)


def test_the_export_keeps_every_number_with_its_labels(study, tmp_path):
    out, result = eegsight.export(study, tmp_path / "out"), study.result("tdenet", 2)
    rows = list(csv.DictReader((out / "pictures.csv").read_text("utf-8-sig").splitlines()))
    own = [row for row in rows if (row["arm"], row["subject"]) == ("anchor", "sub-02")]
    assert [int(row["rank"]) for row in own] == picture_ranks(result, "anchor").tolist()
    assert [row["concept"] for row in own] == study.test.concepts
    arrays = np.load(out / "embeddings/tdenet/sub-02.npz")
    assert (arrays["id"].tolist(), arrays["origin"]) == (study.test.ids, "recorded")
    np.testing.assert_array_equal(arrays["full/vae/predicted"], result.latents("full", "vae"))
    with pytest.raises(EEGSightError, match="not empty"):
        eegsight.export(study, out)


def test_drawn_trials_are_real_ones_and_their_shortcut_is_their_mean():
    rng, counts = np.random.default_rng(0), np.array([6, 2, 4])
    data = rng.normal(size=(3, 6, 2, 5)).astype("f4")
    data[np.arange(6) >= counts[:, None]] = 1000  # Padding, which no draw may touch.
    trials = Trials(data, (), 100, 0, counts)
    chosen = probing._shuffled(trials, rng)[:, :4]
    copied, averaged = (
        probing._taken(trials, chosen, counts.clip(max=4), a) for a in (False, True)
    )
    assert np.abs(copied.data).max() < 10
    np.testing.assert_allclose(averaged.averaged(), copied.averaged(), atol=1e-6)


def test_each_method_keeps_the_eeg_that_it_read(small, linear, tmp_path):
    for name, channels in (("back", "O1,Oz"), ("top", "P3,Pz"), ("again", "O1,Oz")):
        study = eegsight.run(
            "linear", small, tmp_path / "out", name=name, settings=linear | {"channels": channels}
        )
    found = [read_evoked(study.result(name, 1)).channels for name in study.methods]
    assert (found, len(study.manifest.evoked)) == ([["O1", "Oz"], ["P3", "Pz"], ["O1", "Oz"]], 2)
