"""`run`: check the input, make the targets, fit each participant, and write the study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from eegsight.data.dataset import Subjects, choose_participants
from eegsight.data.montage import seen_from_above
from eegsight.errors import EEGSightError
from eegsight.methods.settings import LinearSettings
from eegsight.pipeline.fitting import fit_fold
from eegsight.pipeline.folds import Checked
from eegsight.pipeline.generating import add_vae_decodes, lacks_vae_decodes
from eegsight.pipeline.jobs import Runner
from eegsight.pipeline.planning import Plan
from eegsight.pipeline.room import check_room
from eegsight.pipeline.workspace import Request, Workspace, absolute, user_layers
from eegsight.progress import log
from eegsight.study.fullsize import originals
from eegsight.study.reader import Study
from eegsight.study.schema import WARNING
from eegsight.study.writer import StudyWriter


def run(
    method: str,
    data: str | Path,
    out: str | Path,
    *,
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
    """Fit a method for each participant and add it to the study at `out`.

    Finished work is kept: after an interruption, the same call continues.

    Parameters
    ----------
    method
        `linear`, `tdenet`, `mindalign`, `dual-teacher`, or a baseline: `linear-contrastive`,
        `nice`, `nice++`, `atm-s`, `mcrl` or `ubp`.
    data, images, subjects
        As for `open_dataset`.
    protocol, leave_out
        `within` fits each participant. `across` tests each one, or each of `leave_out`, on a model
        of the others.
    preset
        `paper` or `laptop`. By default `paper` on CUDA or MPS, and `laptop` on a CPU.
    config, settings
        A TOML, YAML or JSON file, and values that override it, such as `{"graph.epochs": 5}`.
    name
        The method's name in the study, to keep several settings side by side. By default the
        method's own, with `-across` after it for that protocol.
    jobs, scheduler
        How many local processes share the participants, by default as GPUs, cores and memory
        allow; or the address of a Dask cluster that sees the same files.
    overwrite
        Whether results with other settings or data under that name may be replaced.
    """
    layers = user_layers(config, settings, preset=preset, protocol=protocol)
    with Runner(scheduler, jobs) as runner:
        places = absolute(data), absolute(images) if images else None
        devices = runner.device(device), device in ("auto", "cuda")
        request = Request(
            method, *places, subjects, layers, absolute(out), name, *devices, overwrite
        )
        workspace = Workspace(request)
        execute(workspace, runner, choose_folds(workspace.plan, leave_out))
    return Study(request.out)


def choose_folds(plan: Plan, leave_out: Subjects) -> list[str]:
    if leave_out is None:
        return list(plan.folds)
    if plan.settings.protocol != "across":
        raise EEGSightError("--leave-out needs --protocol across. Within, use --subjects.")
    return choose_participants(leave_out, plan.folds, "this run")


def execute(workspace: Workspace, runner: Runner, subjects: list[str]) -> None:
    """Fit those of these folds that the study lacks."""
    plan, name, request = workspace.plan, workspace.name, workspace.request
    settings, entry = plan.settings, plan.describe()
    log.info("Running %s with the %s preset on %s", plan.method, settings.preset, plan.device)
    for note in (note for note in plan.notes if note.startswith(WARNING)):
        log.warning(note)
    pending = [
        fold
        for fold in map(plan.folds.__getitem__, subjects)
        if not workspace.writer.is_finished(
            name, entry, fold.name, fold.fingerprint, request.overwrite
        )
    ]
    if pending:
        memory = check_room(pending, plan.targets.views, request.out, is_local=not runner.scheduler)
        if runner.scheduler:
            runner.run(workspace, _prepare, {"Making the targets": ()})
            runner.raise_failures()
        else:
            _prepare(workspace)
        runner.run(workspace, _fit, {f"Fitting for {f.name}": (f.name,) for f in pending}, memory)
        workspace.release()
        runner.raise_failures()  # The missing participants would change α, and so the pictures.
    study = Study(request.out)
    if isinstance(settings, LinearSettings) and settings.vae and settings.decode:
        lacking = [result.subject for result in study.results(name) if lacks_vae_decodes(result)]
        runner.run(workspace, _decode, {f"Decoding for {own}": (own,) for own in lacking})
    for space, fusion in study.manifest.methods[name].fusion.items():
        log.info(
            "α %s = %.2f, chosen on %s", space.upper(), fusion.alpha, ", ".join(fusion.chosen_on)
        )


def _prepare(workspace: Workspace) -> None:
    latents = workspace.latents(workspace.plan)
    workspace.writer.start()
    workspace.plan.targets.store(latents, workspace.writer)
    originals(Study(workspace.request.out)).copy_from(workspace.stimuli.test)  # For `generate`.


def _fit(workspace: Workspace, subject: str) -> None:
    plan, writer, name = workspace.plan, workspace.writer, workspace.name
    fold, entry, overwrite = plan.folds[subject], plan.describe(), workspace.request.overwrite
    if not writer.is_finished(name, entry, subject, fold.fingerprint, overwrite):
        log.info("Fitting for %s", subject)
        outcome = fit_fold(plan, fold, workspace.latents(plan))
        key = _add_evoked(writer, fold.tested, plan.settings.precision)
        outcome.entry.evoked = None if key == subject else key
        writer.add_result(name, entry, subject, outcome, overwrite)


def _decode(workspace: Workspace, subject: str) -> None:
    result, plan = Study(workspace.request.out).result(workspace.name, subject), workspace.plan
    add_vae_decodes(result, plan.targets.spaces["vae"], plan.device)


def _add_evoked(writer: StudyWriter, checked: Checked, precision: str) -> str:
    """Returns its key. Methods with other data or electrodes each keep their own."""
    test = checked.participant.test
    for key, stored in Study(writer.path).manifest.evoked.items():
        if key.startswith(checked.name) and stored.fingerprint == checked.test_fingerprint:
            return key
    evoked = test.read(checked.electrodes, average=True).averaged()
    scale = np.abs(evoked).max() or np.float32(1)  # Volts would underflow half precision.
    arrays = {
        "evoked": (evoked / scale).astype(precision),
        "scale": np.array([scale]),
        "positions": seen_from_above(test.directions(checked.electrodes)),
    }
    return writer.add_evoked(
        checked.name,
        arrays,
        channels=checked.electrodes,
        sfreq=test.sfreq,
        tmin=test.tmin,
        repetitions=round(np.median(test.counts)),
        fingerprint=checked.test_fingerprint,
    )
