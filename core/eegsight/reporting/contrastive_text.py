"""The sentences that describe a contrastive method, from its stored settings."""

from collections.abc import Iterator, Mapping
from typing import Any

from eegsight.study.reader import Result

PARTS = {
    "subject_layer": "a subject layer",
    "graph": "graph attention",
    "transformer": "a transformer over channels",
    "spectral_attention": "spectral attention",
    "gate": "a channel gate",
    "positions": "a position prior",
    "patches": "temporal and spatial convolutions",
}


def encoder_parts(settings: Mapping[str, Any]) -> list[str]:
    return [label for part, label in PARTS.items() if settings["encoder"][part]]


def contrastive(result: Result) -> Iterator[str]:
    from eegsight.reporting.methods_text import schedule

    method, settings = result.method, result.method.settings
    if "encoder" not in settings or method.captions is None:
        return
    objective, first, second = (settings[k] for k in ("objective", "pretraining", "alignment"))
    whom = (
        "each participant"
        if settings["protocol"] == "within"
        else "all participants but the tested one"
    )
    trials = "single trials" if second["single_trials"] else "repetition-averaged epochs"
    parts = ", ".join(encoder_parts(settings))
    yield (
        f"{method.arms[method.main_arm].label}'s encoder ({f'{parts} and ' * bool(parts)}a "
        f"projection) was fitted on the {trials} of {whom}, z-scored per channel."
    )
    if settings["keep"]:
        yield "Samples outside {:g} to {:g} s were set to zero.".format(*settings["keep"])
    if first["transfer"] != "none":
        kept = "All its weights" + " but the subject layer's" * (first["transfer"] != "all")
        yield (
            f"It was pretrained to rebuild epochs with {100 * first['mask_ratio']:g} % of their "
            f"patches replaced by noise, through a decoder of width {first['width']} and depth "
            f"{first['depth']} ({schedule(settings, first)}). {kept} were transferred."
        )
    blur = " under an adaptive foveated blur" * objective["blur_prior"]
    yield (
        f"It was aligned with picture embeddings of {result.targets('clip').space.model}{blur} by "
        f"symmetric InfoNCE, at a {'learned' if objective['learn_temperature'] else 'fixed'} "
        f"temperature of {'initially ' * objective['learn_temperature']}"
        f"{objective['temperature']:.3g} ({schedule(settings, second)})."
    )
    if objective["text_alpha"]:
        paired = "EEG" if objective["text_pairs_with"] == "eeg" else "picture"
        yield (
            f"A second such loss, between {paired} embeddings and captions from "
            f"{method.captions.source}, had the weight {objective['text_alpha']:g}."
        )
    patience = f", with a patience of at least {second['patience']} epochs" * bool(
        second["patience"]
    )
    yield (
        f"We kept the epoch of the lowest loss on {100 * second['validation_share']:g} % of the "
        f"training pictures, held out by concept with seed {settings['seed']}{patience}."
    )
