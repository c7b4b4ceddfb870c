import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model

from eegsight.models.ridge import Ridge


def problem(n, p, queries=5, seed=0):
    rng = np.random.default_rng(seed)
    inputs = (rng.normal(size=(n + queries, p)) * rng.uniform(0.1, 5, p) + 2).astype(np.float32)
    return inputs[:n], inputs[n:], rng.normal(3, size=(n, 7)).astype(np.float32)


def z_scored(inputs, queries):
    mean, std = inputs.mean(0, dtype=float), inputs.std(0, ddof=1, dtype=float)
    return (inputs - mean) / std, (queries - mean) / std


@given(
    st.integers(3, 60), st.integers(1, 40), st.sampled_from([1, 300]), st.sampled_from([0.1, 1000])
)
def test_equals_scikit_learn(n, p, n_queries, penalty):
    inputs, queries, targets = problem(n, p, n_queries)
    scaled, scaled_queries = z_scored(inputs, queries)
    expected = linear_model.Ridge(penalty).fit(scaled, targets).predict(scaled_queries)
    ridge = Ridge(inputs, penalty)
    weight, bias = ridge.weights(targets)
    for predicted in (ridge.predict(queries, targets), queries @ weight + bias):
        np.testing.assert_allclose(predicted, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize(
    "n, p, average_reference", [(200, 20, False), (15, 40, False), (200, 20, True)]
)
def test_no_penalty_gives_the_minimum_norm_solution(n, p, average_reference):
    inputs, queries, targets = problem(n, p)
    if average_reference:
        inputs -= inputs.mean(axis=1, keepdims=True)
    scaled, scaled_queries = z_scored(inputs, queries)
    weights = np.linalg.pinv(scaled, rcond=1e-5) @ (targets - targets.mean(0))
    expected = scaled_queries @ weights + targets.mean(0)
    np.testing.assert_allclose(Ridge(inputs, 0).predict(queries, targets), expected, atol=1e-4)


@pytest.mark.parametrize("penalty", [0, 10])
def test_a_flat_feature_is_ignored(penalty):
    inputs, queries, targets = problem(50, 6)
    inputs[:, 0] = 0.1
    expected = Ridge(inputs[:, 1:], penalty).predict(queries[:, 1:], targets)
    np.testing.assert_allclose(
        Ridge(inputs, penalty).predict(queries, targets), expected, atol=1e-4
    )


def test_a_variant_equals_a_fresh_fit():
    inputs, _, targets = problem(50, 12)
    whole = Ridge(inputs, 1)
    whole.weights(targets)
    variant, fresh = whole.variant(30, slice(5)), Ridge(inputs[:, :5], 30)
    np.testing.assert_allclose(variant.weights(targets)[0], fresh.weights(targets)[0], atol=1e-6)


@given(
    st.sampled_from([15, 200]), st.sampled_from([1, 30]), st.sampled_from([0, 10]), st.booleans()
)
def test_growing_fits_equal_fresh_ones(n, n_queries, penalty, average_reference):
    inputs, queries, targets = problem(n, 20, n_queries)
    if average_reference:
        inputs -= inputs.mean(axis=1, keepdims=True)
    widths = [1, 7, 20]
    grown = Ridge(inputs, penalty).predict_growing(queries, targets, widths)
    for width, predicted in zip(widths, grown, strict=True):
        expected = Ridge(inputs[:, :width], penalty).predict(queries[:, :width], targets)
        np.testing.assert_allclose(predicted, expected, atol=1e-4)
