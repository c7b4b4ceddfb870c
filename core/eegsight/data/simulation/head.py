"""One simulated participant: cortical sources in a spherical head, and background noise."""

from functools import cache

import mne
import numpy as np
import scipy.fft

from eegsight.data.montage import THINGS_EEG2, electrode_directions
from eegsight.data.simulation.responses import N_LATE

SFREQ = 100
TIMES = np.arange(-20, 80) / SFREQ
NEIGHBOUR_ONSETS = (-0.4, -0.2, 0.2, 0.4, 0.6)  # Pictures follow each other every 200 ms.
HEAD_RADIUS = 0.09
SIGNAL_TO_NOISE = 0.16  # Of amplitudes in one trial, over all electrodes and times, at noise=1.
_TRIALS_PER_CHUNK = 2000


class Head:
    """All heads of one `seed` share their sources' layout; `number` shifts and scales it."""

    def __init__(self, fields: np.ndarray, seed: int, number: int, noise: float) -> None:
        shared, self.rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, number])
        n_early, n_sources = len(fields), len(fields) + N_LATE
        # Early sources lie in the hemisphere opposite their field; late ones reach ventral cortex.
        early = np.column_stack([-0.6 * fields[:, 0], -np.ones(n_early), 0.25 + 0.4 * fields[:, 1]])
        along = shared.random(N_LATE)
        side = shared.choice([-1, 1], N_LATE)
        late = np.column_stack([side * (0.4 + 0.5 * along), 0.6 * along - 0.9, 0.2 - 0.4 * along])
        places = np.vstack([early, late]) + shared.normal(0, 0.12, (n_sources, 3))
        places += self.rng.normal(0, 0.05, places.shape)
        orientations = shared.normal(size=places.shape) + self.rng.normal(0, 0.3, places.shape)
        gains = self.rng.lognormal(0, 0.2, n_sources)
        self.topographies = _topographies(places, orientations) * gains

        latencies = np.concatenate([shared.uniform(0.07, 0.13, n_early), 0.15 + 0.25 * along])
        self.latencies = (
            latencies + self.rng.normal(0, 0.005) + self.rng.normal(0, 0.003, n_sources)
        )
        self.widths = np.repeat([0.02, 0.04], [n_early, N_LATE])
        self.phases = shared.uniform(0, 2 * np.pi, n_sources)
        self.common_response = shared.normal(0, 1.5, n_sources)

        background = self.rng.normal(size=(200, 3)) + np.array([0, 0, 0.5])
        posterior = self.rng.normal(0, 0.3, (12, 3)) + np.array([0, -1, 0.5])
        self.background, self.alpha = (
            _mixing(_topographies(where, self.rng.normal(size=where.shape)))
            for where in (background, posterior)
        )
        self.alpha_hz = self.rng.uniform(9, 11.5)
        signal_rms = np.sqrt(np.square(self._patterns(0)).sum(axis=0).mean())
        self.noise_rms = noise * self.rng.lognormal(0, 0.12) * signal_rms / SIGNAL_TO_NOISE

    def record(self, amplitudes: np.ndarray, repetitions: int) -> np.ndarray:
        """Baseline-corrected epochs, float32 of shape (pictures, repetitions, 63, 100)."""
        responses = (amplitudes + self.common_response).astype(np.float32)
        shown = np.arange(len(responses)).repeat(repetitions)
        patterns = np.vstack([self._patterns(onset) for onset in (0, *NEIGHBOUR_ONSETS)])
        epochs = np.empty((len(shown), len(THINGS_EEG2), len(TIMES)), np.float32)
        for start in range(0, len(shown), _TRIALS_PER_CHUNK):
            own = shown[start : start + _TRIALS_PER_CHUNK]
            neighbours = self.rng.integers(len(responses), size=(len(own), len(NEIGHBOUR_ONSETS)))
            drive = responses[np.column_stack([own, neighbours])].reshape(len(own), -1)
            chunk = (drive @ patterns).reshape(-1, *epochs.shape[1:]) + self._noise(len(own))
            epochs[start : start + len(own)] = chunk - chunk[..., TIMES < 0].mean(-1, keepdims=True)
        return epochs.reshape(len(responses), repetitions, *epochs.shape[1:])

    def _patterns(self, onset: float) -> np.ndarray:
        """Each source's response at the scalp to a picture at `onset`: (sources, 63 · 100)."""
        time = (TIMES - onset - self.latencies[:, None]) / self.widths[:, None]
        waves = (
            np.exp(-(time**2) / 2) * np.cos(1.5 * time + self.phases[:, None]) * (onset <= TIMES)
        )
        patterns = self.topographies.T[:, :, None] * waves[:, None, :]
        return patterns.reshape(len(waves), -1).astype(np.float32)

    def _noise(self, n_trials: int) -> np.ndarray:
        hz = np.fft.rfftfreq(len(TIMES), 1 / SFREQ)
        parts = (
            (0.85, self.background, 1 / np.sqrt(hz.clip(1))),
            (0.5, self.alpha, np.exp(-(((hz - self.alpha_hz) / 1.5) ** 2))),
            (0.15, np.eye(len(THINGS_EEG2)), np.ones_like(hz)),
        )
        spectra = np.zeros((n_trials, len(THINGS_EEG2), len(hz)), np.complex64)
        for share, mixing, spectrum in parts:
            white = self.rng.standard_normal((n_trials, mixing.shape[1], 2 * len(hz)), np.float32)
            colour = self.noise_rms * share * spectrum / np.sqrt(2 * np.mean(spectrum**2))
            spectra += (mixing.astype(np.float32) @ white).view(np.complex64) * colour.astype("f4")
        return scipy.fft.irfft(spectra, norm="ortho")


@cache
def _sensors_and_sphere() -> tuple[mne.Info, mne.bem.ConductorModel]:
    positions = dict(zip(THINGS_EEG2, HEAD_RADIUS * electrode_directions(THINGS_EEG2), strict=True))
    info = mne.create_info(list(THINGS_EEG2), SFREQ, "eeg")
    info.set_montage(mne.channels.make_dig_montage(positions, coord_frame="head"), verbose="error")
    return info, mne.make_sphere_model((0, 0, 0), HEAD_RADIUS, verbose="error")


def _topographies(directions: np.ndarray, orientations: np.ndarray) -> np.ndarray:
    """Scalp potentials (63, dipoles), each of unit length, of dipoles under the skull."""
    info, sphere = _sensors_and_sphere()
    places = 0.76 * HEAD_RADIUS * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    sources = mne.setup_volume_source_space(pos={"rr": places, "nn": places}, verbose="error")
    forward = mne.make_forward_solution(info, None, sources, sphere, meg=False, verbose="error")
    lead_field = forward["sol"]["data"].reshape(len(THINGS_EEG2), len(places), 3)
    potentials = np.einsum("csx,sx->cs", lead_field, orientations)
    return potentials / np.linalg.norm(potentials, axis=0)


def _mixing(topographies: np.ndarray) -> np.ndarray:
    """A matrix of at most 63 columns with the same covariance, at unit variance per electrode."""
    axes, scales, _ = np.linalg.svd(topographies, full_matrices=False)
    return axes * scales * np.sqrt(len(axes) / np.sum(scales**2))
