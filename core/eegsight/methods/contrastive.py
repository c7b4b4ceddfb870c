"""MindAlign: masked pretraining of an EEG encoder, then its alignment with pictures and text."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from eegsight.cache import Arrays
from eegsight.data.recording import Trials
from eegsight.files import digest
from eegsight.methods.contrastive_settings import BLUR_WIDTHS, ContrastiveSettings
from eegsight.methods.examples import Examples, hold_out_concepts, load_examples
from eegsight.methods.recipe import Fitted, Latents, Recipe, Training
from eegsight.models.alignment import Aligner, BlurPrior
from eegsight.models.encoder import EEGEncoder
from eegsight.models.masked import MaskedAutoencoder
from eegsight.models.ridge import Standardizer
from eegsight.models.training import Job, apply_in_batches, train, weights_of

STREAM = "encoder"
PATCH_SECONDS = 0.02


@dataclass(frozen=True)
class AlignedDecoder:
    aligner: Aligner
    scaler: Standardizer
    device: str

    def predict(self, trials: Trials) -> Latents:
        scaled = self.scaler(trials.averaged())
        return {"clip": {STREAM: apply_in_batches(self.aligner.embed_eeg, scaled, self.device)}}

    def gallery(self, latents: np.ndarray) -> np.ndarray:
        return apply_in_batches(self.aligner.embed_pictures, latents, self.device)

    def weights(self, large: bool) -> Arrays:
        return weights_of(self.aligner, STREAM) | self.scaler.arrays(STREAM)


def fit(training: Training, settings: ContrastiveSettings) -> Fitted:
    examples = load_examples(training, settings.alignment.single_trials, settings.keep)
    width, n_times = training.targets["clip"].shape[1], examples.eeg.shape[-1]
    key = digest(
        training.eeg_key,
        settings.keep,
        settings.alignment.single_trials,
        settings.encoder.model_dump(),
        width,
    )

    def build_encoder() -> nn.Module:
        return EEGEncoder(settings.encoder, training.directions, n_times, examples.sfreq, width)

    inherited: dict[str, torch.Tensor] = {}
    findings: Arrays = {}
    if (transfer := settings.pretraining.transfer) != "none":
        encoder, findings = pretrain(build_encoder, examples, training, settings, key)
        inherited = {
            name: value
            for name, value in encoder.state_dict().items()
            if transfer == "all" or not name.startswith("subject_layer.")
        }
        key = digest(key, settings.capped(settings.pretraining).model_dump())

    def build_aligner() -> Aligner:
        aligner = Aligner(build_encoder(), width, settings.objective)
        aligner.encoder.load_state_dict(inherited, strict=False)
        return aligner

    aligner, curves = align(build_aligner, examples, training, settings, key)
    decoder = AlignedDecoder(aligner, examples.scaler, training.device)
    return Fitted(decoder, findings | curves, _notes(training, settings), decoder.gallery)


def pretrain(
    build_encoder: Callable[[], nn.Module],
    examples: Examples,
    training: Training,
    settings: ContrastiveSettings,
    key: str,
) -> tuple[nn.Module, Arrays]:
    """Stage 1. Returns the encoder, the losses, and one validation epoch as it was rebuilt."""
    options, (_, n_chans, n_times) = settings.pretraining, examples.eeg.shape
    patch, width = max(1, round(PATCH_SECONDS * examples.sfreq)), training.targets["clip"].shape[1]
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


def align(
    build_aligner: Callable[[], Aligner],
    examples: Examples,
    training: Training,
    settings: ContrastiveSettings,
    key: str,
) -> tuple[Aligner, Arrays]:
    """Stage 2. Returns the model of the best validation epoch, and the losses."""
    options, objective, device = settings.alignment, settings.objective, training.device
    roles = BLUR_WIDTHS if objective.blur_prior else ["clip"]
    views = torch.from_numpy(np.stack([training.targets[role] for role in roles])).to(device)
    texts = torch.from_numpy(training.targets["text"]).to(device) if objective.text_alpha else None
    held_out = hold_out_concepts(training.concepts, options.validation_share, settings.seed)
    fitted, validation = examples.split(held_out)

    def build() -> nn.ModuleDict:
        prior = {"prior": BlurPrior(len(examples.rows))} if objective.blur_prior else {}
        return nn.ModuleDict({"aligner": build_aligner(), **prior})

    def loss_of(network: nn.ModuleDict, batch: torch.Tensor) -> torch.Tensor:
        eeg, rows, prior = examples[batch], examples.rows[batch], getattr(network, "prior", None)
        pictures = views[0 if prior is None else prior.levels[batch], rows]
        if not network.training:  # The checkpoint is chosen by the EEG's own loss.
            return network["aligner"](eeg, pictures)[0]
        if options.noise:
            eeg += options.noise * torch.randn_like(eeg)
        loss, scores = network["aligner"](eeg, pictures, None if texts is None else texts[rows])
        if prior is not None:
            prior.update(batch, scores)
        return loss

    key = digest(key, "aligned", training.targets_key, objective.model_dump())
    job = Job(f"{training.label}: alignment", key, settings.seed, device)
    network, history = train(build, loss_of, fitted, settings.capped(options), job, validation)
    aligner = network["aligner"]
    assert isinstance(aligner, Aligner)
    return aligner, history.findings("alignment")


def _notes(training: Training, settings: ContrastiveSettings) -> list[str]:
    unplaced = int(np.isnan(training.directions).any(axis=1).sum())
    if settings.encoder.positions and unplaced:
        return [f"{unplaced} channels have no known position, and share one position prior."]
    return []


def recipe(label: str, **defaults: object) -> Recipe:
    return Recipe(ContrastiveSettings, {"full": (label, {"clip": [STREAM]})}, fit, defaults)


MINDALIGN = recipe("MindAlign")
