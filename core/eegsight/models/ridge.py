"""The one ridge solver, built for few inputs and very many outputs."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Self

import numpy as np

# Eigenvalues below this share of the largest are what rounding to float32 leaves of zero.
_RANK_TOLERANCE = 1e-12
_WELL_CONDITIONED = 1e-10


@dataclass(frozen=True)
class Standardizer:
    """Per-feature z-scores from training statistics. A constant feature maps to zero."""

    mean: np.ndarray
    inverse_std: np.ndarray

    @classmethod
    def fit(cls, samples: np.ndarray) -> Self:
        mean = samples.mean(axis=0, dtype=np.float64)
        std = samples.std(axis=0, dtype=np.float64, ddof=1, mean=mean[None])
        varies = std > np.finfo(np.float32).eps * np.abs(mean)
        return cls(mean, np.divide(1, std, out=np.zeros_like(std), where=varies))

    def __call__(self, samples: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        scores = np.subtract(samples, self.mean, dtype=dtype)
        scores *= self.inverse_std
        return scores

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> Self:
        return cls(arrays[f"{prefix}/input_mean"], arrays[f"{prefix}/input_inverse_std"])

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}/input_mean": self.mean, f"{prefix}/input_inverse_std": self.inverse_std}


class Ridge:
    """Ridge regression with an intercept, factorised once for any number of targets.

    Predictions are linear in the targets, so the inputs are solved in float64 and the targets
    then take one float32 pass. With `penalty=0` and rank-deficient inputs, the solution is the
    one of minimum norm.

    Parameters
    ----------
    inputs : (samples, features)
    penalty
        λ, on the sum of squared errors, as scikit-learn's `alpha`.
    standardize
        Whether to z-score the inputs with their own statistics.
    """

    def __init__(self, inputs: np.ndarray, penalty: float, *, standardize: bool = True) -> None:
        if standardize:
            self._scaler = Standardizer.fit(inputs)
        else:
            self._scaler = Standardizer(inputs.mean(0, dtype=np.float64), np.ones(inputs.shape[1]))
        self._inputs = self._scaler(inputs, np.float64)
        self._fit(penalty, None)

    def variant(self, penalty: float, columns: np.ndarray | slice = slice(None)) -> Self:
        """The fit for another penalty or a subset of the features, from the same Gram matrix."""
        other = copy.copy(self)
        other.__dict__.pop("_projector", None)
        other._scaler = Standardizer(self._scaler.mean[columns], self._scaler.inverse_std[columns])
        other._inputs = self._inputs[:, columns]
        other._fit(penalty, None if self._is_wide else self._gram[columns][:, columns])
        return other

    def predictor(self, queries: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function from targets (samples, outputs) to predictions (queries, outputs)."""
        scores = self._scaler(queries, np.float64)
        n_samples, n_features = self._inputs.shape
        if self._is_wide:
            influence = self._solve(self._inputs @ scores.T).T
            influence -= influence.mean(axis=1, keepdims=True)  # Rounding, along the null space.
        elif len(scores) * n_samples > n_features * (n_samples + len(scores)):
            # With this many queries it is cheaper to go through the weights.
            scores = np.hstack([np.ones((len(scores), 1)), scores], dtype=np.float32)
            return lambda targets: scores @ (self._projector @ targets)
        else:
            influence = self._solve(scores.T).T @ self._inputs.T
        influence += 1 / n_samples
        influence = influence.astype(np.float32)
        return lambda targets: influence @ targets

    def predict(self, queries: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.predictor(queries)(targets)

    def predict_growing(
        self, queries: np.ndarray, targets: np.ndarray, widths: Sequence[int]
    ) -> Iterator[np.ndarray]:
        """What fits on only the first features predict, for each of these ascending `widths`.

        A Cholesky factor's leading block is that of the leading features, so one pass over the
        targets serves them all.
        """
        few_queries = len(queries) * len(widths) < self._inputs.shape[1]
        if self._factor is None or self._is_wide or few_queries:
            for columns in map(slice, widths):
                yield self.variant(self._penalty, columns).predict(queries[:, columns], targets)
            return
        from scipy.linalg import solve_triangular

        whitened, asked = (
            solve_triangular(self._factor, scores.T, "T", check_finite=False)
            for scores in (self._inputs, self._scaler(queries, np.float64))
        )
        means_first = _with_mean(whitened) @ targets
        predicted, projected, asked = means_first[0], means_first[1:], asked.astype(np.float32)
        for start, stop in pairwise([0, *widths]):
            predicted = predicted + asked[start:stop].T @ projected[start:stop]
            yield predicted

    def weights(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Float32 `weight` (features, outputs) and `bias` (outputs,) for unscaled inputs."""
        means_first = self._projector @ targets
        weight = means_first[1:]
        weight *= self._scaler.inverse_std[:, None]
        return weight, means_first[0] - self._scaler.mean.astype(np.float32) @ weight

    @cached_property
    def _projector(self) -> np.ndarray:
        solved = self._solve(self._inputs).T if self._is_wide else self._solve(self._inputs.T)
        return _with_mean(solved)

    @property
    def _is_wide(self) -> bool:
        """With more features than samples, the smaller system is the one among samples."""
        return self._inputs.shape[1] > len(self._inputs)

    def _fit(self, penalty: float, gram: np.ndarray | None) -> None:
        shorter = self._inputs if self._is_wide else self._inputs.T
        self._gram = shorter @ shorter.T if gram is None else gram
        self._penalty = penalty
        self._factor, self._solve = _factorize(self._gram, penalty)


def _with_mean(rows: np.ndarray) -> np.ndarray:
    """In float32, below one more row, so that a product with the targets also gives their mean."""
    return np.vstack([np.full(rows.shape[1], 1 / rows.shape[1]), rows], dtype=np.float32)


def _factorize(
    gram: np.ndarray, penalty: float
) -> tuple[np.ndarray | None, Callable[[np.ndarray], np.ndarray]]:
    """The upper Cholesky factor of gram + penalty · I, if it has a sound one, and a solver."""
    import scipy.linalg  # Browsing needs this module, but never solves.

    system = gram + penalty * np.eye(len(gram))
    factor, failed = scipy.linalg.lapack.dpotrf(system)
    if not failed:
        reciprocal_condition, _ = scipy.linalg.lapack.dpocon(factor, np.abs(system).sum(0).max())
        if reciprocal_condition > _WELL_CONDITIONED:
            return factor, partial(scipy.linalg.cho_solve, (factor, False), check_finite=False)
    values, vectors = np.linalg.eigh(gram)
    kept = values > _RANK_TOLERANCE * values[-1]
    inverse = (vectors[:, kept] / (values[kept] + penalty)) @ vectors[:, kept].T
    return None, lambda right: inverse @ right
