"""How long and how fast a network trains."""

import math

from pydantic import BaseModel, ConfigDict, Field

MIN_PATIENCE_UPDATES = 160  # MindAlign's 10 epochs of 16 batches.


class Schedule(BaseModel):
    """AdamW (Adam, without decay), with a learning rate set epoch by epoch.

    It rises over `warmup_epochs`, then follows a cosine to `final_learning_rate`; without one, it
    stays. `patience` is in epochs, and applies where there is validation data.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    epochs: int = Field(ge=1)
    batch_size: int = Field(ge=2)
    learning_rate: float = Field(default=5e-4, gt=0)
    final_learning_rate: float | None = Field(default=1e-6, ge=0)
    warmup_epochs: int = Field(default=0, ge=0)
    weight_decay: float = Field(default=0, ge=0)
    beta1: float = Field(default=0.9, ge=0, lt=1)
    beta2: float = Field(default=0.999, ge=0, lt=1)
    max_gradient_norm: float | None = Field(default=None, gt=0)
    patience: int | None = Field(default=None, ge=1)

    def identity(self) -> dict[str, object]:
        """For a cache key, in which a default of 0 and a stored 0.0 must not differ."""
        values = self.model_dump().items()
        return {k: int(v) if isinstance(v, float) and v.is_integer() else v for k, v in values}

    def rate_at(self, epoch: int) -> float:
        warmup = min(self.warmup_epochs, self.epochs // 4)  # Short training is not all warm-up.
        if epoch < warmup:
            return self.learning_rate * (epoch + 1) / warmup
        if self.final_learning_rate is None:
            return self.learning_rate
        share = (1 + math.cos(math.pi * (epoch - warmup) / (self.epochs - warmup))) / 2
        return share * self.learning_rate + (1 - share) * self.final_learning_rate

    def n_batches(self, n_examples: int) -> int:
        """A batch is at most an eighth of the examples, and never a single one."""
        size = max(2, min(self.batch_size, n_examples // 8))
        return max(1, min(math.ceil(n_examples / size), n_examples // 2))

    def n_validation_batches(self, n_examples: int) -> int:
        return math.ceil(n_examples / self.batch_size)

    def epochs_to_wait(self, n_batches: int) -> float:
        if self.patience is None:
            return math.inf
        return max(self.patience, math.ceil(MIN_PATIENCE_UPDATES / n_batches))
