"""The sentences that describe a trained encoder, from its stored settings."""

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
    method, settings = result.method, result.method.settings
    if "objective" not in settings:
        return
    objective, first, second = (settings[k] for k in ("objective", "pretraining", "alignment"))
    parts = ", ".join(encoder_parts(settings))
    yield (
        f"{method.arms[method.main_arm].label}'s encoder ({f'{parts} and ' * bool(parts)}a "
        f"projection) was fitted on {_examples(settings)}."
    )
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
    if objective["text_alpha"] and method.captions:
        paired = "EEG" if objective["text_pairs_with"] == "eeg" else "picture"
        yield (
            f"A second such loss, between {paired} embeddings and captions from "
            f"{method.captions.source}, had the weight {objective['text_alpha']:g}."
        )


def dual_teacher(result: Result) -> Iterator[str]:
    method, settings = result.method, result.method.settings
    if method.recipe != "dual-teacher":
        return
    blur, dino = method.views["blur"], method.views["dino"]
    widths = ", ".join(map(str, (1, *(blur.blur.widths if blur.blur else ()))))
    yield (
        f"An encoder of spatial filters and a temporal MLP was fitted on {_examples(settings)}. It "
        f"was aligned by symmetric InfoNCE with two teachers, {blur.model} at Gaussian blurs of "
        f"{widths} px and the class tokens of the first {dino.blocks} blocks of {dino.model}, and "
        f"with a learned mix of their scores ({schedule(settings, settings['alignment'])})."
    )


def selection(result: Result) -> Iterator[str]:
    """Which epoch was kept, and what was done for a new participant."""
    settings = result.method.settings
    if (stage := settings.get("alignment")) is None:
        return
    if settings["keep"]:
        yield "Samples outside {:g} to {:g} s were set to zero.".format(*settings["keep"])
    patience = f", with a patience of at least {stage['patience']} epochs" * bool(stage["patience"])
    yield (
        f"We kept the epoch of the lowest loss on {100 * stage['validation_share']:g} % of the "
        f"training pictures, held out by concept with seed {settings['seed']}{patience}."
    )
    minutes = settings["adapt_minutes"]
    own = (
        f"{f'{minutes:g} minutes' if minutes else 'all'} of the tested participant's training data"
    )
    if settings["adapt"] == "calibrate":
        yield f"The mean embedding of {own} was then subtracted, without labels."
    if settings["adapt"] == "finetune":
        yield f"The model was then fine-tuned on {own}."


def _examples(settings: Mapping[str, Any]) -> str:
    whom = "each participant" if settings["protocol"] == "within" else "all other participants"
    trials = "single trials" if settings["alignment"]["single_trials"] else "averaged epochs"
    return f"the {trials} of {whom}, z-scored per channel"


def schedule(settings: Mapping[str, Any], stage: Mapping[str, Any]) -> str:
    """One network's training, under the run's cap on epochs."""
    epochs = min(stage["epochs"], settings.get("epochs") or stage["epochs"])
    decay = f", weight decay {stage['weight_decay']:g}" if stage["weight_decay"] else ""
    final = stage["final_learning_rate"]
    annealed = "" if final is None else f" annealed along a cosine to {final:g}"
    return (
        f"{'AdamW' if decay else 'Adam'}, {epochs} epoch{'s' * (epochs > 1)}, batches of up to "
        f"{stage['batch_size']}, learning rate {stage['learning_rate']:g}{annealed}{decay}"
    )
