"""`sweep`: refit a method under changed settings, and keep the ranks of the test pictures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eegsight.analysis.retrieval import rank_captions
from eegsight.cache import Arrays
from eegsight.data.dataset import Dataset, Subjects
from eegsight.devices import resolve_device
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.methods import sweeps
from eegsight.methods.settings import LinearSettings
from eegsight.methods.windows import samples_within, time_first
from eegsight.models.metrics import ranks, similarity
from eegsight.models.ridge import Ridge
from eegsight.pipeline import running
from eegsight.pipeline.planning import Plan, make_plan
from eegsight.pipeline.selection import UnavailableError
from eegsight.pipeline.targets import TargetLatents
from eegsight.progress import log
from eegsight.study.change import changing, store_arrays
from eegsight.study.reader import Study
from eegsight.study.schema import MANIFEST_FILE, Cell

Layers = list[Mapping[str, Any]]


def sweep(
    kind: str,
    data: str | Path,
    out: str | Path,
    *,
    method: str = "mindalign",
    values: Sequence[Any] | None = None,
    images: str | Path | None = None,
    subjects: Subjects = None,
    protocol: str | None = None,
    leave_out: Subjects = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Study:
    """Add one of MindAlign's ablations or analyses to a method of the study at `out`.

    Parameters
    ----------
    kind
        `modules`, `transfer`, `decoder`, `text-alpha`, `backbone`, `captions`, `windows`,
        `regions` or `bands`. The last three also work with `method="linear"`.
    method
        A method of the study, whose settings the cells start from. If the study lacks it, it is
        run first. The other options are those of `run`.
    values
        In place of the sweep's own. `backbone` and `captions` have none.
    """
    kinds, out = sweeps.members(kind, values), Path(out)
    dataset, device = running.open_with_pictures(data, images, subjects), resolve_device(device)
    given = running.user_layers(config, settings, preset=preset, protocol=protocol)
    asked = {key: value for layer in given for key, value in layer.items()}.get("protocol")
    name = name or running.default_name(method.removesuffix("-across") if asked else method, asked)
    recipe, stored = _stored_settings(out, name, method)
    if recipe == "tdenet":
        raise EEGSightError("TDE-Net has no sweeps. For its anchor, use --method linear.")
    layers: Layers = [stored, *given]
    base = make_plan(recipe, dataset, device, *layers)
    tested = running.choose_folds(base, leave_out)
    planned = {each: _plan_cells(each, base, dataset, layers, values) for each in kinds}
    running.execute(base, dataset, out, name, tested, overwrite)

    scorer = CellScorer(base)
    for subject in tested:
        for each, cells in planned.items():
            _add_cells(out, name, subject, each, cells, scorer)
    return Study(out)


@dataclass(frozen=True)
class PlannedCell:
    entry: Cell
    plan: Plan | None


def _stored_settings(out: Path, name: str, method: str) -> tuple[str, dict[str, Any]]:
    """The recipe and settings of the study's method. Paths are not stored, and must be given."""
    manifest = Study(out).manifest if (out / MANIFEST_FILE).exists() else None
    if manifest is None or name not in manifest.methods:
        return method, {"vae": False} if method == "linear" else {}
    entry = manifest.methods[name]
    spaces = {role: manifest.spaces[key].space for role, key in entry.spaces.items()}
    models = {f"{role}_model": s.model for role, s in spaces.items() if s.weights is None}
    unchanged = {"decode": False} if entry.recipe == "linear" else {}
    return entry.recipe, entry.settings | models | unchanged


