import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.metrics import top_k_accuracy_score
from sklearn.metrics.pairwise import cosine_similarity

from eegsight.models import metrics, spread


@given(st.floats(0, 1), st.integers(0, 99))
def test_pcc_and_cosine_at_any_alpha(alpha, seed):
    truth, anchor, stream = np.random.default_rng(seed).normal(2, size=(3, 6, 40))
    fused, weights = alpha * anchor + (1 - alpha) * stream, metrics.fusion_weights(alpha)
    blocks = (slice(15), slice(15, None))
    products = sum(
        metrics.inner_products(truth[:, b], [anchor[:, b], stream[:, b]]) for b in blocks
    )
    np.testing.assert_allclose(metrics.pcc(products, weights), pearsonr(fused, truth, axis=1)[0])
    np.testing.assert_allclose(
        metrics.cosine(products, weights), cosine_similarity(fused, truth).diagonal()
    )


def test_ranks_equal_scikit_learn():
    truth, noise = np.random.default_rng(0).normal(size=(2, 50, 8))
    found = metrics.ranks(metrics.similarity(truth + noise, truth, None))
    for k in (1, 5):
        expected = top_k_accuracy_score(range(50), cosine_similarity(truth + noise, truth), k=k)
        assert (found <= k).mean() == expected


def test_ties_earn_nothing():
    assert (metrics.ranks(metrics.similarity(np.zeros((4, 3)), np.eye(4, 3), None)) == 4).all()


def test_signal_and_noise_predict_the_variance_of_an_average():
    rng = np.random.default_rng(0)
    mixing = np.array([[1, 0], [0.6, 0.8]])

    def trials(repetitions):
        values = 2 * rng.normal(size=(2, 8000, 1, 3)) + 5 * rng.normal(
            size=(2, 8000, repetitions, 3)
        )
        return np.tensordot(mixing, values, 1)

    single, weights = trials(4), np.array([0.3, 0.7])
    signal, noise = spread.signal_and_noise(single.mean(axis=2), single, 4)
    for repetitions in (1, 40):
        observed = np.tensordot(weights, trials(repetitions).mean(axis=2), 1).var(axis=0)
        expected = spread.expected_variance(signal, noise, weights, repetitions)
        np.testing.assert_allclose(expected, observed, rtol=0.12)
