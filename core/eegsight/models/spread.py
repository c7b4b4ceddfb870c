"""Bringing shrunken ridge predictions back to the spread of real latents."""

import numpy as np


def signal_and_noise(repeated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split the covariance between streams into signal S and single-repetition noise N.

    `repeated` is (streams, conditions, repetitions, width); S and N are (streams, streams, width).
    With one repetition the two cannot be told apart, and all of it counts as signal.
    """
    _, n_conditions, n_repetitions, _ = repeated.shape
    means = repeated.mean(axis=2)
    within = repeated - means[:, :, None]
    between = means - means.mean(axis=1, keepdims=True)
    noise = np.einsum("acrd,bcrd->abd", within, within) / (n_conditions * max(n_repetitions - 1, 1))
    total = np.einsum("acd,bcd->abd", between, between) / (n_conditions - 1)
    return total - noise / n_repetitions, noise


def expected_variance(
    signal: np.ndarray, noise: np.ndarray, weights: np.ndarray, repetitions: int
) -> np.ndarray:
    """S + N / r per dimension, for a weighted sum of streams and an average of r repetitions."""
    signal, noise = (np.einsum("a,abd,b->d", weights, part, weights) for part in (signal, noise))
    return signal.clip(0) + noise.clip(0) / repetitions


def rescale(
    predicted: np.ndarray, own: tuple[np.ndarray, np.ndarray], real: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Move predictions from their own (mean, SD) per dimension to that of real latents."""
    gain = np.divide(real[1], own[1], out=np.zeros(own[1].shape), where=own[1] > 0)
    return (real[0] + (predicted - own[0]) * gain).astype(np.float32)
