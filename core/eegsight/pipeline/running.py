"""`run`: check the input, make the targets, fit each participant, and write the study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.dataset import Dataset, Subjects, choose_participants
from eegsight.data.layouts import open_dataset
from eegsight.data.montage import seen_from_above
from eegsight.devices import resolve_device
from eegsight.errors import EEGSightError, require_training_extra
from eegsight.methods.registry import read_config
from eegsight.methods.settings import LinearSettings
from eegsight.methods.windows import growing_windows
from eegsight.pipeline.folds import Checked, Fold
from eegsight.pipeline.generating import add_vae_decodes
from eegsight.pipeline.planning import Plan, make_plan
from eegsight.pipeline.room import check_room
from eegsight.pipeline.targets import TargetLatents
from eegsight.progress import log
from eegsight.study.reader import Study
from eegsight.study.schema import ResultEntry
from eegsight.study.writer import Latents, StudyWriter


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
    overwrite: bool = False,
) -> Study:
    """Fit a method for each participant and add it to the study at `out`.

    Finished work is kept: after an interruption, the same call continues.

    Parameters
    ----------
    method
        `linear`, `tdenet`, `mindalign`, or a baseline: `linear-contrastive`, `nice`, `nice++`,
        `atm-s`, `mcrl` or `ubp`.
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
    overwrite
        Whether results with other settings or data under that name may be replaced.
    """
    dataset = open_with_pictures(data, images, subjects)
    layers = user_layers(config, settings, preset=preset, protocol=protocol)
    plan = make_plan(method, dataset, resolve_device(device), *layers)
    name = name or default_name(method, plan.settings.protocol)
    return execute(plan, dataset, Path(out), name, choose_folds(plan, leave_out), overwrite)


def open_with_pictures(data: str | Path, images: str | Path | None, subjects: Subjects) -> Dataset:
    require_training_extra("Running a method")
    dataset = open_dataset(data, images, subjects)
    if dataset.stimuli is None:
        raise EEGSightError(
            f"{data} holds no single folder with training_images/ and test_images/. "
            "Give it with --images."
        )
    return dataset


def user_layers(
    config: str | Path | None, settings: Mapping[str, Any] | None, **options: str | None
) -> list[Mapping[str, Any]]:
    given = {key: value for key, value in options.items() if value}
    return [read_config(Path(config)) if config else {}, given, settings or {}]


def default_name(method: str, protocol: str | None) -> str:
    return f"{method}-across" if protocol == "across" else method


def choose_folds(plan: Plan, leave_out: Subjects) -> list[str]:
    if leave_out is None:
        return list(plan.folds)
    if plan.settings.protocol != "across":
        raise EEGSightError("--leave-out needs --protocol across. Within, use --subjects.")
    return choose_participants(leave_out, plan.folds, "this run")


def execute(
    plan: Plan, dataset: Dataset, out: Path, name: str, subjects: list[str], overwrite: bool
) -> Study:
    """Fit those of these participants' folds that the study lacks."""
    assert dataset.stimuli is not None
    settings, entry = plan.settings, plan.describe()
    log.info("Running %s with the %s preset on %s", plan.method, settings.preset, plan.device)
    writer = StudyWriter(out, "simulated" if dataset.simulated else "recorded", dataset.stimuli)
    pending = [
        fold
        for fold in map(plan.folds.__getitem__, subjects)
        if not writer.is_finished(name, entry, fold.name, fold.fingerprint, overwrite)
    ]
    if pending:
        check_room(pending, plan.targets.views, out)
        latents = plan.targets.extract()
        writer.start()
        plan.targets.store(latents, writer)
        for number, fold in enumerate(pending, 1):
            log.info("Fitting for %s (%d of %d)", fold.name, number, len(pending))
            _add_evoked(writer, fold.tested, settings.precision)
            result, predicted, findings, weights = _fit(plan, fold, latents)
            result.notes += dataset.notes
            writer.add_result(
                name,
                entry,
                fold.name,
                result,
                predicted,
                findings,
                weights,
                overwrite,
                latents.test.get("text"),
            )
        del latents
    if isinstance(settings, LinearSettings) and settings.vae and settings.decode:
        add_vae_decodes(out, name, plan.targets.spaces["vae"], plan.device)
    study = Study(out)
    for space, fusion in study.manifest.methods[name].fusion.items():
        log.info(
            "α %s = %.2f, chosen on %s", space.upper(), fusion.alpha, ", ".join(fusion.chosen_on)
        )
    return study


def _add_evoked(writer: StudyWriter, checked: Checked, precision: str) -> None:
    test = checked.participant.test
    stored = Study(writer.path).manifest.evoked.get(checked.name)
    if stored and (
        stored.fingerprint == checked.test_fingerprint
        or len(stored.channels) > len(checked.electrodes)
    ):
        return
    evoked = test.read(checked.electrodes, average=True).averaged()
    scale = np.abs(evoked).max() or np.float32(1)  # Volts would underflow half precision.
    arrays = {
        "evoked": (evoked / scale).astype(precision),
        "scale": np.array([scale]),
        "positions": seen_from_above(test.directions(checked.electrodes)),
    }
    writer.add_evoked(
        checked.name,
        arrays,
        channels=checked.electrodes,
        sfreq=test.sfreq,
        tmin=test.tmin,
        repetitions=round(np.median(test.counts)),
        fingerprint=checked.test_fingerprint,
    )


def _fit(
    plan: Plan, fold: Fold, targets: TargetLatents
) -> tuple[ResultEntry, Latents, Arrays, Arrays]:
    settings, training = plan.settings, plan.training(fold, targets)
    fitted = plan.recipe.fit(training, settings)
    saving = settings.save_weights
    weights = {} if saving == "none" else fitted.decoder.weights(large=saving == "all")

    test = fold.test.read()
    latents = {
        space: {
            stream: predicted.astype(settings.precision) for stream, predicted in streams.items()
        }
        for space, streams in fitted.decoder.predict(test).items()
    }
    if not all(np.isfinite(a).all() for streams in latents.values() for a in streams.values()):
        raise EEGSightError(
            f"The predictions for {fold.test.recording.path} overflow. Check that it has the unit "
            "of the training file."
        )
    findings: Arrays = dict(fitted.findings)
    if fitted.gallery:
        gallery = fitted.gallery(targets.test["clip"].astype(np.float32))
        findings["gallery/clip"] = gallery.astype(settings.precision)
    if isinstance(settings, LinearSettings):
        findings |= growing_windows(training, settings, test, targets.test)
    notes = list(fitted.notes)
    if np.ptp(test.counts):
        notes.append(
            f"Test pictures have {test.counts.min()} to {test.counts.max()} repetitions; scores "
            "state their median."
        )
    entry = ResultEntry(
        fingerprint=fold.fingerprint,
        repetitions=round(np.median(test.counts)),
        channels=list(fold.channels),
        window=(test.tmin, round(test.tmin + test.data.shape[-1] / test.sfreq, 9)),
        sfreq=test.sfreq,
        fitted_on=[checked.name for checked in fold.fitted],
        notes=notes,
    )
    return entry, latents, findings, weights
