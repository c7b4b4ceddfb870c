"""TDE-Net: a linear anchor, fused with a graph stream (structure) and a temporal one (meaning)."""

import numpy as np
import torch

from eegsight.files import digest
from eegsight.methods import linear
from eegsight.methods.mapping import (
    RAW,
    Features,
    RidgeDecoder,
    Rows,
    Stream,
    assess,
    development_split,
)
from eegsight.methods.recipe import Fitted, Recipe, Training
from eegsight.methods.settings import TDENetSettings
from eegsight.models.graph import GraphEncoder, functional_graph, log_spectra
from eegsight.models.losses import cosine_loss, cosine_matrix, info_nce
from eegsight.models.ridge import Standardizer
from eegsight.models.semantic import SemanticEncoder
from eegsight.models.training import Job, apply_in_batches, train, weights_of

KERNEL_SECONDS = (0.05, 0.15, 0.31)
POOL_SECONDS = 0.02
FUSED_WITH = {"clip": "semantic", "vae": "structural"}
ARMS = {
    "baseline": ("Baseline", {"clip": ["semantic"], "vae": ["semantic"]}),
    **linear.ARMS,
    "structural": ("+ structural", {"clip": ["anchor"], "vae": ["anchor", "structural"]}),
    "semantic": ("+ semantic", {"clip": ["anchor", "semantic"], "vae": ["anchor"]}),
    "full": ("TDE-Net", {"clip": ["anchor", "semantic"], "vae": ["anchor", "structural"]}),
}


def fit(training: Training, settings: TDENetSettings) -> Fitted:
    streams = [
        *linear.anchor_streams(settings),
        Stream("vae", "structural", ("raw", "graph"), settings.stream_vae_penalty),
        Stream("clip", "semantic", ("semantic",), settings.clip_penalty),
        Stream("vae", "semantic", ("semantic",), settings.stream_vae_penalty),
    ]
    features, findings, notes = {"raw": RAW}, {}, []
    if settings.vae:
        # This stream sees no targets, so one fit serves the development stage and the refit.
        features["graph"], findings["loss/graph"] = fit_graph_stream(training, settings)
        if training.trials.data.shape[1] == 1:
            notes.append(
                "With one repetition, the graph stream pairs two dropout views of a trial."
            )

    fit_rows, development = development_split(
        len(training.trials.data), settings.development_share, settings.seed
    )
    features["semantic"], _, _ = fit_semantic_stream(training, settings, fit_rows, "development")
    decoder = RidgeDecoder(training, features, streams, fit_rows)
    findings |= assess(decoder, training, development, FUSED_WITH)
    del decoder

    features["semantic"], findings["loss/semantic"], findings["channel_weights"] = (
        fit_semantic_stream(training, settings, slice(None), "refit")
    )
    return Fitted(RidgeDecoder(training, features, streams), findings, notes)


def fit_graph_stream(training: Training, settings: TDENetSettings) -> tuple[Features, np.ndarray]:
    """Pull two repetitions of a condition together. Returns node features and the losses."""
    n_conditions, n_repetitions, n_chans, n_times = training.trials.data.shape
    trials = training.trials.data.reshape(-1, n_chans, n_times)
    scaler, options, device = Standardizer.fit(trials), settings.graph, training.device

    def graphs(eeg: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        spectra = log_spectra(eeg)
        return spectra, functional_graph(spectra, options.neighbours)

    chunks = (trials[start : start + 1024] for start in range(0, len(trials), 1024))
    parts = zip(*(graphs(torch.from_numpy(scaler(chunk))) for chunk in chunks), strict=True)
    spectra, adjacency = (torch.cat(part).to(device) for part in parts)

    counts = torch.tensor(training.trials.counts, device=device)

    def loss_of(network: GraphEncoder, conditions: torch.Tensor) -> torch.Tensor:
        available, draws = (
            counts[conditions],
            torch.randint(1 << 30, (2, len(conditions)), device=device),
        )
        first = draws[0] % available
        second = (first + 1 + draws[1] % (available - 1).clamp(min=1)) % available
        pairs = (conditions * n_repetitions + torch.stack([first, second])).flatten()
        views = network.project(network(spectra[pairs], adjacency[pairs])).chunk(2)
        return info_nce(cosine_matrix(*views) / options.temperature)

    job = Job(
        f"{training.label}: graph stream", digest(training.eeg_key, "graph"), settings.seed, device
    )
    network, history = train(
        lambda: GraphEncoder(n_times),
        loss_of,
        np.arange(n_conditions),
        settings.capped(options),
        job,
    )
    features = Features(
        lambda eeg: apply_in_batches(lambda batch: network(*graphs(batch)), scaler(eeg), device),
        weights_of(network, "graph") | scaler.arrays("graph"),
    )
    return features, np.array(history.training, np.float32)


def fit_semantic_stream(
    training: Training, settings: TDENetSettings, rows: Rows, stage: str
) -> tuple[Features, np.ndarray, np.ndarray]:
    """Regress CLIP embeddings. Returns the features, the losses and each electrode's weight."""
    averaged, device = training.trials.averaged()[rows], training.device
    scaler = Standardizer.fit(averaged)
    eeg = torch.from_numpy(scaler(averaged)).to(device)
    targets = torch.from_numpy(training.targets["clip"][rows]).to(device)
    n_examples, n_chans, n_times = averaged.shape
    kernels = [round(seconds * training.trials.sfreq) | 1 for seconds in KERNEL_SECONDS]
    pool = min(n_times, max(1, round(POOL_SECONDS * training.trials.sfreq)))

    key = digest(
        training.eeg_key,
        training.targets_key,
        "semantic",
        np.arange(len(training.trials.data))[rows].tolist(),
    )
    network, history = train(
        lambda: SemanticEncoder(n_chans, n_times, targets.shape[1], kernels, pool),
        lambda network, batch: cosine_loss(network(eeg[batch]), targets[batch]),
        np.arange(n_examples),
        settings.capped(settings.semantic),
        Job(f"{training.label}: semantic stream, {stage}", key, settings.seed, device),
    )
    features = Features(
        lambda eeg: apply_in_batches(network, scaler(eeg), device),
        weights_of(network, "semantic") | scaler.arrays("semantic"),
    )
    return (
        features,
        np.array(history.training, np.float32),
        network.channel_importance().cpu().numpy(),
    )


RECIPE = Recipe(TDENetSettings, ARMS, fit)
