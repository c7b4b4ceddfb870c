"""The parts and the objective of a contrastive encoder. The defaults are MindAlign's."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Architecture(BaseModel):
    """The parts, in the order in which they apply."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    subject_layer: bool = True
    graph: bool = True
    transformer: bool = True
    feed_forward: int = Field(default=512, ge=1)
    transformer_residual: bool = True
    participant_token: bool = False
    spectral_attention: bool = False
    gate: bool = True
    positions: bool = True
    norm: bool = True
    patches: bool = True
    head: bool = True
    head_dropout: float = Field(default=0.5, ge=0, lt=1)


class Objective(BaseModel):
    """What the encoder is aligned with: (1 − text_alpha) · EEG–picture + text_alpha · text loss."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    text_alpha: float = Field(default=0.1, ge=0, lt=1)
    text_pairs_with: Literal["pictures", "eeg"] = "pictures"
    image_head: Literal["joint", "text-only", "none"] = "joint"
    temperature: float = Field(default=0.07, ge=0.01)
    learn_temperature: bool = True
    unit_eeg: bool = True
    blur_prior: bool = False
