"""How long and how fast a network trains."""

from pydantic import BaseModel, ConfigDict, Field


class Schedule(BaseModel):
    """AdamW (Adam, without decay) with a learning rate annealed along a cosine, epoch by epoch."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    epochs: int = Field(ge=1)
    batch_size: int = Field(ge=2)
    learning_rate: float = Field(default=5e-4, gt=0)
    final_learning_rate: float = Field(default=1e-6, ge=0)
    weight_decay: float = Field(default=0, ge=0)
