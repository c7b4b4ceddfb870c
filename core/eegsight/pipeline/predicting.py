"""`predict`: new epochs through a study's stored preprocessing and model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from eegsight.cache import Arrays
from eegsight.data.bringing import as_trials
from eegsight.data.dataset import choose_participants
from eegsight.data.epoch_files import read_epochs
from eegsight.data.pictures import PictureSet, find_pictures
from eegsight.data.preprocessing.fitted import UNIT_TOLERANCE, Preprocessing, typical_amplitude
from eegsight.data.recording import Trials, electrode_rows, find_rows
from eegsight.decode.nearest import best_columns
from eegsight.decode.new_latents import reconstruct
from eegsight.devices import resolve_device
from eegsight.errors import EEGSightError, check_choice, listing
from eegsight.methods.recipe import Sensors
from eegsight.methods.registry import build_settings, load_recipe
from eegsight.models.metrics import unit_rows
from eegsight.pipeline.planning import stored_settings
from eegsight.pipeline.selection import filtered
from eegsight.pipeline.workspace import user_layers
from eegsight.study.reader import Result, Study, open_study
from eegsight.targets.extraction import Extractor, extract_together


@dataclass(frozen=True)
class Candidates:
    """Pictures to rank, as unit vectors (pictures, width) in the model's space."""

    pictures: PictureSet | None  # None for the study's own test pictures.
    ids: Sequence[str]
    concepts: Sequence[str]
    directions: np.ndarray


@dataclass(frozen=True)
class Prediction:
    """`scores` (queries, candidates) are cosines; `latents` are (queries, width) per space."""

    result: Result
    candidates: Candidates
    scores: np.ndarray
    latents: Arrays
    repetitions: np.ndarray

    def top(self, count: int = 5) -> list[dict[str, Any]]:
        """One row for each query and each of its best candidates."""
        return [
            {
                "query": query,
                "rank": rank,
                "picture": self.candidates.ids[column],
                "concept": self.candidates.concepts[column],
                "score": float(self.scores[query, column]),
                "n_way": len(self.candidates.ids),
                "repetitions": int(self.repetitions[query]),
                "model_origin": self.result.study.manifest.origin,
            }
            for query, columns in enumerate(best_columns(self.scores, max(1, count)).tolist())
            for rank, column in enumerate(columns, 1)
        ]

    def reconstructions(
        self, decoder: str | None = None, model: str | None = None, device: str = "auto"
    ) -> tuple[str, Iterator[Image.Image]]:
        """What the pictures are, and one per query.

        `decoder` is `preview`, `nearest`, `vae` or `unclip`; by default the first of the two that
        need no PyTorch. `model` is a hub id or folder for the other two.
        """
        return reconstruct(self.result, self.latents, self.repetitions, decoder, model, device)


