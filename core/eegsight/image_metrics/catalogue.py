"""The eight metrics and the two protocols. The app imports this, so it stays light."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """`network` names the network whose features are compared; None compares pixels."""

    label: str
    kind: Literal["pixels", "two-way", "distance"]
    network: str | None = None

    @property
    def higher_is_better(self) -> bool:
        return self.kind != "distance"

    @property
    def chance(self) -> float | None:
        return 0.5 if self.kind == "two-way" else None


@dataclass(frozen=True)
class Protocol:
    """Pixels a side at which pictures are compared. Pictures are stretched, never cropped."""

    label: str
    pixel_side: int
    network_sides: dict[str, int]
    first_side: int | None = None  # If set, every picture takes this size before any other.


METRICS = {
    "pixcorr": Metric("PixCorr", "pixels"),
    "ssim": Metric("SSIM", "pixels"),
    "alexnet2": Metric("AlexNet(2)", "two-way", "alexnet"),
    "alexnet5": Metric("AlexNet(5)", "two-way", "alexnet"),
    "inception": Metric("Inception", "two-way", "inception"),
    "clip": Metric("CLIP", "two-way", "clip"),
    "effnet": Metric("EffNet", "distance", "effnet"),
    "swav": Metric("SwAV", "distance", "swav"),
}

_MINDEYE_SIDES = {"alexnet": 256, "inception": 342, "clip": 224, "effnet": 255, "swav": 224}
PROTOCOLS = {
    "mindeye": Protocol("MindEye", 425, _MINDEYE_SIDES, first_side=256),
    "perceptogram": Protocol("Perceptogram", 512, dict.fromkeys(_MINDEYE_SIDES, 224)),
}
