"""The settings of `preprocess`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    model_validator,
)

from eegsight.errors import EEGSightError, check_choice, describe_invalid
from eegsight.names import split_names

_KEYWORDS = ("auto", "all", "posterior", "average")


def _as_typed(value: Any) -> Any:
    word = value.strip().casefold() if isinstance(value, str) else ""
    return None if word in ("none", "off") else word if word in _KEYWORDS else value


def _as_names(value: Any) -> Any:
    value = _as_typed(value)
    if isinstance(value, str) and value not in _KEYWORDS:
        return split_names(value)
    return value


Typed, Names = BeforeValidator(_as_typed), BeforeValidator(_as_names)
SomeNames = Annotated[list[str], Field(min_length=1)]


class PreprocessingSettings(BaseModel):
    """Frequencies are in Hz, times in seconds and `reject` in µV. None switches a step off.

    `published` chooses the resampler, the repetitions and the covariance of THINGS-EEG2's authors.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    channels: Annotated[Literal["all", "posterior"] | SomeNames, Names] = "all"
    montage: str | None = None
    highpass: Annotated[PositiveFloat | None, Typed] = 0.1
    lowpass: Annotated[PositiveFloat | None, Typed] = 40.0
    bads: Annotated[Literal["auto"] | list[str] | None, Names] = "auto"
    reference: Annotated[Literal["auto", "average"] | SomeNames | None, Names] = "auto"
    tmin: float = Field(default=-0.2, ge=-10)
    tmax: float = Field(default=0.8, le=10)
    baseline: bool = True
    reject: Annotated[Literal["auto"] | PositiveFloat | None, Typed] = "auto"
    sfreq: Annotated[Annotated[float, Field(ge=10)] | None, Typed] = 250.0
    whiten: bool = True
    test_share: float = Field(default=0.2, gt=0, lt=1)
    seed: int = Field(default=0, ge=0)
    published: bool = False

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.tmin >= self.tmax:
            raise ValueError("tmin must lie before tmax")
        if self.highpass and self.lowpass and self.highpass >= self.lowpass:
            raise ValueError("highpass must lie below lowpass")
        return self


THINGS_EEG2_STEPS = {
    **dict.fromkeys(("highpass", "lowpass", "bads", "reference", "reject")),
    "channels": "posterior",
    "sfreq": 100,
    "published": True,
}


def build_settings(*layers: Mapping[str, Any]) -> PreprocessingSettings:
    """Merge layers over the defaults, later ones winning."""
    merged = {name: value for layer in layers for name, value in layer.items()}
    for name in merged:
        check_choice("preprocessing setting", name, PreprocessingSettings.model_fields)
    try:
        return PreprocessingSettings.model_validate(merged)
    except ValidationError as error:
        raise EEGSightError(f"Invalid setting {describe_invalid(error)}.") from None
