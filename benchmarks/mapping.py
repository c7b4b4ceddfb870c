"""One participant's ridge work in TDE-Net: development maps, α, the refit and ten windows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.preprocessing import StandardScaler

from benchmarks.ridge import N_OUTPUTS, N_TEST, N_TRAIN, reference
from benchmarks.timing import Row, check_equal, peak_memory, row, timed
from eegsight.data.montage import POSTERIOR
from eegsight.data.recording import Trials
from eegsight.methods.mapping import RAW, Features, RidgeDecoder, Stream, assess
from eegsight.methods.recipe import Sensors, Training
from eegsight.methods.settings import TDENetSettings
from eegsight.methods.splits import development_split
from eegsight.methods.tdenet import paper_streams
from eegsight.methods.windows import growing_windows
from eegsight.models.metrics import FROZEN_ALPHAS, fusion_weights, inner_products, pcc

SETTINGS = TDENetSettings(preset="paper")
FUSED = {"clip": "semantic", "vae": "structural"}
Found = dict[str, np.ndarray]


@dataclass(frozen=True)
class InMemory:
    trials: Trials
    n_repetitions: int = 1

    def read(self, average: bool = False) -> Trials:
        return self.trials


def stage() -> list[Row]:
    """Fixed functions stand for the networks, whose outputs both sides are given."""
    rng = np.random.default_rng(0)
    eeg: np.ndarray = rng.standard_normal((N_TRAIN + N_TEST, 1, 17, 80), np.float32)
    eeg[..., 1:] += 0.8 * eeg[..., :-1]
    latents = {}
    for space, width in (("clip", 1024), ("vae", N_OUTPUTS)):
        latents[space] = rng.standard_normal((len(eeg), width), np.float32)
        latents[space][:, :1024] += 0.2 * eeg.reshape(len(eeg), -1)[:, :1024]
    features = {
        "raw": RAW,
        "graph": Features(_bent, {}),
        "semantic": Features(lambda eeg: _bent(eeg)[:, :1024], {}),
    }
    train, test = (Trials(part, POSTERIOR, 100, 0) for part in np.split(eeg, [N_TRAIN]))
    targets, truth = (
        {s: a[rows] for s, a in latents.items()} for rows in (slice(N_TRAIN), slice(N_TRAIN, None))
    )
    sensors = Sensors(POSTERIOR, np.zeros((17, 3)), 80, 100)
    training = Training("", [InMemory(train)], sensors, targets, [""] * N_TRAIN, "", "", "cpu")

    with peak_memory() as peak:
        seconds, ours = timed(lambda: dict(_ours(training, features, test, truth)))
    training = replace(training, targets={s: a.astype(np.float64) for s, a in targets.items()})
    baseline, theirs = timed(lambda: dict(_theirs(training, features, test, truth)))
    error = max(check_equal(ours[name], theirs[name], 1e-3) for name in theirs)
    label = "one scikit-learn fit each, in float64"
    return [row("mapping-stage", seconds, label, baseline, peak_gb=peak(), relative_error=error)]


def _bent(eeg: np.ndarray) -> np.ndarray:
    flat = RAW.extract(eeg)
    return np.tanh(np.roll(flat, 7, axis=1) + flat)


def _ours(
    training: Training, features: dict[str, Features], test: Trials, truth: Found
) -> Iterator[tuple[str, np.ndarray]]:
    streams, (fitted, development) = paper_streams(SETTINGS), development_split(N_TRAIN, 0.1, 42)
    fused = [stream for stream in streams if stream.name in ("anchor", FUSED[stream.space])]
    decoder = RidgeDecoder(training, features, fused, fitted)
    found = assess(decoder, training, development, spread=False)
    del decoder
    for space, stream in FUSED.items():
        yield f"alpha/{space}", found[f"development/{space}/{stream}"][::5]
    for space, own in RidgeDecoder(training, features, streams).predict(test).items():
        yield from ((f"{space}/{name}", predicted) for name, predicted in own.items())
    yield from growing_windows(training, SETTINGS, test, truth).items()


def _theirs(
    training: Training, features: dict[str, Features], test: Trials, truth: Found
) -> Iterator[tuple[str, np.ndarray]]:
    def fit(
        stream: Stream, eeg: np.ndarray, targets: np.ndarray, queries: np.ndarray
    ) -> np.ndarray:
        inputs, asked = (
            np.hstack([features[kind].extract(part) for kind in stream.inputs], dtype=np.float64)
            for part in (eeg, queries)
        )
        scaler = StandardScaler().fit(inputs)
        model = reference(stream.penalty).fit(scaler.transform(inputs), targets)
        return model.predict(scaler.transform(asked))

    eeg, queries = training.trials.averaged(), test.averaged()
    streams = {(stream.space, stream.name): stream for stream in paper_streams(SETTINGS)}
    fitted, development = development_split(N_TRAIN, 0.1, 42)
    for space, name in FUSED.items():
        targets = training.targets[space]
        anchor, other = (
            fit(streams[space, n], eeg[fitted], targets[fitted], eeg[development])
            for n in ("anchor", name)
        )
        products = inner_products(targets[development], [anchor, other])
        yield f"alpha/{space}", pcc(products, fusion_weights(FROZEN_ALPHAS)).mean(axis=1)
    for (space, name), stream in streams.items():
        yield f"{space}/{name}", fit(stream, eeg, training.targets[space], queries)
    for space, targets in training.targets.items():
        fits = (
            fit(streams[space, "anchor"], eeg[..., :end], targets, queries[..., :end])
            for end in range(8, 81, 8)
        )
        yield (
            f"windows/{space}",
            np.array([pcc(inner_products(truth[space], [own]), np.ones(1)) for own in fits]),
        )
