"""Published picture or text features, in place of running their model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eegsight.data.pictures import PictureSet
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.study.importing import content_digest, read_matrix
from eegsight.targets.spaces import LatentSpace


@dataclass(frozen=True)
class Features:
    """(pictures, width) per split."""

    space: LatentSpace
    train: np.ndarray
    test: np.ndarray


def read_features(
    files: Sequence[str | Path], train: PictureSet, test: PictureSet, by_concept: bool = False
) -> Features:
    """From two of `FILE[:KEY]`, with a row per picture or, if `by_concept`, also per concept."""
    first, second = (_rows(*pair, by_concept) for pair in zip(files, (train, test), strict=True))
    if first.shape[1] != second.shape[1]:
        raise EEGSightError(
            f"{files[0]} has {first.shape[1]} values per row, but {files[1]} has "
            f"{second.shape[1]}. Give the same model's features for both."
        )
    space = LatentSpace(
        kind="imported",
        model=Path(files[0]).name,
        layer="unknown",
        weights=digest(content_digest(first), content_digest(second)),
        unit_length=bool(np.allclose(np.linalg.norm(first, axis=1), 1, atol=0.01)),
    )
    return Features(space, first, second)


def _rows(file: str | Path, pictures: PictureSet, by_concept: bool) -> np.ndarray:
    features = read_matrix(file, "features")
    # By folder, since two concepts can share a name.
    folders = [picture.rpartition("/")[0] for picture in pictures.ids]
    concepts = {folder: row for row, folder in enumerate(dict.fromkeys(folders))}
    if len(features) == len(pictures):
        return features
    if by_concept and len(features) == len(concepts):
        return features[[concepts[folder] for folder in folders]]
    raise EEGSightError(
        f"{file} has {len(features)} rows, but {pictures.folder} has {len(pictures)} pictures. "
        "Give the training file first, with one row per picture in the order of the EEG."
    )