class Model:
    """One participant's stored model, loaded once for any number of predictions."""

    def __init__(self, result: Result, settings: Mapping[str, Any] | None, device: str) -> None:
        entry, method = result.entry, result.method
        if not has_model(result):
            raise EEGSightError(
                f"{result.study.path} has no model of {result.name} for {result.subject}. Restore "
                "its models/ folder, or run the method without save_weights=none."
            )
        assert entry.weights and entry.window and entry.sfreq
        file = result.study.arrays(entry.weights)
        weights = {name: file[name] for name in file.names}
        recipe, stored = (
            load_recipe(method.recipe),
            stored_settings(result.study.manifest, result.name),
        )
        self.result, self.device, self._amplitude = result, device, float(weights["amplitude"])
        self._filtered_span = weights.get("filtered_span", np.zeros(2)).tolist()
        self._settings = build_settings(recipe.settings, stored)
        self._own_models = build_settings(recipe.settings, stored, *user_layers(None, settings))
        n_times = round((entry.window[1] - entry.window[0]) * entry.sfreq)
        self.sensors = Sensors(
            tuple(entry.channels), np.zeros((len(entry.channels), 3)), n_times, entry.sfreq
        )
        # A few epochs are quicker on the CPU than on their way to a GPU.
        self._predictor = recipe.restore(weights, self._settings, self.sensors, "cpu")
        steps = {
            k.partition("/")[2]: a for k, a in weights.items() if k.startswith("preprocessing/")
        }
        self.preprocessing = Preprocessing.from_arrays(steps) if steps else None
        targets, test = result.targets("clip"), result.study.test
        self._centre = targets.mean
        self._test = Candidates(
            None, test.ids, test.concepts, unit_rows(targets.test, self._centre)
        )

    def candidates(self, folder: str | Path) -> Candidates:
        """Any folder of pictures, to give to `predict` as often as needed."""
        folder, method = Path(folder).expanduser(), self.result.method
        pictures = PictureSet(folder, tuple(find_pictures(folder)))
        clip = self.result.targets("clip").space
        if clip.kind == "imported":
            raise EEGSightError(
                f"{self.result.name} learned from imported features, so new pictures cannot be "
                "encoded. Leave out the gallery, or run the method with their model as clip_model."
            )
        views, extractors = self._own_models.views(), {}
        for role, stored in {"clip": clip, **method.views}.items():
            if role in ("clip", "blur", "dino"):
                if views[role].key != stored.key:
                    raise EEGSightError(
                        f"The pictures must be encoded by {stored.model}, and a study keeps no "
                        f"paths. Give that model's folder with --set {stored.setting}=…"
                    )
                extractors[role] = Extractor(views[role], resolve_device(self.device))
        extract_together(extractors.values(), pictures)
        latents = {role: extract(pictures) for role, extract in extractors.items()}
        stream = method.arms[method.main_arm].streams["clip"][0]
        own = self._predictor.galleries(latents).get(stream, latents["clip"])
        return Candidates(pictures, pictures.ids, pictures.concepts, unit_rows(own, self._centre))

    def predict(
        self,
        epochs: Any,
        events: Any = None,
        *,
        gallery: str | Path | Candidates | None = None,
        average: bool = False,
        ch_names: Sequence[str] | None = None,
        sfreq: float | None = None,
        tmin: float | None = None,
        unit: str = "V",
    ) -> Prediction:
        """Rank the gallery for each epoch. No epoch's answer depends on another.

        Parameters
        ----------
        epochs
            A file, `mne.Epochs`, `mne.Raw` with `events`, or an array: (channels, times),
            (trials, channels, times) or (pictures, repetitions, channels, times).
        gallery
            A folder of pictures; by default the study's test pictures.
        average
            Whether all trials show one picture, and make one query.
        ch_names, sfreq, tmin, unit
            Of an array: its rate in Hz, its first sample's time in seconds, and V, mV or uV.
        """
        if isinstance(epochs, str | Path):
            epochs = read_epochs(Path(epochs).expanduser(), ch_names, sfreq, tmin, unit)
        if self.preprocessing:
            labels = {"ch_names": ch_names, "sfreq": sfreq, "tmin": tmin, "unit": unit}
            epochs = self.preprocessing.apply(epochs, events, **labels)  # type: ignore[arg-type]
        elif events is not None:
            raise EEGSightError(
                "This model's data was preprocessed elsewhere. Give epochs prepared the same way."
            )
        trials = self._select(as_trials(epochs, ch_names, sfreq, tmin, unit))
        if average:
            real = trials.data[np.arange(trials.data.shape[1]) < trials.counts[:, None]]
            trials = replace(trials, data=real[None], counts=np.array([len(real)]))
        method, latents = self.result.method, {}
        for space, streams in self._predictor.predict(trials).items():
            shares = zip(
                self.result.weights(method.main_arm, space), method.streams(space), strict=True
            )
            latents[space] = np.sum([float(w) * streams[name] for w, name in shares if w], axis=0)
        if not isinstance(gallery, Candidates):
            gallery = self._test if gallery is None else self.candidates(gallery)
        scores = unit_rows(latents["clip"], self._centre) @ gallery.directions.T
        return Prediction(self.result, gallery, scores, latents, trials.counts)

    def _select(self, given: Trials) -> Trials:
        sensors, band, window = self.sensors, self._settings.band, self.result.entry.window
        assert window is not None
        find_rows(
            electrode_rows(given.channels, "The data"), sensors.channels, "The data", option=""
        )
        start, stop = self._filtered_span if band else window  # A filter must see what it saw then.
        end, slack = given.tmin + given.data.shape[-1] / given.sfreq, 0.5 / sensors.sfreq
        trials = None
        if given.sfreq > sensors.sfreq - 1e-3 and given.tmin < start + slack < end:
            # The slack takes the nearest samples, where theirs lie between the model's.
            trials = given.select(
                sensors.channels, (start - slack, stop - slack), sfreq=sensors.sfreq
            )
        if trials is None or trials.data.shape[-1] != round((stop - start) * sensors.sfreq):
            raise EEGSightError(
                f"The model reads {start:g} to {stop:g} s at {sensors.sfreq:g} Hz, but the data "
                f"covers {given.tmin:g} to {end:g} s at {given.sfreq:g} Hz. Give epochs that cover "
                "that window, at that rate or faster."
            )
        if band:
            trials = filtered(trials, band, (window[0] - slack, window[1] - slack))
        ratio = typical_amplitude(trials.data) / self._amplitude if self._amplitude else 1
        if not 1 / UNIT_TOLERANCE < ratio < UNIT_TOLERANCE:
            raise EEGSightError(
                f"The data is {ratio:.2g} times as large as the model's training data. Give it "
                "the same preprocessing and unit."
            )
        return trials


def has_model(result: Result) -> bool:
    return bool(result.entry.weights and (result.study.path / result.entry.weights).is_file())


def load_model(
    study: str | Path | Study,
    method: str | None = None,
    subject: str | int | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> Model:
    """A stored model. `method` and `subject` can be left out where only one has a model.

    `settings` gives the folders of local picture models, and `device` runs them, for a gallery.
    """
    study = open_study(study)
    if method is not None:
        check_choice("method", method, study.methods)
    results = [r for name in study.methods if method in (None, name) for r in study.results(name)]
    if subject is not None:
        (name,) = choose_participants([subject], {r.subject for r in results}, study.path)
        results = [result for result in results if result.subject == name]
    usable = [result for result in results if has_model(result)] or results[:1]
    if len(usable) != 1:
        choices = listing(f"--method {own.name} --subject {own.subject}" for own in usable)
        raise EEGSightError(f"{study.path} has {len(usable)} models. Choose from: {choices}.")
    return Model(usable[0], settings, device)


def predict(
    study: str | Path | Study,
    epochs: Any,
    events: Any = None,
    *,
    method: str | None = None,
    subject: str | int | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    **options: Any,
) -> Prediction:
    """`load_model`, then `Model.predict`, which has the `options`."""
    model = load_model(study, method, subject, settings=settings, device=device)
    return model.predict(epochs, events, **options)
