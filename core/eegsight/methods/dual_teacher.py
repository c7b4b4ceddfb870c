"""Dual teacher: EEG aligned with a bank of blurred CLIP views and with DINOv2's early blocks."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from eegsight.cache import Arrays
from eegsight.files import digest
from eegsight.methods.examples import load_examples
from eegsight.methods.network_settings import DualTeacherSettings
from eegsight.methods.networks import NetworkDecoder, align
from eegsight.methods.recipe import Arms, Fitted, Recipe, Sensors, Training
from eegsight.models.alignment import Embedder
from eegsight.models.dual_teacher import DualTeacher, FilterEncoder

# Each arm's label and teachers. An arm is a model of its own, and so a stream of the same name.
TEACHERS = {
    "blur": ("Blur bank alone", ("blur",)),
    "dino": ("DINOv2 alone", ("dino",)),
    "full": ("Dual teacher", ("blur", "dino")),
}
MEG_SENSOR = re.compile(r"M[LRZ][A-Z]\d|MEG ?\d", re.IGNORECASE)


def arms(settings: DualTeacherSettings) -> Arms:
    kept = TEACHERS if settings.teachers_alone else ["full"]
    return {arm: (TEACHERS[arm][0], {"clip": [arm]}) for arm in kept}


def fit(training: Training, settings: DualTeacherSettings) -> Fitted:
    examples = load_examples(training, settings.alignment.single_trials, settings.keep)
    blocks, targets = settings.teacher_sizes[1], training.targets
    widths = {"blur": targets["clip"].shape[1], "dino": targets["dino"].shape[1] // blocks}
    builders = _builders(settings, training.sensors, widths)
    key = digest("dual teacher", settings.modality)
    decoder, findings = align(builders, examples, training, settings, key)
    filters = decoder.weights()["full/encoder.spatial"]
    return Fitted(decoder, findings | {"channel_weights": abs(filters).mean(axis=0)})


def restore(
    weights: Arrays, settings: DualTeacherSettings, sensors: Sensors, device: str
) -> NetworkDecoder:
    widths = {name: weights[f"full/teachers.{name}.logits"].shape[1] for name in ("blur", "dino")}
    networks = {arm: build() for arm, build in _builders(settings, sensors, widths).items()}
    return NetworkDecoder.restore(networks, weights, device)


def _builders(
    settings: DualTeacherSettings, sensors: Sensors, widths: Mapping[str, int]
) -> dict[str, Callable[[], Embedder]]:
    blurs, blocks = settings.teacher_sizes
    stacks = {"blur": (1 + len(blurs), widths["blur"]), "dino": (blocks, widths["dino"])}
    is_meg = settings.modality == "meg" or (
        settings.modality == "auto" and all(map(MEG_SENSOR.match, sensors.channels))
    )

    def build(arm: str) -> Embedder:
        encoder = FilterEncoder(len(sensors.channels), sensors.n_times, is_meg)
        return DualTeacher(encoder, {name: stacks[name] for name in TEACHERS[arm][1]})

    return {arm: partial(build, arm) for arm in arms(settings)}


RECIPE = Recipe(DualTeacherSettings, arms, fit, restore)
