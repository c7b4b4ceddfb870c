"""`export`: embeddings and per-picture scores, with their labels."""

from pathlib import Path

import numpy as np

from eegsight.analysis.retrieval import caption_ranks, picture_ranks
from eegsight.analysis.scores import image_measures, measures, scorings
from eegsight.errors import EEGSightError
from eegsight.figures.provenance import origin_mark
from eegsight.figures.tables import Table
from eegsight.files import replacing
from eegsight.names import file_name
from eegsight.study.reader import Result, Study, open_study

LABELS = ("method", "arm", "subject", "picture", "concept", "category")


def export(study: str | Path | Study, out: str | Path) -> Path:
    """Write `pictures.csv`, and `embeddings/METHOD/SUBJECT.npz`, into a new folder.

    An `.npz` file has `id`, `concept` and `category` (pictures,), `origin`, and for each arm and
    space `ARM/SPACE/predicted` and `ARM/SPACE/true` (pictures, width), at the frozen α.
    """
    study, out = open_study(study), Path(out).expanduser()
    results = [result for name in study.methods for result in study.results(name)]
    if not results:
        raise EEGSightError(f"{study.path} has no results yet. Run its command again to continue.")
    if out.is_file() or any(out.glob("[!.]*")):
        raise EEGSightError(f"{out} is not empty. Choose a new folder for --out.")
    test, lines = study.test, []
    labels = {"id": test.ids, "concept": test.concepts, "category": test.categories}
    for result in results:
        for arm in result.method.arms:
            values = _per_picture(result, arm)
            for row, own in enumerate(zip(*labels.values(), strict=True)):
                lines.append(
                    (
                        (result.name, arm, result.subject, *own),
                        {k: v[row] for k, v in values.items()},
                    )
                )
        arrays = {
            f"{arm}/{space}/{kind}": latents
            for arm in result.method.arms
            for space in result.method.spaces
            for kind, latents in (
                ("predicted", result.latents(arm, space)),
                ("true", result.targets(space, arm).test),
            )
        }
        if arrays:
            path = out / "embeddings" / file_name(result.name) / f"{file_name(result.subject)}.npz"
            with replacing(path, durable=False) as partial:
                np.savez(
                    partial, allow_pickle=False, origin=study.manifest.origin, **labels, **arrays
                )
    columns = list(dict.fromkeys(name for _, values in lines for name in values))
    rows = [(*names, *map(values.get, columns)) for names, values in lines]
    with replacing(out / "pictures.csv") as partial:
        partial.write_bytes(
            Table((*LABELS, *columns), rows, names=len(LABELS)).csv(origin_mark(results[0]))
        )
    return out


def _per_picture(result: Result, arm: str) -> dict[str, np.ndarray]:
    found = {}
    if result.method.spaces:
        found["rank"] = picture_ranks(result, arm)
        found |= {k: m.values for k, m in measures(result, arm).items() if k.startswith("pcc")}
    if (ranks := caption_ranks(result, arm)) is not None:
        found["caption_rank"] = ranks
    for scoring in scorings([result]):
        measured = image_measures(result, arm, scoring)
        found |= {"_".join((name, *scoring)): own.values for name, own in measured.items()}
    return found
