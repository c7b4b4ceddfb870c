"""`run`: check the input, make the targets, fit each participant, and write the study."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from eegsight import __version__
from eegsight.cache import Arrays
from eegsight.data.layouts import Subjects, open_dataset
from eegsight.data.montage import scalp_positions
from eegsight.data.stimuli import Stimuli
from eegsight.decode.preview import fit_preview
from eegsight.devices import resolve_device
from eegsight.errors import EEGSightError, require_training_extra
from eegsight.files import digest
from eegsight.methods.recipe import Recipe, Training
from eegsight.methods.registry import build_settings, load_recipe, read_config
from eegsight.methods.settings import LinearSettings, Settings
from eegsight.methods.windows import growing_windows
from eegsight.pipeline.checks import Checked, check_participant, check_room
from eegsight.pipeline.generating import add_vae_decodes
from eegsight.progress import log, track
from eegsight.study.reader import Study
from eegsight.study.schema import Arm, MethodEntry, ResultEntry
from eegsight.study.writer import StudyWriter
from eegsight.targets.extraction import Extractor
from eegsight.targets.spaces import LatentSpace

RECORDED_VERSIONS = ("numpy", "scipy", "torch", "open_clip_torch", "transformers", "diffusers")


def run(
    method: str,
    data: str | Path,
    out: str | Path,
    *,
    images: str | Path | None = None,
    subjects: Subjects = None,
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
        `linear` or `tdenet`.
    data, images, subjects
        As for `open_dataset`.
    preset
        `paper` or `laptop`. By default `paper` on CUDA or MPS, and `laptop` on a CPU.
    config, settings
        A TOML, YAML or JSON file, and values that override it, such as `{"graph.epochs": 5}`.
    name
        The method's name in the study, to keep several settings side by side.
    overwrite
        Whether results with other settings or data under that name may be replaced.
    """
    require_training_extra("Running a method")
    dataset = open_dataset(data, images, subjects)
    if dataset.stimuli is None:
        raise EEGSightError(
            f"{data} holds no single folder with training_images/ and test_images/. "
            "Give it with --images."
        )
    recipe, device, name = load_recipe(method), resolve_device(device), name or method
    chosen = build_settings(
        recipe.settings,
        {"preset": "laptop" if device == "cpu" else "paper"},
        read_config(Path(config)) if config else {},
        {"preset": preset} if preset else {},
        settings or {},
    )
    log.info("Running %s with the %s preset on %s", method, chosen.preset, device)
    spaces = chosen.spaces()
    entry = describe_method(method, recipe, chosen, spaces, device)

    participants = track(dataset.participants, "Checking samples", len(dataset.participants))
    checked = [check_participant(participant, chosen) for participant in participants]
    writer = StudyWriter(
        Path(out), "simulated" if dataset.simulated else "recorded", dataset.stimuli
    )
    pending = [
        c for c in checked if not writer.is_finished(name, entry, c.name, c.fingerprint, overwrite)
    ]
    if pending:
        check_room(pending, spaces, writer.path)
        train, truth = _make_targets(writer, spaces, device, chosen.precision)
        for number, participant in enumerate(pending, 1):
            log.info("Fitting %s (%d of %d)", participant.name, number, len(pending))
            key = digest(
                spaces["clip"].key, dataset.stimuli.train and dataset.stimuli.train.fingerprint
            )
            _add_evoked(writer, participant, chosen.precision)
            outcome = _fit(recipe, chosen, participant, train, truth, key, device)
            writer.add_result(name, entry, participant.name, *outcome, overwrite)
        del train
    if isinstance(chosen, LinearSettings) and chosen.vae and chosen.decode:
        add_vae_decodes(writer.path, name, spaces["vae"], device)
    study = Study(writer.path)
    for space, fusion in study.manifest.methods[name].fusion.items():
        log.info(
            "α %s = %.2f, chosen on %s", space.upper(), fusion.alpha, ", ".join(fusion.chosen_on)
        )
    return study


