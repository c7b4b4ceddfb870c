"""TDE-Net: a linear anchor, fused with a graph stream (structure) and a temporal one (meaning)."""

import numpy as np
import torch

from eegsight.cache import Arrays
from eegsight.files import digest
from eegsight.methods import linear, stream_encoder
from eegsight.methods.mapping import (
    RAW,
    Features,
    RidgeDecoder,
    Rows,
    StoredMaps,
    Stream,
    assess,
)
from eegsight.methods.recipe import Arms, Fitted, Recipe, Sensors, Training
from eegsight.methods.settings import TDENetSettings
from eegsight.methods.splits import development_split
from eegsight.models.graph import GraphEncoder, functional_graph, log_spectra
from eegsight.models.losses import cosine_loss, cosine_matrix, info_nce
from eegsight.models.ridge import Standardizer
from eegsight.models.semantic import SemanticEncoder
from eegsight.models.training import Job, Network, apply_in_batches, load_weights, train, weights_of

KERNEL_SECONDS = (0.05, 0.15, 0.31)
POOL_SECONDS = 0.02
MIN_ACTIVE_SHARE = 0.02
ARMS = {
    "baseline": ("Baseline", {"clip": ["semantic"], "vae": ["semantic"]}),
    **linear.ARMS,
    "structural": ("+ structural", {"clip": ["anchor"], "vae": ["anchor", "structural"]}),
    "semantic": ("+ semantic", {"clip": ["anchor", "semantic"], "vae": ["anchor"]}),
    "full": ("TDE-Net", {"clip": ["anchor", "semantic"], "vae": ["anchor", "structural"]}),
}


def arms(settings: TDENetSettings) -> Arms:
    if not (served := stream_encoder.spaces_served(settings)):
        return ARMS
    own = {
        space: ["anchor"] + [stream_encoder.NAME] * (space in served) for space in ("clip", "vae")
    }
    first = {name: ARMS[name] for name in ("baseline", "anchor")}
    return first | {stream_encoder.NAME: (f"+ {settings.stream_encoder}", own)} | ARMS


def paper_streams(settings: TDENetSettings) -> list[Stream]:
    return [
        *linear.anchor_streams(settings),
        Stream("vae", "structural", ("raw", "graph"), settings.stream_vae_penalty),
        Stream("clip", "semantic", ("semantic",), settings.clip_penalty),
        Stream("vae", "semantic", ("semantic",), settings.stream_vae_penalty),
    ]


def fit(training: Training, settings: TDENetSettings) -> Fitted:
    streams, features, findings, notes = paper_streams(settings), {"raw": RAW}, {}, []
    if settings.vae:
        # This stream sees no targets, so one fit serves the development stage and the refit.
        features["graph"], findings["loss/graph"] = fit_graph_stream(training, settings)
        if training.trials.data.shape[1] == 1:
            notes.append(
                "With one repetition, the graph stream pairs two dropout views of a trial."
            )

    split = development_split(len(training.concepts), settings.development_share, settings.seed)
    features["semantic"], _, _ = fit_semantic_stream(training, settings, split[0], "development")
    if settings.stream_encoder:
        encoder = features[stream_encoder.NAME] = stream_encoder.fit(training, settings, split[0])
        anchors = linear.anchor_streams(settings)
        penalties = stream_encoder.choose_penalties(training, settings, encoder, anchors, split)
        streams += stream_encoder.streams(penalties)
        chosen = " and ".join(
            f"{value:g} for {space.upper()}" for space, value in penalties.items()
        )
        notes.append(
            f"For {training.label}, the {settings.stream_encoder} stream's λ was {chosen}."
        )
    findings |= assess(RidgeDecoder(training, features, streams, split[0]), training, split[1])

    features["semantic"], findings["loss/semantic"], findings["channel_weights"] = (
        fit_semantic_stream(training, settings, slice(None), "refit")
    )
    if settings.stream_encoder:
        features[stream_encoder.NAME] = stream_encoder.fit(training, settings, None)
    return Fitted(RidgeDecoder(training, features, streams), findings, notes)


