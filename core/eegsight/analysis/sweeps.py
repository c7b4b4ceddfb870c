"""A method's sweeps, beside the method itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eegsight.analysis.retrieval import caption_ranks, distinct_captions, picture_ranks
from eegsight.study.reader import Result, Study, open_study
from eegsight.study.schema import Cell

UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Sweep:
    """`ranks[gallery][label]` is (participants, pictures); a gallery is `pictures` or `captions`.

    The label `UNCHANGED` is the method's own result. Every participant here has every cell.
    """

    name: str
    subjects: list[str]
    cells: dict[str, Cell]
    ranks: dict[str, dict[str, np.ndarray]]
    skipped: dict[str, str]


def read_sweep(study: Study, method: str, name: str) -> Sweep:
    entries = study.manifest.methods[method].sweeps[name]
    cells = {label: cell for label, cell in entries.items() if not cell.skipped}
    skipped = {label: cell.skipped for label, cell in entries.items() if cell.skipped}
    stored = {result.subject: result.sweep_arrays(name) for result in study.results(method)}
    done = {
        s: {n for n, c in cells.items() if f"pictures/{c.key}" in own} for s, own in stored.items()
    }
    # Of the cells that some participant has, the set that leaves the most results in a full table.
    kept = max(
        done.values(), key=lambda own: len(own) * sum(own <= other for other in done.values())
    )
    subjects = [subject for subject, own in done.items() if kept and kept <= own]
    skipped |= {label: "not every participant has it yet" for label in cells if label not in kept}
    cells = {label: cell for label, cell in cells.items() if label in kept}
    found: dict[str, dict[str, list[np.ndarray]]] = {}
    for result in (Result(study, method, subject) for subject in subjects):
        arrays, arm = stored[result.subject], result.method.main_arm
        own = {"pictures": picture_ranks(result, arm), "captions": caption_ranks(result, arm)}
        for gallery, unchanged in own.items():
            if unchanged is not None:
                swept = {label: arrays[f"{gallery}/{cell.key}"] for label, cell in cells.items()}
                for label, ranks in ({UNCHANGED: unchanged} | swept).items():
                    found.setdefault(gallery, {}).setdefault(label, []).append(ranks)
    stacked = {g: {label: np.array(r) for label, r in by.items()} for g, by in found.items()}
    return Sweep(name, subjects, cells, stacked, skipped)


def gallery_size(study: Study, method: str, gallery: str, cell: Cell | None = None) -> int:
    captions = study.manifest.methods[method].captions
    if gallery == "pictures" or captions is None:
        return len(study.test)
    return (cell and cell.n_captions) or len(distinct_captions(captions.test)[0])


def score_sweeps(study: str | Path | Study) -> list[dict[str, Any]]:
    """Rows like those of `score`, with `sweep` and `cell`, for every sweep of every method."""
    study = open_study(study)
    return [
        {
            "method": method,
            "arm": entry.main_arm,
            "sweep": name,
            "cell": label,
            "subject": subject,
            "metric": f"top{k}",
            "value": float((own <= k).mean()),
            "chance": min(1, k / n_way),
            "protocol": entry.protocol,
            "gallery": f"test {gallery}",
            "n_way": n_way,
            "repetitions": entry.results[subject].repetitions,
            "control": None,
            "origin": study.manifest.origin,
        }
        for method, entry in study.manifest.methods.items()
        for name in entry.sweeps
        for sweep in [read_sweep(study, method, name)]
        for gallery, cells in sweep.ranks.items()
        for label, ranks in cells.items()
        for n_way in [gallery_size(study, method, gallery, sweep.cells.get(label))]
        for subject, own in zip(sweep.subjects, ranks, strict=True)
        for k in (1, 5)
    ]
