"""Agreement between predicted and true latents, and the one retrieval scorer."""

from collections.abc import Sequence

import numpy as np

ALPHAS = np.linspace(0, 1, 101).round(2)  # Every α that a curve or slider can take.
FROZEN_ALPHAS = ALPHAS[::5]  # The paper's candidates, one of which is frozen.
_CHUNK_VALUES = 1 << 20


def inner_products(truth: np.ndarray, predictions: Sequence[np.ndarray]) -> np.ndarray:
    """Per picture, all inner products among [ones, truth, *predictions].

    Each input is (pictures, width); the result is (pictures, k + 2, k + 2). It adds up over
    blocks of columns, and gives `pcc` and `cosine` for any weighted sum of the predictions.
    """
    vectors = [np.broadcast_to(1.0, truth.shape), truth, *predictions]
    products = np.empty((len(truth), len(vectors), len(vectors)))
    step = max(1, _CHUNK_VALUES // truth.shape[1] // len(vectors))
    for start in range(0, len(truth), step):
        stack = np.stack([v[start : start + step] for v in vectors], axis=1, dtype=np.float64)
        products[start : start + step] = stack @ stack.transpose(0, 2, 1)
    return products


def pcc(products: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Pearson correlation with the truth, (..., pictures), for weights of shape (..., k)."""
    sums, width = products[:, 0], products[:, 0, 0]
    return cosine(products - sums[:, :, None] * sums[:, None, :] / width[:, None, None], weights)


def cosine(products: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cosine similarity with the truth, (..., pictures), for weights of shape (..., k)."""
    cross = weights @ products[:, 1, 2:].T
    square = np.einsum("...i,nij,...j->...n", weights, products[:, 2:, 2:], weights)
    return _ratio(cross, np.sqrt((square * products[:, 1, 1]).clip(0)))


def fusion_weights(alpha: float | np.ndarray) -> np.ndarray:
    """Weights (..., 2) of the anchor and the stream: α and 1 − α."""
    return np.stack([alpha, 1 - np.asarray(alpha)], axis=-1)


def unit_rows(latents: np.ndarray, centre: np.ndarray | None = None) -> np.ndarray:
    """Rows of length one in float32, after subtracting `centre`. A zero row stays zero."""
    rows = np.subtract(latents, 0 if centre is None else centre, dtype=np.float32)
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return np.divide(rows, np.where(lengths > 0, lengths, 1), out=rows)


def similarity(queries: np.ndarray, gallery: np.ndarray, centre: np.ndarray | None) -> np.ndarray:
    """Cosine similarity (queries, gallery) after subtracting `centre` from both sides."""
    return unit_rows(queries, centre) @ unit_rows(gallery, centre).T


def ranks(similarities: np.ndarray, correct: np.ndarray | int | None = None) -> np.ndarray:
    """Rank of the correct column in each row, from 1; by default column i for row i.

    Ties count against the correct column, so a constant prediction earns nothing.
    """
    rows = np.arange(len(similarities))
    own = similarities[rows, rows if correct is None else correct]
    return (similarities >= own[:, None]).sum(axis=1)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)
