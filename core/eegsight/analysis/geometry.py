"""How true and predicted CLIP latents are arranged (TDE-Net, figure 8 and supplement 2)."""

import hashlib
import warnings
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from eegsight.cache import Cache
from eegsight.files import digest
from eegsight.models.metrics import unit_rows
from eegsight.study.reader import Result

MAX_RSM_PICTURES = 400
MIN_PICTURES_TO_EMBED = 5
N_CLUSTERS = 5
EMBEDDERS = {"t-SNE": "scikit-learn", "UMAP": "umap-learn"}


@dataclass(frozen=True)
class Similarities:
    """Cosine matrices over the pictures in `rows`, which are in Ward order."""

    rows: np.ndarray
    true: np.ndarray
    predicted: np.ndarray

    @property
    def agreement(self) -> float:
        """Pearson correlation of the two matrices' off-diagonal entries."""
        upper = np.triu_indices(len(self.rows), 1)
        pair = (matrix[upper] - matrix[upper].mean() for matrix in (self.true, self.predicted))
        true, predicted = map(unit_rows, pair)
        return float(true @ predicted)


def directions(
    result: Result, arm: str, alpha: float | None = None, centred: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Unit-length true and predicted CLIP latents; `centred` first removes the training mean."""
    targets = result.targets("clip", arm)
    centre = targets.mean if centred else None
    return unit_rows(targets.test, centre), unit_rows(result.latents(arm, "clip", alpha), centre)


def ward_order(latents: np.ndarray) -> np.ndarray:
    return leaves_list(linkage(latents, "ward")) if len(latents) > 1 else np.arange(len(latents))


def evenly(rows: np.ndarray, at_most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(at_most, len(rows))).round().astype(int)]


def similarity_matrices(true: np.ndarray, predicted: np.ndarray) -> Similarities:
    rows = evenly(np.arange(len(true)), MAX_RSM_PICTURES)
    rows = rows[ward_order(true[rows])]
    return Similarities(rows, true[rows] @ true[rows].T, predicted[rows] @ predicted[rows].T)


def joint_embedding(
    true: np.ndarray, predicted: np.ndarray, embedder: str
) -> dict[str, np.ndarray]:
    """`points` (2, pictures, 2) for truth and prediction, and the truth's k-means `clusters`."""
    both = np.vstack([true, predicted])

    def compute() -> dict[str, np.ndarray]:
        from sklearn.cluster import KMeans
        from sklearn.decomposition import PCA

        reduced = PCA(min(50, *both.shape), random_state=12).fit_transform(both)
        clusters = KMeans(N_CLUSTERS, n_init=50, random_state=7).fit_predict(true)
        points = _umap(reduced) if embedder == "UMAP" else _tsne(reduced)
        return {"points": points.reshape(2, -1, 2), "clusters": clusters}

    key = digest(hashlib.sha256(both.data).hexdigest(), embedder, version(EMBEDDERS[embedder]))
    return Cache("embeddings").remember(key, compute)


def _tsne(points: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    return TSNE(perplexity=min(28, (len(points) - 1) / 3), random_state=12).fit_transform(points)


def _umap(points: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=ImportWarning):
        from umap import UMAP

    neighbours = min(15, len(points) - 1)
    return UMAP(n_neighbors=neighbours, random_state=12, n_jobs=1).fit_transform(points)
