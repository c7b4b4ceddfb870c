"""The settings of the contrastive methods. MindAlign's baselines are other values of its own."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from eegsight.methods.settings import Channels, Commas, Files, Settings
from eegsight.models.architecture import Architecture, Objective
from eegsight.models.schedule import Schedule
from eegsight.targets.spaces import Blur, LatentSpace, backbone

BLUR_WIDTHS = {"sharper": 45, "clip": 51, "softer": 57}  # UBP's; the middle one is the gallery's.

# Per preset: the blur bank's widths, and DINOv2's model and number of early blocks.
TEACHERS = {
    "paper": (tuple(range(3, 64, 6)), "facebook/dinov2-large", 15),
    "laptop": ((21, 39, 63), "facebook/dinov2-small", 8),
}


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


class NetworkSettings(Settings):
    """What every contrastive method has."""

    channels: Channels = "all"
    window: Annotated[tuple[float, float], Commas] = (0.0, 1.0)
    sfreq: float = Field(default=250, gt=0)
    keep: Annotated[tuple[float, float] | None, Commas] = None
    adapt: Literal["none", "calibrate", "finetune"] = "none"
    adapt_minutes: float | None = Field(default=None, gt=0)
    trial_seconds: float = Field(default=0.2, gt=0)
    alignment: Alignment = Alignment()

    @model_validator(mode="after")
    def _adapts_to_a_newcomer(self) -> Self:
        if self.adapt != "none" and self.protocol != "across":
            raise ValueError("adapt needs --protocol across, where the participant is new")
        return self


class ContrastiveSettings(NetworkSettings):
    captions: str | None = None
    text_features: Files = None
    always_transfer: bool | None = None
    encoder: Architecture = Architecture()
    objective: Objective = Objective()
    pretraining: Pretraining = Pretraining()

    def views(self) -> dict[str, LatentSpace]:
        space = backbone(self.preset, self.clip_model)
        if not self.objective.blur_prior:
            return {"clip": space}
        return {
            role: space.model_copy(update={"blur": Blur(widths=(width,), foveated=True)})
            for role, width in BLUR_WIDTHS.items()
        }


class DualTeacherAlignment(Alignment):
    epochs: int = Field(default=250, ge=1)
    batch_size: int = Field(default=1024, ge=2)
    learning_rate: float = Field(default=1e-3, gt=0)
    final_learning_rate: float | None = Field(default=0, ge=0)
    warmup_epochs: int = Field(default=10, ge=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    beta1: float = Field(default=0.9, ge=0, lt=1)
    patience: int | None = Field(default=None, ge=1)
    validation_share: float = Field(default=0.05, gt=0, le=0.5)


class DualTeacherSettings(NetworkSettings):
    dino_model: str | None = None
    dino_blocks: int | None = Field(default=None, ge=1)
    modality: Literal["auto", "eeg", "meg"] = "auto"
    teachers_alone: bool = True
    alignment: DualTeacherAlignment = DualTeacherAlignment()

    @property
    def teacher_sizes(self) -> tuple[tuple[int, ...], int]:
        """The widths of the blurs beside the sharp picture, and the number of DINOv2's blocks."""
        widths, _, blocks = TEACHERS[self.preset]
        return widths, self.dino_blocks or blocks

    def views(self) -> dict[str, LatentSpace]:
        clip, (widths, blocks) = backbone("laptop", self.clip_model), self.teacher_sizes
        model = TEACHERS[self.preset][1]
        dino = LatentSpace(kind="dinov2", model=model, layer="class tokens", blocks=blocks)
        return {
            "clip": clip,
            "blur": clip.model_copy(update={"blur": Blur(widths=widths)}),
            "dino": dino.with_model(self.dino_model),
        }
