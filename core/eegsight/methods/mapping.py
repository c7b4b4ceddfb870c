"""Ridge maps from EEG features to latent spaces, and what development data says of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from eegsight.cache import Arrays
from eegsight.data.recording import Trials
from eegsight.methods.recipe import Latents, Training
from eegsight.models.metrics import ALPHAS, fusion_weights, inner_products, pcc
from eegsight.models.ridge import Ridge
from eegsight.models.spread import signal_and_noise

COLUMNS_PER_BLOCK = 1024
MAX_SPREAD_REPETITIONS = 8
MAX_NARROW_WIDTH = 4096
PROBE_SHARE = 0.5
Rows = np.ndarray | slice


@dataclass(frozen=True)
class Features:
    """`extract` maps (epochs, channels, times) to (epochs, features), with these `weights`."""

    extract: Callable[[np.ndarray], np.ndarray]
    weights: Arrays


RAW = Features(lambda eeg: eeg.reshape(len(eeg), -1), {})


def is_wide(name: str, array: np.ndarray) -> bool:
    """Whether this belongs to a map so large that a study keeps it only when asked to."""
    return name.startswith("ridge/vae/") and array.shape[-1] > MAX_NARROW_WIDTH


def of_epochs(features: Mapping[str, Features], eeg: np.ndarray) -> Arrays:
    return {kind: each.extract(eeg) for kind, each in features.items()}


def of_trials(features: Mapping[str, Features], trials: Trials, group_size: int) -> Arrays:
    """Each picture's features, averaged over groups of its trials.

    A network fitted on averages of 4 trials misreads the far quieter average of 80. So it gets
    averages of as many trials as in training, and its outputs are averaged.
    """
    counts, extracted = trials.counts.clip(1, trials.data.shape[1]), {}
    for count in np.unique(counts):
        rows = np.flatnonzero(counts == count)
        for group in np.array_split(np.arange(count), max(1, round(count / group_size))):
            averaged = trials.data[rows, group[0] : group[-1] + 1].mean(axis=1)
            for kind, values in of_epochs(features, averaged).items():
                if kind not in extracted:
                    extracted[kind] = np.zeros((len(counts), values.shape[1]), np.float32)
                extracted[kind][rows] += values * np.float32(len(group) / count)
    return extracted


@dataclass(frozen=True)
class Stream:
    """One ridge map: from these kinds of features, side by side, to this space."""

    space: str
    name: str
    inputs: tuple[str, ...]
    penalty: float

    @property
    def prefix(self) -> str:
        return f"ridge/{self.space}/{self.name}"


class RidgeDecoder:
    """Streams fitted on some rows of the training data. Those without targets are left out."""

    def __init__(
        self,
        training: Training,
        features: Mapping[str, Features],
        streams: Sequence[Stream],
        rows: Rows = slice(None),
    ) -> None:
        self.targets, self.features, self.rows = training.targets, features, rows
        self.averages_first = list(features) == ["raw"]
        self.streams = sorted((s for s in streams if s.space in self.targets), key=lambda s: s.name)
        self.ridges: dict[Stream, Ridge] = {}
        fitted: dict[tuple[str, ...], Ridge] = {}
        self.repetitions = max(1, round(np.median(training.trials.counts)))
        inputs = self._inputs(of_epochs(features, training.trials.averaged()[rows]))
        for stream in self.streams:
            if stream.inputs in fitted:
                self.ridges[stream] = fitted[stream.inputs].variant(stream.penalty)
            else:
                ridge = Ridge(inputs[stream.inputs], stream.penalty)
                self.ridges[stream] = fitted[stream.inputs] = ridge

    def predict(self, trials: Trials) -> Latents:
        predictors = self._predictors(of_trials(self.features, trials, self.repetitions))
        return {
            space: {name: predict(self.targets[space][self.rows]) for name, predict in maps.items()}
            for space, maps in predictors.items()
        }

    def predict_in_blocks(
        self, eeg: np.ndarray
    ) -> Iterator[tuple[str, slice, dict[str, np.ndarray]]]:
        """From epochs (n, channels, times), a block of columns at a time, to save memory."""
        for space, maps in self._predictors(of_epochs(self.features, eeg)).items():
            for start in range(0, self.targets[space].shape[1], COLUMNS_PER_BLOCK):
                columns = slice(start, start + COLUMNS_PER_BLOCK)
                targets = self.targets[space][self.rows, columns]
                yield space, columns, {name: predict(targets) for name, predict in maps.items()}

    def galleries(self, pictures: Mapping[str, np.ndarray]) -> Arrays:
        return {}

    def weights(self, wide: bool = True) -> Arrays:
        arrays = {k: v for features in self.features.values() for k, v in features.weights.items()}
        for stream, ridge in self.ridges.items():
            if wide or not is_wide(stream.prefix, self.targets[stream.space]):
                weight, bias = ridge.weights(self.targets[stream.space][self.rows])
                arrays |= {f"{stream.prefix}/weight": weight, f"{stream.prefix}/bias": bias}
        return arrays | {"group_size": np.array(self.repetitions)}

    def _inputs(self, extracted: Arrays) -> dict[tuple[str, ...], np.ndarray]:
        combinations = {stream.inputs for stream in self.streams}
        return {kinds: np.hstack([extracted[kind] for kind in kinds]) for kinds in combinations}

    def _predictors(self, extracted: Arrays) -> dict[str, dict[str, Callable[..., np.ndarray]]]:
        inputs = self._inputs(extracted)
        return {
            space: {
                stream.name: self.ridges[stream].predictor(inputs[stream.inputs])
                for stream in self.streams
                if stream.space == space
            }
            for space in self.targets
        }


class StoredMaps:
    """The streams whose weights are at hand, without the training data."""

    def __init__(
        self, weights: Arrays, features: Mapping[str, Features], streams: Sequence[Stream]
    ) -> None:
        self.weights, self.streams = weights, [s for s in streams if f"{s.prefix}/bias" in weights]
        self.features = {kind: features[kind] for stream in self.streams for kind in stream.inputs}
        self.averages_first = list(self.features) == ["raw"]

    def predict(self, trials: Trials) -> Latents:
        if self.averages_first:
            extracted = of_epochs(self.features, trials.averaged())
        else:
            extracted = of_trials(self.features, trials, int(self.weights["group_size"]))
        latents: Latents = {}
        for stream in self.streams:
            weight, bias = (self.weights[f"{stream.prefix}/{part}"] for part in ("weight", "bias"))
            inputs = np.hstack([extracted[kind] for kind in stream.inputs])
            latents.setdefault(stream.space, {})[stream.name] = inputs @ weight + bias
        return latents

    def galleries(self, pictures: Mapping[str, np.ndarray]) -> Arrays:
        return {}


def assess(
    decoder: RidgeDecoder, training: Training, rows: np.ndarray, spread: bool = True
) -> Arrays:
    """On development `rows`: the mean PCC of each stream fused with the anchor, at every α.

    With `spread`, also the streams' signal and noise.
    """
    trials = training.trials.data[rows]
    averaged = trials.mean(axis=1, keepdims=True)
    # A network misreads a single trial too, so each is drawn toward its average and its effect
    # scaled back. For a linear stream that equals predicting from the trial itself.
    probes = averaged + PROBE_SHARE * (trials[:, : MAX_SPREAD_REPETITIONS * spread] - averaged)
    eeg = np.concatenate([averaged, probes], axis=1)
    shares = np.zeros(len(training.concepts), np.float32)  # Their mean needs no copy this way.
    shares[decoder.rows] = 1 / len(shares[decoder.rows])
    spreads: dict[str, list[np.ndarray]] = {}
    products: dict[str, np.ndarray] = {}
    for space, columns, streams in decoder.predict_in_blocks(eeg.reshape(-1, *eeg.shape[2:])):
        stacked = np.stack([block.reshape(*eeg.shape[:2], -1) for block in streams.values()])
        if spread:
            single, counts = stacked[:, :, 1:] / PROBE_SHARE, training.trials.counts[rows]
            spreads.setdefault(space, []).append(
                np.stack(signal_and_noise(stacked[:, :, 0], single, counts))
            )
        if len(streams) > 1:
            truth = training.targets[space][rows, columns]
            mean = np.broadcast_to(shares @ training.targets[space][:, columns], truth.shape)
            products[space] = products.get(space, 0) + inner_products(
                truth, [*stacked[:, :, 0], mean]
            )
    findings = {f"spread/{s}": np.concatenate(blocks, axis=-1) for s, blocks in spreads.items()}
    for space, summed in products.items():
        names = [stream.name for stream in decoder.streams if stream.space == space]
        alone = dict(zip([*names, "mean_only"], np.eye(len(names) + 1), strict=True))
        findings[f"development/{space}/mean_only"] = pcc(summed, alone["mean_only"]).mean()
        for name in (name for name in names if name != "anchor"):
            weights = fusion_weights(ALPHAS) @ np.stack([alone["anchor"], alone[name]])
            findings[f"development/{space}/{name}"] = pcc(summed, weights).mean(axis=1)
    return findings
