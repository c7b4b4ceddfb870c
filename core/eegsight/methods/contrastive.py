"""MindAlign: masked pretraining of an EEG encoder, then its alignment with pictures and text."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from eegsight.cache import Arrays
from eegsight.files import digest
from eegsight.methods.examples import Examples, load_examples
from eegsight.methods.network_settings import ContrastiveSettings
from eegsight.methods.networks import NetworkDecoder, align
from eegsight.methods.recipe import Fitted, Recipe, Sensors, Training
from eegsight.methods.splits import hold_out_concepts
from eegsight.models.alignment import Aligner
from eegsight.models.encoder import EEGEncoder
from eegsight.models.masked import MaskedAutoencoder
from eegsight.models.training import Job, train

STREAM = "encoder"
PATCH_SECONDS = 0.02
LEARNED_SHARE = 0.9  # Of the validation loss at chance.
MIN_EPOCHS_TO_JUDGE = 10


def fit(training: Training, settings: ContrastiveSettings) -> Fitted:
    """On little data, pretraining can fit the noise so well that alignment only memorises."""
    fitted = _fit_stages(training, settings)
    losses, chance = fitted.findings["validation/alignment"], fitted.findings["chance/alignment"]
    learned = losses.min() < LEARNED_SHARE * chance or len(losses) < MIN_EPOCHS_TO_JUDGE
    if learned or settings.always_transfer or settings.pretraining.transfer == "none":
        return fitted
    afresh = settings.pretraining.model_copy(update={"transfer": "none"})
    other = _fit_stages(training, settings.model_copy(update={"pretraining": afresh}))
    if other.findings["validation/alignment"].min() >= losses.min():
        return fitted
    note = (
        f"{training.label}: the pretrained weights left the validation loss near chance, so the "
        "alignment was repeated without them, and that model was kept."
    )
    return Fitted(other.decoder, fitted.findings | other.findings, [*other.notes, note])


def _fit_stages(training: Training, settings: ContrastiveSettings) -> Fitted:
    examples = load_examples(training, settings.alignment.single_trials, settings.keep)
    width = training.targets["clip"].shape[1]
    build_encoder = partial(_encoder, settings, training.sensors, width)
    inputs = (training.eeg_key, settings.keep, settings.alignment.single_trials)
    key = digest(inputs, settings.encoder.model_dump(), width)
    inherited: dict[str, torch.Tensor] = {}
    findings: Arrays = {}
    if (transfer := settings.pretraining.transfer) != "none":
        encoder, findings = pretrain(build_encoder, examples, training, settings, key)
        inherited = {
            name: value
            for name, value in encoder.state_dict().items()
            if transfer == "all" or not name.startswith("subject_layer.")
        }
        key = digest(key, settings.capped(settings.pretraining).identity())

    def build_aligner() -> Aligner:
        aligner = Aligner(build_encoder(), width, settings.objective, len(training.concepts))
        aligner.encoder.load_state_dict(inherited, strict=False)
        return aligner

    key = digest(key, settings.objective.model_dump())
    decoder, curves = align({STREAM: build_aligner}, examples, training, settings, key)
    return Fitted(decoder, findings | curves, _notes(training, settings))


def pretrain(
    build_encoder: Callable[[], nn.Module],
    examples: Examples,
    training: Training,
    settings: ContrastiveSettings,
    key: str,
) -> tuple[nn.Module, Arrays]:
    """Stage 1. Returns the encoder, the losses, and one validation epoch as it was rebuilt."""
    options, (_, n_chans, n_times) = settings.pretraining, examples.eeg.shape
    patch, width = (
        max(1, round(PATCH_SECONDS * training.sensors.sfreq)),
        training.targets["clip"].shape[1],
    )
    held_out = hold_out_concepts(training.concepts, options.validation_share, settings.seed)
    fitted, validation = examples.split(held_out)

    def build() -> MaskedAutoencoder:
        shape = (n_chans, n_times)
        return MaskedAutoencoder(build_encoder(), width, shape, patch, options.width, options.depth)

    def loss_of(network: MaskedAutoencoder, batch: torch.Tensor) -> torch.Tensor:
        eeg = examples[batch]
        return F.mse_loss(network(network.corrupt(eeg, options.mask_ratio)[0]), eeg)

    # What is transferred afterwards does not change this stage, so all strategies share one fit.
    schedule = settings.capped(options).model_copy(update={"transfer": "all"})
    job = Job(
        f"{training.label}: pretraining", digest(key, "masked"), settings.seed, training.device
    )
    network, history = train(build, loss_of, fitted, schedule, job, validation)
    with job.seeded(), torch.inference_mode():
        original = examples[validation[:1]]
        corrupted, masked = network.corrupt(original, options.mask_ratio)
        trace = torch.cat([original, corrupted, network(corrupted)])
    shown = {"pretraining/trace": trace.half(), "pretraining/mask": masked[0]}
    return network.encoder, history.findings("pretraining") | {
        name: array.cpu().numpy() for name, array in shown.items()
    }


def restore(
    weights: Arrays, settings: ContrastiveSettings, sensors: Sensors, device: str
) -> NetworkDecoder:
    width = len(weights[f"{STREAM}/encoder.project.bias"])
    aligner = Aligner(_encoder(settings, sensors, width), width, settings.objective)
    return NetworkDecoder.restore({STREAM: aligner}, weights, device)


def _encoder(settings: ContrastiveSettings, sensors: Sensors, width: int) -> nn.Module:
    return EEGEncoder(settings.encoder, sensors.directions, sensors.n_times, sensors.sfreq, width)


def _notes(training: Training, settings: ContrastiveSettings) -> list[str]:
    unplaced = int(np.isnan(training.sensors.directions).any(axis=1).sum())
    if settings.encoder.positions and unplaced:
        return [f"{unplaced} channels have no known position, and share one position prior."]
    return []


def recipe(label: str, **defaults: object) -> Recipe:
    arms = {"full": (label, {"clip": [STREAM]})}
    return Recipe(ContrastiveSettings, lambda _: arms, fit, restore, defaults)


MINDALIGN = recipe("MindAlign")