def describe_method(
    method: str, recipe: Recipe, settings: Settings, spaces: dict[str, LatentSpace], device: str
) -> MethodEntry:
    arms: dict[str, Arm] = {}
    for arm, (label, streams) in recipe.arms.items():
        kept = {space: streams[space] for space in spaces}
        # Without VAE targets some arms coincide; the first of them stands for the rest.
        if all(kept != other.streams for other in arms.values()):
            arms[arm] = Arm(label=label, streams=kept)
    versions = {package: version(package) for package in RECORDED_VERSIONS}
    return MethodEntry(
        recipe=method,
        protocol="within-participant",
        settings=settings.record(),
        versions={"eegsight": __version__, **versions, "device": device},
        spaces={role: space.key for role, space in spaces.items()},
        arms=arms,
    )


def _make_targets(
    writer: StudyWriter, spaces: dict[str, LatentSpace], device: str, precision: str
) -> tuple[Arrays, Arrays]:
    """Training and test latents per space, flattened; the study gets what browsing needs."""
    stimuli: Stimuli = writer.stimuli
    assert stimuli.train is not None
    extractors = {role: Extractor(space, device) for role, space in spaces.items()}
    for extractor in extractors.values():
        extractor.prepare(stimuli.train)
        extractor.prepare(stimuli.test)
    writer.start()
    train, test = {}, {}
    for role, space in spaces.items():
        extract = extractors.pop(role)
        latents = extract(stimuli.train)
        train[role] = latents.reshape(len(latents), -1)
        test[role] = extract(stimuli.test).reshape(len(stimuli.test), -1).astype(precision)
        if space.key not in Study(writer.path).manifest.spaces:
            arrays = {"test": test[role], **_moments(train[role])}
            if role == "vae":
                arrays |= fit_preview(latents, stimuli.train)
            else:
                arrays["train"] = train[role].astype(np.float16)
            writer.add_space(space.key, space, latents.shape[1:], arrays)
    return train, test


def _moments(latents: np.ndarray) -> Arrays:
    blocks = np.array_split(latents, -(-latents.shape[1] // 512), axis=1)  # `std` copies its input.
    mean, std = np.hstack(
        [(b.mean(0, np.float64), b.std(0, np.float64)) for b in blocks], dtype="f4"
    )
    return {"mean": mean, "std": std}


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
        "positions": scalp_positions(checked.electrodes),
    }
    writer.add_evoked(
        checked.name,
        arrays,
        channels=checked.electrodes,
        sfreq=test.sfreq,
        tmin=test.tmin,
        repetitions=test.n_repetitions,
        fingerprint=checked.test_fingerprint,
    )


def _fit(
    recipe: Recipe,
    settings: Settings,
    checked: Checked,
    targets: Arrays,
    truth: Arrays,
    targets_key: str,
    device: str,
) -> tuple[ResultEntry, dict[str, Arrays], Arrays, Arrays]:
    participant = checked.participant
    trials = participant.train.read(checked.channels, settings.window)
    key = digest(checked.train_fingerprint, checked.channels, settings.window, targets_key)
    training = Training(checked.name, trials, targets, key, device)
    fitted = recipe.fit(training, settings)
    saving = settings.save_weights
    weights = {} if saving == "none" else fitted.decoder.weights(large=saving == "all")

    test = participant.test.read(checked.channels, settings.window)
    latents = {
        space: {
            stream: predicted.astype(settings.precision) for stream, predicted in streams.items()
        }
        for space, streams in fitted.decoder.predict(test.data).items()
    }
    if not all(np.isfinite(a).all() for streams in latents.values() for a in streams.values()):
        raise EEGSightError(
            f"The predictions for {participant.test.path} overflow. Check that it has the unit "
            "of the training file."
        )
    findings = dict(fitted.findings)
    if isinstance(settings, LinearSettings):
        findings |= growing_windows(training, settings, test, truth)
    entry = ResultEntry(
        fingerprint=checked.fingerprint,
        repetitions=participant.test.n_repetitions,
        channels=list(checked.channels),
        window=(trials.tmin, round(trials.tmin + checked.n_times / trials.sfreq, 9)),
        fitted_on=[checked.name],
        notes=fitted.notes,
    )
    return entry, latents, findings, weights
