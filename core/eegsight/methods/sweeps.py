"""MindAlign's ablations and analyses. Each cell of a sweep is a change of settings."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eegsight.data.regions import REGIONS
from eegsight.errors import EEGSightError, check_choice
from eegsight.methods.network_settings import ContrastiveSettings, NetworkSettings
from eegsight.methods.settings import Settings
from eegsight.models.bands import BANDS

Cells = dict[str, dict[str, Any]]
STEP_SECONDS = 0.1
WINDOWS = ("cumulative", "post-onset", "sliding")
MODULES = {
    "subject_layer": "subject layer",
    "graph": "graph attention",
    "transformer": "transformer",
    "spectral_attention": "spectral attention",
    "gate": "channel gate",
    "positions": "position prior",
    "patches": "convolutions",
}
# The setting that each sweep varies, and its values unless others are given.
VARIED: dict[str, tuple[str, tuple[Any, ...]]] = {
    "transfer": ("pretraining.transfer", ("none", "except-subject-layer", "all")),
    "decoder-width": ("pretraining.width", (128, 256, 512)),
    "decoder-depth": ("pretraining.depth", (1, 2, 4)),
    "mask-ratio": ("pretraining.mask_ratio", (0.15, 0.3, 0.5, 0.75)),
    "text-alpha": ("objective.text_alpha", (0, 0.1, 0.3, 0.5, 0.7)),
    "backbone": ("clip_model", ()),
    "captions": ("captions", ()),
    "regions": ("channels", tuple(REGIONS)),
    "bands": ("band", tuple(BANDS)),
}
GROUPS = {"windows": WINDOWS, "decoder": ("decoder-width", "decoder-depth", "mask-ratio")}
OF_THE_SIGNAL = (*WINDOWS, "regions", "bands")
SWEEPS = ("modules", *VARIED, *WINDOWS, "adaptation")
MINUTES = (1, 2, 5, 10, 20, 50, 100)
ADAPTATIONS = {"calibrate": "calibrated", "finetune": "fine-tuned"}


def members(name: str, values: Sequence[Any] | None) -> tuple[str, ...]:
    """The sweeps that a name stands for."""
    check_choice("sweep", name, (*SWEEPS, *GROUPS))
    if values and name not in (*VARIED, "adaptation"):
        raise EEGSightError(f"The {name} sweep takes no --values. These do: {', '.join(VARIED)}.")
    return GROUPS.get(name, (name,))


def cells(
    sweep: str,
    settings: Settings,
    window: tuple[float, float],
    n_trials: int,
    values: Sequence[Any] | None,
) -> Cells:
    """Each cell's label and changes. The method reads `window`; a participant has `n_trials`."""
    is_network = isinstance(settings, NetworkSettings)
    if sweep in WINDOWS:
        return {
            f"{1000 * start:.0f}–{1000 * stop:.0f} ms": {
                "keep" if is_network else "window": (start, stop)
            }
            for start, stop in _windows(sweep, *window)
        }
    if sweep == "adaptation":
        assert isinstance(settings, NetworkSettings)  # No other method runs across participants.
        return _adaptations(n_trials * settings.trial_seconds / 60, values or MINUTES)
    if sweep not in OF_THE_SIGNAL:
        _check_applies(sweep, settings)
    if sweep == "modules":
        assert isinstance(settings, ContrastiveSettings)
        present = (part for part in MODULES if getattr(settings.encoder, part))
        return {f"without {MODULES[part]}": {f"encoder.{part}": False} for part in present}
    setting, defaults = VARIED[sweep]
    if not (values := values or defaults):
        kinds = "models by hub id or folder" if sweep == "backbone" else "caption files, or concept"
        raise EEGSightError(f"The {sweep} sweep needs --values: {kinds}, separated by commas.")
    # A study of pretraining must see its effect, also where that is harmful.
    forced = {"always_transfer": True} if setting.startswith("pretraining.") else {}
    found = {_label(sweep, value): {setting: _value(sweep, value)} | forced for value in values}
    if len(found) < len(set(map(str, values))):
        raise EEGSightError("Two of these --values have the same name. Rename one of them.")
    return found


def _check_applies(sweep: str, settings: Settings) -> None:
    if not isinstance(settings, ContrastiveSettings):
        raise EEGSightError(
            f"The {sweep} sweep needs --method mindalign or one of its baselines. With others, "
            "sweep windows, regions or bands."
        )
    if sweep in GROUPS["decoder"] and settings.pretraining.transfer == "none":
        raise EEGSightError(
            f"This method has no pretraining, so the {sweep} sweep would change nothing. "
            "Use --method mindalign."
        )


def _adaptations(available: float, minutes: Sequence[Any]) -> Cells:
    try:
        amounts = [*sorted({m for m in map(float, minutes) if m < available}), available]
    except ValueError:
        raise EEGSightError(
            "The adaptation sweep's --values are minutes, such as 1,5,10."
        ) from None
    return {
        f"{label}, {amount:.3g} min": {"adapt": kind, "adapt_minutes": amount}
        for kind, label in ADAPTATIONS.items()
        for amount in amounts
    }


def _windows(kind: str, start: float, stop: float) -> list[tuple[float, float]]:
    count = max(1, math.floor((stop - start) / STEP_SECONDS + 0.5))
    edges = [round(start + index * STEP_SECONDS, 6) for index in range(count)] + [stop]
    starts = [start] * count if kind == "cumulative" else edges[:-1]
    return list(zip(starts, [stop] * count if kind == "post-onset" else edges[1:], strict=True))


def _label(sweep: str, value: Any) -> str:
    """Never a path, which a study must not hold."""
    path = Path(str(value)).expanduser()
    is_local = sweep == "captions" or (sweep == "backbone" and path.exists())
    return path.resolve().name if is_local else str(value)


def _value(sweep: str, value: Any) -> Any:
    """Commas separate the cells, so within one, a band is `8-13` and electrodes are `O1+O2`."""
    if sweep in ("bands", "regions") and isinstance(value, str):
        return value.replace("-" if sweep == "bands" else "+", ",")
    return str(value) if isinstance(value, Path) else value
