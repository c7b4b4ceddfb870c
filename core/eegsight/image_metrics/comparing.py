"""The image metrics for any two folders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from eegsight.data.stimuli import open_test_stimuli
from eegsight.image_metrics.pairing import may_go_by_row, pair_pictures
from eegsight.image_metrics.scorer import Scorer
from eegsight.names import split_names


@dataclass(frozen=True)
class Comparison:
    """Each metric's mean over the pictures, or the reason why it could not be computed."""

    values: dict[str, float]
    missing: dict[str, str]


def compare_images(
    reconstructions: str | Path,
    originals: str | Path,
    *,
    metrics: str | Sequence[str] | None = None,
    protocol: str = "mindeye",
    device: str = "auto",
    weights: Mapping[str, str] | None = None,
) -> Comparison:
    """Score a folder of reconstructions against a folder of originals.

    Files are paired by picture id or by row number. `protocol` is `mindeye` or `perceptogram`;
    `weights` gives a local file or folder in place of a metric's checkpoint.
    """
    folder = Path(reconstructions).expanduser()
    any_order = not may_go_by_row(folder)
    truth = open_test_stimuli(Path(originals).expanduser(), any_order=any_order).test
    scorer = Scorer(truth, split_names(metrics), protocol, device, weights)
    (scores,) = scorer.score([pair_pictures(folder, truth)])
    return Comparison({name: float(each.mean()) for name, each in scores.items()}, scorer.missing)
