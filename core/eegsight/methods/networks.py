"""What the contrastive methods share: fitting, adapting to a newcomer, and decoding."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from eegsight.cache import Arrays
from eegsight.data.recording import Trials
from eegsight.files import digest
from eegsight.methods.examples import Examples, load_examples
from eegsight.methods.network_settings import NetworkSettings
from eegsight.methods.recipe import Latents, Training
from eegsight.methods.splits import hold_out_concepts
from eegsight.models.alignment import Embedder
from eegsight.models.ridge import Standardizer
from eegsight.models.training import Job, apply_in_batches, load_weights, train, weights_of

MIN_PICTURES_TO_ADAPT = 10
MAX_FINETUNING_EPOCHS = 50


@dataclass(frozen=True)
class NetworkDecoder:
    """One network per stream, and the mean embedding that calibration takes from its outputs."""

    networks: dict[str, Embedder]
    offsets: Arrays
    scaler: Standardizer
    device: str
    averages_first = True

    def predict(self, trials: Trials) -> Latents:
        scaled = self.scaler(trials.averaged())
        return {
            "clip": {
                stream: apply_in_batches(network.embed_eeg, scaled, self.device)
                - self.offsets.get(stream, np.float32(0))
                for stream, network in self.networks.items()
            }
        }

    def galleries(self, pictures: Mapping[str, np.ndarray]) -> Arrays:
        with torch.inference_mode():
            views = _on_device(pictures, self.device)
            return {s: own.embed_pictures(views).cpu().numpy() for s, own in self.networks.items()}

    def weights(self, wide: bool = True) -> Arrays:
        arrays = self.scaler.arrays("eeg") | {f"offset/{s}": a for s, a in self.offsets.items()}
        for stream, network in self.networks.items():
            arrays |= weights_of(network, stream)
        return arrays

    @classmethod
    def restore(
        cls, networks: dict[str, Embedder], weights: Arrays, device: str
    ) -> "NetworkDecoder":
        for stream, network in networks.items():
            load_weights(network, weights, stream)
            network.to(device).eval()
        offsets = {s: weights[f"offset/{s}"] for s in networks if f"offset/{s}" in weights}
        return cls(networks, offsets, Standardizer.from_arrays(weights, "eeg"), device)


def align(
    builders: Mapping[str, Callable[[], Embedder]],
    examples: Examples,
    training: Training,
    settings: NetworkSettings,
    key: str,
) -> tuple[NetworkDecoder, Arrays]:
    """Fit each stream's network, and adapt it to the newcomer, if any. Also gives the losses."""
    options, device = settings.alignment, training.device
    targets, schedule = _on_device(training.targets, device), settings.capped(options)
    own = _newcomers_examples(training, settings, examples.scaler)
    networks, offsets, curves = {}, {}, {}

    def fit(build: Callable[[], Embedder], data: Examples, stage: str, key: str) -> Embedder:
        def loss_of(network: Embedder, batch: torch.Tensor) -> torch.Tensor:
            eeg = data[batch]
            if options.noise and network.training:
                eeg += options.noise * torch.randn_like(eeg)
            return network(eeg, targets, data.rows[batch])

        present = data.rows.unique().cpu().numpy()
        held_out = np.zeros(len(training.concepts), bool)
        concepts = [training.concepts[row] for row in present]
        held_out[present] = hold_out_concepts(concepts, options.validation_share, settings.seed)
        fitted, validation = data.split(held_out)
        epochs = (
            schedule.epochs if data is examples else min(schedule.epochs, MAX_FINETUNING_EPOCHS)
        )
        job = Job(f"{training.label}: {stage}", key, settings.seed, device)
        network, history = train(
            build, loss_of, fitted, schedule.model_copy(update={"epochs": epochs}), job, validation
        )
        curves.update(history.findings(stage))
        candidates = len(validation) / schedule.n_validation_batches(len(validation))
        curves[f"chance/{stage}"] = np.array(network.n_losses * np.log(candidates))
        return network

    key = digest(key, training.eeg_key, training.targets_key, settings.keep, schedule.identity())
    for stream, build in builders.items():
        named = f", {stream}" * (len(builders) > 1)
        network = networks[stream] = fit(build, examples, f"alignment{named}", digest(key, stream))
        if own is None or training.newcomer is None:
            continue
        if settings.adapt == "finetune":
            tuning = digest(key, stream, training.newcomer.eeg_key, own.rows.unique().tolist())
            networks[stream] = fit(
                partial(copy.deepcopy, network), own, f"fine-tuning{named}", tuning
            )
        else:
            offsets[stream] = _mean_embedding(network, own)
    return NetworkDecoder(networks, offsets, examples.scaler, device), curves


def _newcomers_examples(
    training: Training, settings: NetworkSettings, scaler: Standardizer
) -> Examples | None:
    """Their trials of random pictures, `adapt_minutes` long, scaled as the others' were."""
    if (newcomer := training.newcomer) is None:
        return None
    rows = np.random.default_rng(settings.seed).permutation(len(newcomer.concepts))
    if settings.adapt_minutes is not None:
        seconds = settings.trial_seconds * newcomer.sources[0].n_repetitions
        rows = rows[: max(MIN_PICTURES_TO_ADAPT, round(60 * settings.adapt_minutes / seconds))]
    chosen = newcomer.subset(rows := np.sort(rows))
    own = load_examples(chosen, settings.alignment.single_trials, settings.keep, scaler)
    return replace(own, rows=torch.from_numpy(rows).to(training.device)[own.rows])


def _mean_embedding(network: Embedder, examples: Examples) -> np.ndarray:
    with torch.inference_mode():
        sums = (network.embed_eeg(batch.float()).sum(dim=0) for batch in examples.eeg.split(128))
        return (torch.stack(list(sums)).sum(dim=0) / len(examples.eeg)).cpu().numpy()


def _on_device(latents: Mapping[str, np.ndarray], device: str) -> dict[str, torch.Tensor]:
    return {role: torch.from_numpy(own).float().to(device) for role, own in latents.items()}
