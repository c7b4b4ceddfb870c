"""The settings of MindAlign, whose baselines are other values of them."""

from typing import Annotated, Literal

from pydantic import Field

from eegsight.methods.settings import Channels, Commas, Settings
from eegsight.models.architecture import Architecture, Objective
from eegsight.models.schedule import Schedule
from eegsight.targets.spaces import Blur, LatentSpace, backbone

BLUR_WIDTHS = {"sharper": 45, "clip": 51, "softer": 57}  # UBP's; the middle one is the gallery's.


class Pretraining(Schedule):
    transfer: Literal["all", "except-subject-layer", "none"] = "all"
    epochs: int = Field(default=100, ge=1)
    batch_size: int = Field(default=128, ge=2)
    learning_rate: float = Field(default=1e-4, gt=0)
    warmup_epochs: int = Field(default=5, ge=0)
    weight_decay: float = Field(default=0.05, ge=0)
    beta2: float = Field(default=0.95, ge=0, lt=1)
    max_gradient_norm: float | None = Field(default=1, gt=0)
    patience: int | None = Field(default=10, ge=1)
    validation_share: float = Field(default=0.2, gt=0, le=0.5)
    mask_ratio: float = Field(default=0.3, ge=0, lt=1)
    width: int = Field(default=256, ge=8, multiple_of=8)
    depth: int = Field(default=2, ge=1)


class Alignment(Schedule):
    epochs: int = Field(default=150, ge=1)
    batch_size: int = Field(default=1000, ge=2)
    learning_rate: float = Field(default=2e-4, gt=0)
    final_learning_rate: float | None = Field(default=None, ge=0)
    weight_decay: float = Field(default=0.01, ge=0)
    beta1: float = Field(default=0.5, ge=0, lt=1)
    patience: int | None = Field(default=10, ge=1)
    validation_share: float = Field(default=0.045, gt=0, le=0.5)
    single_trials: bool = False
    noise: float = Field(default=0, ge=0)


class ContrastiveSettings(Settings):
    channels: Channels = "all"
    window: Annotated[tuple[float, float], Commas] = (0.0, 1.0)
    sfreq: float = Field(default=250, gt=0)
    keep: Annotated[tuple[float, float] | None, Commas] = None
    captions: str | None = None
    encoder: Architecture = Architecture()
    objective: Objective = Objective()
    pretraining: Pretraining = Pretraining()
    alignment: Alignment = Alignment()

    def spaces(self) -> dict[str, LatentSpace]:
        return {"clip": self.views()["clip"]}

    def views(self) -> dict[str, LatentSpace]:
        space = backbone(self.preset, self.clip_model)
        if not self.objective.blur_prior:
            return {"clip": space}
        return {
            role: space.model_copy(update={"blur": Blur(width=width, foveated=True)})
            for role, width in BLUR_WIDTHS.items()
        }
