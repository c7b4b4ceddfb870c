"""Figures as their authors published them. They are never mixed with a study's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PublishedTable:
    source: str
    columns: tuple[str, ...]
    rows: dict[str, tuple[float | None, ...]]


_IMAGE_METRICS = (
    "PixCorr",
    "SSIM",
    "AlexNet(2)",
    "AlexNet(5)",
    "Inception",
    "CLIP",
    "EffNet ↓",
    "SwAV ↓",
)
TDENET_ALPHAS = {"clip": 0.55, "vae": 0.65}
TDENET_TABLES = (
    PublishedTable(
        "TDE-Net paper, table 4: ablation on THINGS-EEG2, mean of 10 participants",
        _IMAGE_METRICS,
        {
            "Linear anchor": (0.2157, 0.3309, 0.8891, 0.9128, 0.7493, 0.7967, 0.8683, 0.5394),
            "+ structural": (0.2318, 0.3393, 0.8861, 0.9319, 0.7439, 0.7996, 0.8657, 0.5359),
            "+ semantic": (0.2372, 0.3382, 0.8879, 0.9228, 0.7447, 0.8026, 0.8655, 0.5307),
            "TDE-Net": (0.2531, 0.3388, 0.8777, 0.9153, 0.7607, 0.8135, 0.8285, 0.5085),
        },
    ),
    PublishedTable(
        "TDE-Net paper, table 2: methods on THINGS-EEG2",
        _IMAGE_METRICS,
        {
            "Baseline": (0.141, 0.321, 0.823, 0.878, 0.704, 0.739, 0.898, 0.564),
            "EEGImageDecode": (None, 0.345, 0.776, 0.866, 0.734, 0.786, None, 0.582),
            "Perceptogram (unCLIP)": (0.223, 0.370, 0.875, 0.915, 0.749, 0.806, 0.870, 0.530),
            "TDE-Net": (0.253, 0.339, 0.878, 0.915, 0.761, 0.814, 0.829, 0.509),
        },
    ),
)
