"""One fold: fit, predict the test pictures, and find out how far that can be trusted."""

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.preprocessing.fitted import typical_amplitude
from eegsight.data.recording import Trials
from eegsight.errors import EEGSightError
from eegsight.methods import time_decoding
from eegsight.methods.mapping import is_wide
from eegsight.methods.recipe import Predictor, SomePictures, Training
from eegsight.methods.settings import LinearSettings
from eegsight.methods.windows import growing_windows
from eegsight.pipeline import probing
from eegsight.pipeline.folds import Fold
from eegsight.pipeline.planning import Plan
from eegsight.pipeline.targets import TargetLatents
from eegsight.study.schema import ResultEntry
from eegsight.study.writer import Outcome

PREPROCESSING_STEPS = {"highpass", "lowpass", "baseline", "bads", "reference", "reject", "whiten"}


def fit_fold(plan: Plan, fold: Fold, targets: TargetLatents) -> Outcome:
    settings, training = plan.settings, plan.training(fold, targets)
    fitted, test = plan.recipe.fit(training, settings), fold.test.read()
    stored = settings.precision
    latents = {
        space: {stream: predicted.astype(stored) for stream, predicted in streams.items()}
        for space, streams in fitted.decoder.predict(test).items()
    }
    if not all(np.isfinite(a).all() for streams in latents.values() for a in streams.values()):
        raise EEGSightError(
            f"The predictions for {fold.test.recording.path} overflow. Check that it has the unit "
            "of the training file."
        )
    galleries = fitted.decoder.galleries(targets.pictures)
    findings = fitted.findings | {
        f"gallery/clip/{s}": g.astype(stored) for s, g in galleries.items()
    }
    if isinstance(settings, LinearSettings):
        findings |= growing_windows(training, settings, test, targets.test)

    saving, notes = settings.save_weights, [*fitted.notes, *plan.notes]
    weights = fitted.decoder.weights(wide=saving == "all" or settings.resamples > 0)
    del fitted
    trust = _linear_controls(plan, fold, training, targets, weights)
    trust |= _probe(plan, fold, training, targets, weights, test, learned=bool(galleries))
    weights = {
        k: _compact(k, a, stored)
        for k, a in weights.items()
        if saving == "all" or not is_wide(k, a)
    }
    weights["amplitude"] = np.array(typical_amplitude(training.sources[0].read(average=True).data))
    if settings.band:
        whole = fold.test.recording.times(None, test.sfreq)
        weights["filtered_span"] = np.array([whole[0], whole[-1] + 1 / test.sfreq])
    if preprocessing := fold.tested.participant.preprocessing:
        weights |= {f"preprocessing/{k}": a for k, a in preprocessing.to_arrays().items()}
        steps = preprocessing.settings.model_dump(mode="json", include=PREPROCESSING_STEPS)
        chosen = "; ".join(f"{k} {'off' if v in (None, False) else v}" for k, v in steps.items())
        notes.append(f"The recordings were prepared by eegsight preprocess ({chosen}).")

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
        fitted_on=[checked.name for checked in fold.fitted] + [fold.name] * fold.adapts,
        notes=notes,
    )
    weights = {} if saving == "none" else weights
    return Outcome(entry, latents, findings, weights, trust, targets.test.get("text"))


def _compact(name: str, array: np.ndarray, precision: str) -> np.ndarray:
    """Ridge weights in the study's precision, unless the EEG's unit puts them out of its range."""
    is_map = name.startswith("ridge/") and name.endswith("/weight")
    return array.astype(precision) if is_map and 1e-3 < np.abs(array).max() < 1e4 else array


def _probe(
    plan: Plan,
    fold: Fold,
    training: Training,
    targets: TargetLatents,
    weights: Arrays,
    test: Trials,
    learned: bool,
) -> Arrays:
    """With the model as it is stored, which is quick, and what `predict` will use."""
    settings, entry = plan.settings, plan.describe()
    streams = entry.arms[entry.main_arm].streams

    def predictor(space: str) -> Predictor:
        wanted = tuple(f"ridge/{space}/{stream}/" for stream in streams[space])
        own = {
            k: a for k, a in weights.items() if k.startswith(wanted) or not k.startswith("ridge/")
        }
        return plan.recipe.restore(own, settings, training.sensors, plan.device)

    centre = None if learned else targets.train["clip"].mean(axis=0)
    ranker = probing.Ranker(predictor("clip"), streams["clip"], centre)
    gallery, seed = ranker.gallery(targets.pictures), settings.seed
    found: Arrays = {}
    if settings.resamples:
        vae = (
            (predictor("vae"), streams["vae"], targets.shapes["vae"]) if "vae" in streams else None
        )
        found |= probing.by_repetitions(ranker, test, gallery, seed)
        found |= probing.resampled(ranker, test, gallery, settings.resamples, seed, vae)
    if (rows := plan.calibration_rows) is not None:
        held_out, concepts = SomePictures(fold.own, rows).read(), plan.targets.train.concepts
        pictures = {role: targets.train[role][rows] for role in targets.pictures}
        found |= probing.calibrate(
            ranker, held_out, [concepts[row] for row in rows], pictures, test, gallery, seed
        )
    return found


def _linear_controls(
    plan: Plan, fold: Fold, training: Training, targets: TargetLatents, weights: Arrays
) -> Arrays:
    """They read the method's electrodes, unfiltered, over the whole stored epoch."""
    is_ridge = isinstance(plan.settings, LinearSettings)
    found: Arrays = {}
    recordings = [source.recording for source in (*fold.sources, fold.test)]

    def read(window: tuple[float, float] | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        epochs = (
            time_decoding.binned(r.read(fold.channels, window, average=True)) for r in recordings
        )
        *train, (test, times) = epochs
        return np.mean([own[plan.fitted_rows] for own, _ in train], axis=0), test, times

    grids = {(r.sfreq, r.tmin) for r in recordings}
    if len(grids) == 1 and np.count_nonzero(recordings[0].times() < -1e-6) >= 2:
        train, test, _ = read((recordings[0].tmin, 0))
        spaces = {role: training.targets[role] for role in plan.targets.spaces}
        found |= time_decoding.before_onset(train, test, spaces, targets.test)
    if is_ridge and plan.settings.resamples:
        train, test, found["time/seconds"] = read(None)
        clip = training.targets["clip"], targets.test["clip"]
        found["time/ranks"] = time_decoding.generalisation(train, test, *clip)
    if is_ridge:
        spread = training.trials.averaged().std(axis=0)
        sizes = np.linalg.norm(weights["ridge/clip/anchor/weight"], axis=1)
        found["weight_map"] = spread * sizes.reshape(spread.shape)
    return found
