"""The settings that all methods share, and TDE-Net's. Defaults are the paper's."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from eegsight.models.bands import BANDS
from eegsight.models.schedule import Schedule
from eegsight.targets.spaces import PRESETS, LatentSpace, Preset


def _split_commas(value: Any) -> Any:
    if isinstance(value, str) and value not in ("auto", "all"):
        return [part.strip() for part in value.split(",")]
    return value


def _named_band(value: Any) -> Any:
    return BANDS.get(value.lower(), value) if isinstance(value, str) else value


Commas = BeforeValidator(_split_commas)
Files = Annotated[tuple[str | Path, str | Path] | None, Commas]  # Of training and of test pictures.
PATHS = {"clip_model", "vae_model", "dino_model", "captions", "clip_features", "text_features"}
Channels = Annotated[Literal["auto", "all"] | list[str], Commas]


class Settings(BaseModel):
    """What every method has."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    preset: Preset
    seed: int = Field(default=42, ge=0)
    protocol: Literal["within", "across"] = "within"
    channels: Channels = "auto"
    window: Annotated[tuple[float, float], Commas] = (0.0, 0.8)
    sfreq: float = Field(default=100, gt=0)
    band: Annotated[tuple[float, float] | None, Commas, BeforeValidator(_named_band)] = None
    epochs: int | None = Field(default=None, ge=1)
    clip_model: str | None = None
    clip_features: Files = None
    allow_overlap: bool = False
    resamples: int = Field(default=16, ge=0, le=1000)
    shortlist: bool = False
    precision: Literal["float32", "float16"] = "float32"
    save_weights: Literal["none", "small", "all"] = "small"

    def views(self) -> dict[str, LatentSpace]:
        """Every space that the pictures are needed in, by its role."""
        return {"clip": PRESETS[self.preset]["clip"].with_model(self.clip_model)}

    def spaces(self) -> dict[str, LatentSpace]:
        """The views that the method predicts, and the study keeps."""
        return {role: space for role, space in self.views().items() if role in ("clip", "vae")}

    def capped(self, schedule: Schedule) -> Schedule:
        return schedule.model_copy(update={"epochs": min(schedule.epochs, self.epochs or 10**9)})

    def record(self) -> dict[str, Any]:
        """What the study stores and compares. What may be a path stands elsewhere in it."""
        left_out: dict[str, Any] = dict.fromkeys([*PATHS, "decode"], True)
        return self.model_dump(mode="json", exclude=left_out | {"encoder_settings": PATHS})


class LinearSettings(Settings):
    vae: bool = True
    vae_model: str | None = None
    decode: bool = True
    rescale: Literal["model", "batch", "none"] = "model"
    clip_penalty: float = Field(default=1000, ge=0)
    vae_penalty: float = Field(default=0, ge=0)
    development_share: float = Field(default=0.1, gt=0, le=0.5)

    def views(self) -> dict[str, LatentSpace]:
        vae = {"vae": PRESETS[self.preset]["vae"].with_model(self.vae_model)} if self.vae else {}
        return super().views() | vae


class GraphSettings(Schedule):
    epochs: int = Field(default=20, ge=1)
    batch_size: int = Field(default=32, ge=2)
    neighbours: int = Field(default=4, ge=1)
    temperature: float = Field(default=0.5, gt=0)


class SemanticSettings(Schedule):
    epochs: int = Field(default=50, ge=1)
    batch_size: int = Field(default=64, ge=2)
    weight_decay: float = Field(default=0.01, ge=0)


class TDENetSettings(LinearSettings):
    stream_vae_penalty: float = Field(default=1000, ge=0)
    stream_encoder: str | None = None
    encoder_serves: Literal["semantic", "structural", "both"] = "both"
    encoder_settings: dict[str, Any] = {}
    graph: GraphSettings = GraphSettings()
    semantic: SemanticSettings = SemanticSettings()
