"""How a fitted decoder behaves on fewer and on resampled trials. Nothing here changes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.recording import Trials
from eegsight.methods.recipe import Predictor
from eegsight.models.metrics import FROZEN_ALPHAS, fusion_weights, ranks, unit_rows
from eegsight.models.spread import coarse

MAX_DRAWS = 8
MAX_CALIBRATION_ROUNDS = 10


@dataclass(frozen=True)
class Ranker:
    """The main arm's cosines. α is not frozen yet, so a fused arm gives them for each candidate."""

    predictor: Predictor
    streams: Sequence[str]
    centre: np.ndarray | None

    def gallery(self, pictures: Mapping[str, np.ndarray]) -> np.ndarray:
        own = self.predictor.galleries(pictures).get(self.streams[0], pictures["clip"])
        return unit_rows(own, self.centre)

    def queries(self, trials: Trials) -> np.ndarray:
        """(streams, pictures, width)."""
        predicted = self.predictor.predict(trials)["clip"]
        stacked = np.stack([predicted[stream] for stream in self.streams])
        return stacked if self.centre is None else stacked - self.centre

    def cosines(self, queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
        """(alphas, queries, gallery)."""
        weights = (fusion_weights(FROZEN_ALPHAS) if len(queries) > 1 else np.ones((1, 1))).astype(
            "f4"
        )
        squares = np.einsum(
            "ai,aj,ijn->an", weights, weights, np.einsum("ind,jnd->ijn", queries, queries)
        )
        scores = np.tensordot(weights, queries @ gallery.T, 1)
        scores /= np.sqrt(squares.clip(np.finfo("f4").tiny))[..., None]
        return scores

    def ranks(self, trials: Trials, gallery: np.ndarray) -> np.ndarray:
        """(alphas, pictures), in the smallest type that holds them."""
        found = [ranks(scores) for scores in self.cosines(self.queries(trials), gallery)]
        return np.array(found, np.min_scalar_type(len(gallery)))


def repetition_levels(counts: np.ndarray) -> list[int]:
    """1, 2, 4, … and the typical picture's number of repetitions."""
    typical = max(1, round(np.median(counts)))
    return [*(2**power for power in range((typical - 1).bit_length())), typical]


def by_repetitions(ranker: Ranker, test: Trials, gallery: np.ndarray, seed: int) -> Arrays:
    """Ranks from disjoint groups of 1, 2, 4, … trials; 0 where a level has fewer groups."""
    *levels, typical = repetition_levels(test.counts)
    if not levels:
        return {}
    order, found = _shuffled(test, np.random.default_rng(seed)), []
    for level in levels:
        starts = range(0, level * min(MAX_DRAWS, typical // level), level)
        drawn = np.stack(
            [ranker.ranks(_group(ranker, test, order, s, level), gallery) for s in starts], axis=1
        )
        found.append(np.pad(drawn, [(0, 0), (0, MAX_DRAWS - len(starts)), (0, 0)]))
    return {"repetitions/levels": np.array(levels), "repetitions/ranks": np.stack(found, axis=1)}


def resampled(
    ranker: Ranker,
    test: Trials,
    gallery: np.ndarray,
    resamples: int,
    seed: int,
    vae: tuple[Predictor, Sequence[str], tuple[int, ...]] | None,
) -> Arrays:
    """Ranks, and the VAE streams' covariance per region, as trials are drawn with replacement."""
    if test.counts.min() < 2 or resamples < 2:
        return {}
    rng, found, covariance, base = np.random.default_rng(seed), [], 0.0, None
    averaged = ranker.predictor.averages_first and (vae is None or vae[0].averages_first)
    for _ in range(resamples):
        chosen = rng.integers(test.counts[:, None], size=test.data.shape[:2])
        trials = _taken(test, chosen, test.counts, averaged)
        found.append(ranker.ranks(trials, gallery))
        if vae:
            predictor, streams, shape = vae
            base = predictor.predict(test)["vae"] if base is None else base
            predicted = predictor.predict(trials)["vae"]
            moved = np.stack([predicted[s] - base[s] for s in streams]).reshape(
                len(streams), -1, *shape
            )
            covariance += coarse(np.einsum("anchw,bnchw->abnhw", moved, moved)) / resamples
    spread = {"resampled/vae": np.asarray(covariance, np.float16)} if vae else {}
    return {"resampled/ranks": np.stack(found, axis=1), **spread}


def calibrate(
    ranker: Ranker,
    held_out: Trials,
    concepts: Sequence[str],
    pictures: Mapping[str, np.ndarray],
    test: Trials,
    gallery: np.ndarray,
    seed: int,
) -> Arrays:
    """How far the true picture's cosine lies below the best, among one picture of each concept.

    For the same numbers of repetitions, the test pictures' cosines are kept.
    """
    rng, (_, groups) = np.random.default_rng(seed), np.unique(concepts, return_inverse=True)
    members = [
        rng.permutation(np.flatnonzero(groups == group)) for group in range(groups.max() + 1)
    ]
    n_rounds = min(MAX_CALIBRATION_ROUNDS, max(map(len, members)))
    rounds = np.array([np.resize(rows, n_rounds) for rows in members]).T
    levels = [level for level in repetition_levels(held_out.counts) if level <= test.counts.min()]
    candidates, margins, cosines = ranker.gallery(pictures), [], []
    for level in levels:
        queries = ranker.queries(_group(ranker, held_out, _shuffled(held_out, rng), 0, level))
        scores = np.stack(
            [ranker.cosines(queries[:, rows], candidates[rows]) for rows in rounds], 1
        )
        margins.append(scores.max(axis=-1) - scores.diagonal(axis1=-2, axis2=-1))
        cosines.append(
            ranker.cosines(
                ranker.queries(_group(ranker, test, _shuffled(test, rng), 0, level)), gallery
            )
        )
    return {
        "shortlist/levels": np.array(levels),
        "shortlist/margins": np.stack(margins, axis=1),
        "shortlist/cosines": np.stack(cosines, axis=1),
    }


def _shuffled(trials: Trials, rng: np.random.Generator) -> np.ndarray:
    """Per picture, its real trials in a random order, and then the padding."""
    is_padding = np.arange(trials.data.shape[1]) >= trials.counts[:, None]
    return np.argsort(rng.random(is_padding.shape) + is_padding, axis=1)


def _group(ranker: Ranker, trials: Trials, order: np.ndarray, start: int, size: int) -> Trials:
    """A picture with too few trials starts over, and gives at most as many as it has."""
    counts = trials.counts.clip(1)
    places = (start + np.arange(size)) % counts[:, None]
    return _taken(
        trials,
        np.take_along_axis(order, places, axis=1),
        counts.clip(max=size),
        ranker.predictor.averages_first,
    )


def _taken(trials: Trials, chosen: np.ndarray, counts: np.ndarray, averaged: bool) -> Trials:
    """The first `counts` of each picture's `chosen` trials; if `averaged`, only their mean."""
    n_pictures, n_trials = trials.data.shape[:2]
    if averaged and 8 * chosen.shape[1] > n_trials:  # One product is then quicker than a copy.
        shares = np.zeros((n_pictures, 1, n_trials), np.float32)
        weights = (np.arange(chosen.shape[1]) < counts[:, None]) / counts[:, None]
        np.add.at(shares[:, 0], (np.arange(n_pictures)[:, None], chosen), weights)
        means = shares @ trials.data.reshape(n_pictures, n_trials, -1)
        return replace(
            trials, data=means.reshape(n_pictures, 1, *trials.data.shape[2:]), counts=counts
        )
    data = trials.data[np.arange(len(chosen))[:, None], chosen]
    for row in np.flatnonzero(counts < chosen.shape[1]):
        data[row, counts[row] :] = data[row, : counts[row]].mean(axis=0)
    return replace(trials, data=data, counts=counts)
