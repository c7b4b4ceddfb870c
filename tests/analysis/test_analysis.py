import base64
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import top_k_accuracy_score
from sklearn.metrics.pairwise import cosine_similarity

import eegsight
from eegsight.analysis import geometry, statistics
from eegsight.analysis.ablation import ablation
from eegsight.analysis.retrieval import k_way_accuracy, picture_ranks
from eegsight.data.pictures import pictures_in_folder_order
from eegsight.decode.nearest import nearest_training_rows
from eegsight.decode.preview import Previewer
from eegsight.figures.lab import Lab
from pretrained.rebuild import DEMO
from tests.helpers import mean_score


@pytest.fixture(scope="module")
def result():
    return eegsight.open_study(DEMO).result("tdenet", 2)


def test_scores_equal_scikit_learn_and_scipy(result):
    rows, own = eegsight.score(DEMO), {"method": "tdenet", "arm": "full", "subject": "sub-02"}
    clip = result.targets("clip")
    scores = cosine_similarity(result.latents("full") - clip.mean, clip.test - clip.mean)
    for k in (1, 5):
        assert mean_score(rows, metric=f"top{k}", **own) == top_k_accuracy_score(
            range(80), scores, k=k
        )
    for space in ("clip", "vae"):
        expected = stats.pearsonr(result.latents("full", space), result.targets(space).test, axis=1)
        assert mean_score(rows, metric=f"pcc_{space}", **own) == pytest.approx(
            expected[0].mean(), abs=1e-5
        )
    floor = stats.pearsonr(clip.mean[None], clip.test, axis=1)[0].mean()
    everything = eegsight.score(DEMO, everything=True)
    assert mean_score(everything, metric="pcc_clip", control="mean-only", **own) == pytest.approx(
        floor, abs=1e-5
    )
    assert {(row["control"], row["n_way"]) for row in rows} == {(None, 80)}


@given(st.integers(1, 7), st.integers(2, 7))
def test_k_way_accuracy_equals_enumeration(rank, k):
    others = [position for position in range(1, 8) if position != rank]
    expected = np.mean([rank < min(drawn) for drawn in itertools.combinations(others, k - 1)])
    assert k_way_accuracy(np.array([rank]), 7, k) == pytest.approx(expected)


@pytest.mark.parametrize("step", [0, 37, 100])
def test_the_lab_holds_what_direct_computation_gives(result, step):
    spaces, alpha, row = Lab(result).frame(11)["spaces"], step / 100, 11
    assert spaces["clip"]["rank"][step] == picture_ranks(result, "full", alpha)[row]
    nearest = nearest_training_rows(
        result.targets("clip"), result.latents("full", "clip", alpha), 5
    )
    assert spaces["clip"]["neighbours"]["rows"][step] == nearest[row].tolist()
    stream, anchor = np.frombuffer(base64.b64decode(spaces["vae"]["previews"]), "<i2").reshape(
        2, -1
    )
    direct = Previewer(result, "full")(result.latents("full", "vae", alpha, row))
    np.testing.assert_allclose(alpha * anchor + (1 - alpha) * stream, direct.ravel(), atol=0.51)


def test_the_preview_of_a_true_latent_resembles_its_picture(result, tmp_path):
    (tmp_path / "0.webp").write_bytes(result.study.test.pictures[4])
    (seen,) = pictures_in_folder_order(tmp_path).map(lambda picture: picture.resize((128, 128)))
    previewer = Previewer(result, "full")
    previewer.rescale = lambda latent: latent
    preview = previewer(result.targets("vae").test[4])
    assert np.corrcoef(preview.ravel(), np.ravel(seen))[0, 1] > 0.8


def test_intervals_equal_scipy():
    values = np.random.default_rng(0).normal(size=(5, 30))
    found, expected = (
        statistics.estimate(values),
        stats.ttest_1samp(values.mean(1), 0).confidence_interval(),
    )
    assert (found.low, found.high) == pytest.approx(tuple(expected))
    alone = statistics.estimate(values[:1])
    expected = stats.bootstrap(values[:1], np.mean, method="percentile", rng=0).confidence_interval
    assert (alone.low, alone.high) == pytest.approx(tuple(expected), abs=0.04)


@given(st.lists(st.integers(-3, 4), min_size=6, max_size=8).filter(any))
def test_wilcoxon_equals_scipy(differences):
    values = np.array(differences, float)[:, None]
    found = statistics.compare({"a": values}, np.zeros_like(values))["a"]
    assert found.p == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_holm():
    np.testing.assert_allclose(
        statistics.holm(np.array([0.04, 0.01, 0.03, 0.9])), [0.09, 0.04, 0.09, 0.9]
    )


def test_few_participants_get_an_interval_over_pictures_and_no_p(result):
    differences = ablation(result.study, "tdenet")["pcc_clip"].differences
    assert set(differences) == {"baseline", "encoder", "semantic", "full"}
    assert (differences["full"].over, differences["full"].p) == ("pictures", None)


def test_similarity_matrices_share_one_order(result):
    true, predicted = geometry.directions(result, "full", centred=False)
    matrices = geometry.similarity_matrices(true, predicted)
    assert sorted(matrices.rows) == list(range(80))
    expected = cosine_similarity(result.latents("full")[matrices.rows])
    np.testing.assert_allclose(matrices.predicted, expected, atol=1e-5)
    upper = np.triu_indices(80, 1)
    assert matrices.agreement == pytest.approx(
        stats.pearsonr(matrices.true[upper], expected[upper])[0], abs=1e-4
    )
