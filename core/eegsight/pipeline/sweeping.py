"""`sweep`: refit a method under changed settings, and keep the ranks of the test pictures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eegsight.analysis.retrieval import rank_captions
from eegsight.cache import Arrays
from eegsight.data.dataset import Subjects
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.methods import sweeps
from eegsight.methods.settings import LinearSettings
from eegsight.methods.windows import samples_within, time_first
from eegsight.models.metrics import ranks, similarity
from eegsight.models.ridge import Ridge
from eegsight.pipeline import running
from eegsight.pipeline.jobs import Runner
from eegsight.pipeline.planning import Plan, stored_settings
from eegsight.pipeline.room import check_room
from eegsight.pipeline.selection import UnavailableError
from eegsight.pipeline.workspace import (
    Request,
    Workspace,
    absolute,
    default_name,
    located,
    user_layers,
)
from eegsight.progress import log
from eegsight.study.change import changing, store_arrays
from eegsight.study.reader import Study
from eegsight.study.schema import MANIFEST_FILE, Cell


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
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Study:
    """Add one of MindAlign's ablations or analyses to a method of the study at `out`.

    Parameters
    ----------
    kind
        `modules`, `transfer`, `decoder`, `text-alpha`, `backbone`, `captions`, `windows`,
        `regions` or `bands`, of which the last three also work with `method="linear"`; or
        `adaptation`, for a method that was run across participants.
    method
        A method of the study, whose settings the cells start from. If the study lacks it, it is
        run first. The other options are those of `run`.
    values
        In place of the sweep's own. `backbone` and `captions` have none.
    """
    values = None if values is None else np.asarray(values, object).tolist()
    kinds, out = sweeps.members(kind, values), absolute(out)
    protocol = protocol or ("across" if kind == "adaptation" else None)
    given = user_layers(config, settings, preset=preset, protocol=protocol)
    asked = {key: value for layer in given for key, value in layer.items()}
    name, recipe, stored = _find_method(out, method, name, asked)
    if recipe == "tdenet":
        raise EEGSightError("TDE-Net has no sweeps. For its anchor, use --method linear.")
    with Runner(scheduler, jobs) as runner:
        places = absolute(data), absolute(images) if images else None
        devices = runner.device(device), device in ("auto", "cuda")
        workspace = Workspace(
            Request(recipe, *places, subjects, (stored, *given), out, name, *devices, overwrite)
        )
        tested = running.choose_folds(workspace.plan, leave_out)
        planned = {each: _plan_cells(workspace, each, values) for each in kinds}
        running.execute(workspace, runner, tested)
        if todo := dict(_jobs(workspace, planned, tested)):
            folds = [workspace.plan.folds[subject] for subject in tested]
            memory = check_room(folds, workspace.plan.targets.views, out, is_local=not scheduler)
            runner.run(workspace, _add_cells, todo, memory)
    return Study(out)


@dataclass(frozen=True)
class PlannedCell:
    entry: Cell
    changes: dict[str, Any]
    fingerprints: dict[str, str]  # Of each participant's data, which a cell can read more of.


def _find_method(
    out: Path, method: str, name: str | None, asked: Mapping[str, Any]
) -> tuple[str, str, dict[str, Any]]:
    """The name, recipe and settings of the study's method, or of the one to run first."""
    methods = (manifest := Study(out).manifest).methods if (out / MANIFEST_FILE).exists() else {}
    is_named = method in methods and methods[method].recipe != method
    name = name or (method if is_named else default_name(method, asked))
    if name not in methods:
        return name, method, {"vae": False} if method == "linear" else {}
    views = [manifest.spaces[key].space for key in methods[name].spaces.values()]
    for space in (*views, *methods[name].views.values()):
        setting = "clip_features" if space.kind == "imported" else space.setting
        if space.weights and setting not in asked:
            raise EEGSightError(
                f"{name} was run with a local {space.model}, and a study keeps no paths. "
                f"Give it again with --set {setting}=…"
            )
    unchanged = {"decode": False} if methods[name].recipe == "linear" else {}
    return name, methods[name].recipe, stored_settings(manifest, name) | unchanged


def _plan_cells(
    workspace: Workspace, kind: str, values: Sequence[Any] | None
) -> dict[str, PlannedCell]:
    base = workspace.plan
    fold = next(iter(base.folds.values()))
    times, n_trials = fold.test.times, len(base.targets.train) * fold.own.n_repetitions
    window = float(times[0]), round(float(times[-1]) + 1 / fold.test.sfreq, 6)
    # Only the main arm's ranks are kept, so nothing else needs fitting.
    quick = {"vae": False} if isinstance(base.settings, LinearSettings) else {}
    quick |= {"teachers_alone": False} if hasattr(base.settings, "teachers_alone") else {}
    planned = {}
    for label, own in sweeps.cells(kind, base.settings, window, n_trials, values).items():
        shown = dict.fromkeys(own, label) if kind in ("backbone", "captions") else own
        changes = quick | {key: located(key, value) for key, value in own.items()}
        try:
            plan = workspace.plan_with(changes)
        except UnavailableError as error:
            log.warning("Leaving out %s. %s", label, error)
            entry, folds = Cell(key="", settings=shown, skipped=error.reason), {}
        else:
            n_captions = len(set(c.test)) if (c := plan.targets.captions) else None
            key = digest(plan.describe().model_dump(mode="json", exclude={"versions"}))
            entry, folds = Cell(key=key, settings=shown, n_captions=n_captions), plan.folds
        planned[label] = PlannedCell(entry, changes, {s: f.fingerprint for s, f in folds.items()})
    if all(cell.entry.skipped for cell in planned.values()):
        raise EEGSightError(f"This data has none of the {kind} sweep's cells. Give other --values.")
    return planned