def _plan_cells(
    kind: str, base: Plan, dataset: Dataset, layers: Layers, values: Sequence[Any] | None
) -> dict[str, PlannedCell]:
    selection = next(iter(base.folds.values())).test
    start, stop = float(selection.times[0]), round(selection.times[-1] + 1 / selection.sfreq, 6)
    quick = {"vae": False} if isinstance(base.settings, LinearSettings) else {}
    planned = {}
    for label, changes in sweeps.cells(kind, base.settings, (start, stop), values).items():
        shown = dict.fromkeys(changes, label) if kind in ("backbone", "captions") else changes
        try:
            plan = make_plan(base.method, dataset, base.device, *layers, quick, changes)
        except UnavailableError as error:
            log.warning("Leaving out %s. %s", label, error)
            skipped = Cell(key="", settings=shown, skipped=error.reason)
            planned[label] = PlannedCell(skipped, None)
        else:
            n_captions = len(set(c.test)) if (c := plan.targets.captions) else None
            key = digest(plan.describe().model_dump(exclude={"versions"}))
            planned[label] = PlannedCell(Cell(key=key, settings=shown, n_captions=n_captions), plan)
    if not any(cell.plan for cell in planned.values()):
        raise EEGSightError(f"This data has none of the {kind} sweep's cells. Give other --values.")
    return planned


def _add_cells(
    out: Path,
    name: str,
    subject: str,
    kind: str,
    cells: Mapping[str, PlannedCell],
    scorer: "CellScorer",
) -> None:
    done = Study(out).result(name, subject).sweep_arrays(kind)
    new: Arrays = {}
    for label, cell in cells.items():
        if cell.plan and f"pictures/{cell.entry.key}" not in done:
            log.info("Sweeping %s for %s: %s", kind, subject, label)
            scored = scorer.score(cell.plan, subject, kind)
            new |= {f"{gallery}/{cell.entry.key}": r.astype(np.int32) for gallery, r in scored}
    with changing(out) as manifest:
        method = manifest.methods[name]
        method.sweeps.setdefault(kind, {}).update({label: c.entry for label, c in cells.items()})
        arrays = Study(out).result(name, subject).sweep_arrays(kind) | new
        method.results[subject].sweeps[kind] = store_arrays(out, f"{name}-{subject}-{kind}", arrays)


class CellScorer:
    """Fits cells. It keeps their targets, and the Gram matrix that windows share."""

    def __init__(self, base: Plan) -> None:
        self.base = base
        self._latents: dict[str, TargetLatents] = {}
        self._whole: tuple[str, Ridge] | None = None

    def score(self, plan: Plan, subject: str, kind: str) -> Iterator[tuple[str, np.ndarray]]:
        """The ranks per test picture, among pictures and, where the method has them, captions."""
        captions, fold = plan.targets.captions, plan.folds[subject]
        key = digest(plan.targets.key, captions and captions.test)
        if key not in self._latents:
            self._latents[key] = plan.targets.extract()
        latents = self._latents[key]
        truth = latents.test["clip"].astype(np.float32)
        if isinstance(plan.settings, LinearSettings):
            train = latents.train["clip"]
            predicted = self._ridge(
                self.base if kind in sweeps.WINDOWS else plan, plan, subject, train
            )
            yield "pictures", ranks(similarity(predicted, truth, train.mean(axis=0)))
            return
        fitted = plan.recipe.fit(plan.training(fold, latents), plan.settings)
        (predicted,) = fitted.decoder.predict(fold.test.read(average=True))["clip"].values()
        assert fitted.gallery and captions
        yield "pictures", ranks(similarity(predicted, fitted.gallery(truth), None))
        yield "captions", rank_captions(predicted, latents.test["text"], captions.test)

    def _ridge(self, whole: Plan, cell: Plan, subject: str, targets: np.ndarray) -> np.ndarray:
        """The anchor's predictions from the cell's window, which lies within that of `whole`."""
        assert isinstance(cell.settings, LinearSettings)
        fold, penalty = whole.folds[subject], cell.settings.clip_penalty
        if self._whole is None or self._whole[0] != fold.eeg_key:
            self._whole = (
                fold.eeg_key,
                Ridge(time_first(fold.sources[0].read(average=True)), penalty),
            )
        ridge, test = self._whole[1], fold.test.read(average=True)
        samples = samples_within(test, cell.settings.window)
        columns = slice(samples.start * len(fold.channels), samples.stop * len(fold.channels))
        ridge = ridge if whole is cell else ridge.variant(penalty, columns)
        return ridge.predict(time_first(test)[:, columns], targets)