def restore(weights: Arrays, settings: TDENetSettings, sensors: Sensors, device: str) -> StoredMaps:
    def loaded(network: Network, name: str) -> tuple[Network, Standardizer, str]:
        load_weights(network, weights, name)
        return network.to(device).eval(), Standardizer.from_arrays(weights, name), device

    semantic = _semantic_encoder(sensors, len(weights["semantic/output.bias"]))
    features = {"raw": RAW, "semantic": _semantic_features(*loaded(semantic, "semantic"))}
    if settings.vae:
        features["graph"] = _graph_features(
            *loaded(GraphEncoder(sensors.n_times), "graph"), settings, weights["graph/common"]
        )
    if settings.stream_encoder:
        features[stream_encoder.NAME] = stream_encoder.restore(weights, settings, sensors, device)
    extra = stream_encoder.streams(dict.fromkeys(stream_encoder.spaces_served(settings), 0))
    return StoredMaps(weights, features, paper_streams(settings) + extra)


def fit_graph_stream(training: Training, settings: TDENetSettings) -> tuple[Features, np.ndarray]:
    """Pull two repetitions of a condition together. Returns node features and the losses."""
    _, n_repetitions, n_chans, n_times = training.trials.data.shape
    trials = training.trials.data.reshape(-1, n_chans, n_times)
    scaler, options, device = Standardizer.fit(trials), settings.graph, training.device

    chunks = (trials[start : start + 1024] for start in range(0, len(trials), 1024))
    parts = zip(
        *(_graphs(torch.from_numpy(scaler(chunk)), settings) for chunk in chunks), strict=True
    )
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
        np.flatnonzero(training.trials.counts),
        settings.capped(options),
        job,
    )
    nodes = _graph_features(network, scaler, device, settings, np.ones(1, bool))
    # Z-scoring would blow up a unit that fires for a few pictures, and the map would recall those.
    common = (nodes.extract(training.trials.averaged()) > 0).mean(axis=0) >= MIN_ACTIVE_SHARE
    features = _graph_features(network, scaler, device, settings, common)
    return features, np.array(history.training, np.float32)


def fit_semantic_stream(
    training: Training, settings: TDENetSettings, rows: Rows, stage: str
) -> tuple[Features, np.ndarray, np.ndarray]:
    """Regress CLIP embeddings. Returns the features, the losses and each electrode's weight."""
    averaged, device = training.trials.averaged()[rows], training.device
    scaler = Standardizer.fit(averaged)
    eeg = torch.from_numpy(scaler(averaged)).to(device)
    targets = torch.from_numpy(training.targets["clip"][rows]).to(device)

    key = digest(
        training.eeg_key,
        training.targets_key,
        "semantic",
        np.arange(len(training.trials.data))[rows].tolist(),
    )
    network, history = train(
        lambda: _semantic_encoder(training.sensors, targets.shape[1]),
        lambda network, batch: cosine_loss(network(eeg[batch]), targets[batch]),
        np.arange(len(eeg)),
        settings.capped(settings.semantic),
        Job(f"{training.label}: semantic stream, {stage}", key, settings.seed, device),
    )
    features = _semantic_features(network, scaler, device)
    return (
        features,
        np.array(history.training, np.float32),
        network.channel_importance().cpu().numpy(),
    )


def _graphs(eeg: torch.Tensor, settings: TDENetSettings) -> tuple[torch.Tensor, torch.Tensor]:
    spectra = log_spectra(eeg)
    return spectra, functional_graph(spectra, settings.graph.neighbours)


def _graph_features(
    network: GraphEncoder,
    scaler: Standardizer,
    device: str,
    settings: TDENetSettings,
    common: np.ndarray,
) -> Features:
    return Features(
        lambda eeg: (
            common * apply_in_batches(lambda b: network(*_graphs(b, settings)), scaler(eeg), device)
        ),
        weights_of(network, "graph") | scaler.arrays("graph") | {"graph/common": common},
    )


def _semantic_encoder(sensors: Sensors, width: int) -> SemanticEncoder:
    kernels = [round(seconds * sensors.sfreq) | 1 for seconds in KERNEL_SECONDS]
    pool = min(sensors.n_times, max(1, round(POOL_SECONDS * sensors.sfreq)))
    return SemanticEncoder(len(sensors.channels), sensors.n_times, width, kernels, pool)


def _semantic_features(network: SemanticEncoder, scaler: Standardizer, device: str) -> Features:
    return Features(
        lambda eeg: apply_in_batches(network, scaler(eeg), device),
        weights_of(network, "semantic") | scaler.arrays("semantic"),
    )


RECIPE = Recipe(TDENetSettings, arms, fit, restore)