def _jobs(
    workspace: Workspace, planned: Mapping[str, dict[str, PlannedCell]], subjects: list[str]
) -> Iterator[tuple[str, tuple[str, str, dict[str, PlannedCell], list[str]]]]:
    """A job for each network that the study lacks; a participant's linear cells are one job."""
    study = Study(workspace.request.out)
    for subject, (kind, cells) in ((s, own) for s in subjects for own in planned.items()):
        result = study.result(workspace.name, subject)
        done, listed = result.sweep_arrays(kind), result.method.sweeps.get(kind, {})
        missing = [
            label
            for label, cell in cells.items()
            if not cell.entry.skipped
            and (
                label not in listed
                or listed[label].key != cell.entry.key
                or bytes(done.get(f"data/{cell.entry.key}", b"")).decode()
                != cell.fingerprints[subject]
            )
        ]
        groups = {label: [label] for label in missing}
        if missing and isinstance(workspace.plan.settings, LinearSettings):
            groups = {"all cells": missing}
        for title, labels in groups.items():
            yield f"Sweeping {kind} for {subject}, {title}", (subject, kind, cells, labels)


def _add_cells(
    workspace: Workspace, subject: str, kind: str, cells: dict[str, PlannedCell], labels: list[str]
) -> None:
    """A cell is listed only once it has ranks, and in the order asked for, whichever ends first."""
    new: Arrays = {}
    for cell in map(cells.__getitem__, labels):
        new[f"data/{cell.entry.key}"] = np.frombuffer(cell.fingerprints[subject].encode(), np.uint8)
        for gallery, found in score_cell(
            workspace, workspace.plan_with(cell.changes), subject, kind
        ):
            new[f"{gallery}/{cell.entry.key}"] = found.astype(np.int32)
    out, name = workspace.request.out, workspace.name
    described, fingerprint = workspace.plan.describe(), workspace.plan.folds[subject].fingerprint
    with changing(out) as manifest:
        if not workspace.writer.is_finished(name, described, subject, fingerprint, overwrite=True):
            raise EEGSightError(f"Another run replaced {name} during the sweep. Sweep it again.")
        method, arrays = manifest.methods[name], Study(out).result(name, subject).sweep_arrays(kind)
        method.results[subject].sweeps[kind] = store_arrays(
            out, f"{name}-{subject}-{kind}", arrays | new
        )
        listed = method.sweeps.get(kind, {})
        listed |= {n: c.entry for n, c in cells.items() if n in labels or c.entry.skipped}
        order = [*(label for label in listed if label not in cells), *cells]
        method.sweeps[kind] = {label: listed[label] for label in order if label in listed}
        method.sweeps = dict(sorted(method.sweeps.items()))


def score_cell(
    workspace: Workspace, plan: Plan, subject: str, kind: str
) -> Iterator[tuple[str, np.ndarray]]:
    """The ranks per test picture, among pictures and, where the method has them, captions."""
    latents, fold = workspace.latents(plan), plan.folds[subject]
    if isinstance(plan.settings, LinearSettings):
        train, whole = latents.train["clip"], workspace.plan if kind in sweeps.WINDOWS else plan
        predicted = _ridge(workspace, whole, plan, subject, train[plan.fitted_rows])
        yield "pictures", ranks(similarity(predicted, latents.test["clip"], train.mean(axis=0)))
        return
    decoder = plan.recipe.fit(plan.training(fold, latents), plan.settings).decoder
    (predicted,) = decoder.predict(fold.test.read(average=True))["clip"].values()
    (gallery,) = decoder.galleries(latents.pictures).values()
    yield "pictures", ranks(similarity(predicted, gallery, None))
    if captions := plan.targets.captions:
        yield "captions", rank_captions(predicted, latents.test["text"], captions.test)


def _ridge(
    workspace: Workspace, whole: Plan, cell: Plan, subject: str, targets: np.ndarray
) -> np.ndarray:
    """The anchor's predictions from the cell's window. Those within `whole` share a Gram matrix."""
    assert isinstance(cell.settings, LinearSettings)
    fold, penalty = whole.folds[subject], cell.settings.clip_penalty
    if workspace.kept.get("ridge", [None])[0] != fold.eeg_key:
        inputs = time_first(fold.sources[0].read(average=True))[cell.fitted_rows]
        workspace.kept["ridge"] = fold.eeg_key, Ridge(inputs, penalty), fold.test.read(average=True)
    _, ridge, test = workspace.kept["ridge"]
    samples = samples_within(test, cell.settings.window)
    columns = slice(samples.start * len(fold.channels), samples.stop * len(fold.channels))
    ridge = ridge if whole is cell else ridge.variant(penalty, columns)
    return ridge.predict(time_first(test)[:, columns], targets)
