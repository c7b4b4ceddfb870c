"""Bringing shrunken ridge predictions back to the spread of real latents."""

import numpy as np


def signal_and_noise(
    averaged: np.ndarray, single: np.ndarray, repetitions: int | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Split the covariance between streams into signal S and single-repetition noise N.

    `averaged` (streams, conditions, width) holds predictions from the mean of `repetitions`
    trials, and `single` (streams, conditions, trials, width) those from single trials, padded with
    their mean where a condition has fewer. S and N are (streams, streams, width). With one trial
    they cannot be told apart, and N is zero.
    """
    counts = np.broadcast_to(np.clip(repetitions, 1, None), averaged.shape[1])
    within = single - single.mean(axis=2, keepdims=True)
    between = averaged - averaged.mean(axis=1, keepdims=True)
    freedom = (counts.clip(max=single.shape[2]) - 1).sum()
    noise = np.einsum("acrd,bcrd->abd", within, within) / max(int(freedom), 1)
    total = np.einsum("acd,bcd->abd", between, between) / (len(counts) - 1)
    return total - noise * float(np.mean(1 / counts)), noise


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


def coarse(maps: np.ndarray, at_most: int = 16) -> np.ndarray:
    """Square maps (..., side, side), summed over blocks so that at most that many lie on a side."""
    starts = np.arange(0, maps.shape[-1], -(-maps.shape[-1] // at_most))
    return np.add.reduceat(np.add.reduceat(maps, starts, axis=-1), starts, axis=-2)
