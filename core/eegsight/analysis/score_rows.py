"""`score`: a study's figures as rows, each with its protocol, gallery, repetitions and chance."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from eegsight.analysis.confidence import ranks_by_repetitions
from eegsight.analysis.controls import controls
from eegsight.analysis.retrieval import caption_ranks, k_way_accuracy, picture_ranks
from eegsight.analysis.scores import (
    Measure,
    Scoring,
    image_bounds,
    image_measures,
    measures,
    scorings,
)
from eegsight.decode.rescaling import depends_on_batch
from eegsight.study.reader import Result, Study, open_study

SMALLER_GALLERIES = (2, 4, 10, 50, 100)
Row = dict[str, Any]


def score(study: str | Path | Study, *, everything: bool = False) -> list[Row]:
    """One row per method, arm, participant and metric, ready for `pandas.DataFrame`.

    `top1` and `top5` are fractions; `pcc_clip` and `pcc_vae` are mean correlations, whose `chance`
    is the mean-only level. `everything` adds ranks, smaller galleries, captions, fewer repetitions
    and controls. Rows of image metrics name their `decoder` and `image_protocol`.
    """
    study = open_study(study)
    return [
        {
            "method": method,
            "arm": arm,
            "subject": result.subject,
            "metric": None,
            "value": None,
            "chance": None,
            "protocol": result.method.protocol,
            "gallery": "test pictures",
            "n_way": len(study.test),
            "repetitions": result.entry.repetitions,
            "control": None,
            "p": None,
            "origin": study.manifest.origin,
            "decoder": None,
            "image_protocol": None,
            "from_copies": False,
            # Imported latents of this kind were rescaled before they were saved.
            "batch_rescaled": depends_on_batch(result) and result.method.protocol == "imported",
        }
        | row
        for method in study.methods
        for result in study.results(method)
        for arm in result.method.arms
        for row in _rows(result, arm, everything)
    ]


def _rows(result: Result, arm: str, everything: bool) -> Iterator[Row]:
    found = measures(result, arm)
    for metric, measure in found.items():
        yield {"metric": metric, "value": float(measure.values.mean()), "chance": measure.chance}
    for scoring in scorings([result]):
        yield from _image_rows(result, scoring, image_measures(result, arm, scoring))
    if everything:
        yield from _picture_controls(result, arm)
    if everything and found:
        yield from _ranking_rows(result, arm)
        yield from _control_rows(result, arm, found)


def _ranking_rows(result: Result, arm: str) -> Iterator[Row]:
    ranks, n_way = picture_ranks(result, arm), len(result.study.test)
    yield {"metric": "median_rank", "value": float(np.median(ranks)), "chance": (n_way + 1) / 2}
    for k in (k for k in SMALLER_GALLERIES if k < n_way):
        value = float(k_way_accuracy(ranks, n_way, k).mean())
        yield {"metric": "top1", "value": value, "chance": 1 / k, "n_way": k}
    if result.method.captions and (own := caption_ranks(result, arm)) is not None:
        count = len(set(result.method.captions.test))
        median = {
            "metric": "median_rank",
            "value": float(np.median(own)),
            "chance": (count + 1) / 2,
        }
        for row in (*_top_k(own, count), median):
            yield row | {"gallery": "test captions", "n_way": count}
    for level, own in ranks_by_repetitions(result).items() if arm == result.method.main_arm else ():
        if level != result.entry.repetitions:
            yield from (row | {"repetitions": level} for row in _top_k(own, n_way))


def _top_k(ranks: np.ndarray, n_way: int) -> Iterator[Row]:
    for k in (1, 5):
        yield {
            "metric": f"top{k}",
            "value": float((ranks <= k).mean()),
            "chance": min(1, k / n_way),
        }


def _control_rows(result: Result, arm: str, found: dict[str, Measure]) -> Iterator[Row]:
    for metric, own in controls(result, arm).items():
        row = {"metric": metric, "chance": found[metric].chance}
        yield row | {"control": "mean-only", "value": own.mean_only}
        yield row | {"control": "permutation", "value": float(own.permuted.mean()), "p": own.p}
        if own.prestimulus is not None:
            yield row | {"control": "pre-stimulus", "value": own.prestimulus}


def _picture_controls(result: Result, arm: str) -> Iterator[Row]:
    for scoring in scorings([result]) if arm == result.method.main_arm else ():
        for control, measured in image_bounds(result, scoring).items():
            for row in _image_rows(result, scoring, measured):
                yield row | {"control": control}


def _image_rows(result: Result, scoring: Scoring, measured: dict[str, Measure]) -> Iterator[Row]:
    for metric, measure in measured.items():
        yield {
            "metric": metric,
            "value": float(measure.values.mean()),
            "chance": measure.chance,
            "decoder": scoring.decoder,
            "image_protocol": scoring.protocol,
            "from_copies": measure.from_copies,
            "batch_rescaled": depends_on_batch(result),
        }
