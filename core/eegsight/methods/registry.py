"""The methods by name, and their settings from files and `key=value` pairs."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_args

import numpy as np
import yaml
from pydantic import BaseModel, ValidationError

from eegsight.errors import EEGSightError, check_choice, describe_invalid, require_training_extra
from eegsight.methods.network_settings import NetworkSettings
from eegsight.methods.recipe import Recipe
from eegsight.methods.settings import Settings, TDENetSettings

# Names, so that only the chosen method's libraries are imported.
METHODS = {
    "linear": "linear:RECIPE",
    "tdenet": "tdenet:RECIPE",
    "mindalign": "contrastive:MINDALIGN",
    "dual-teacher": "dual_teacher:RECIPE",
    "linear-contrastive": "baselines:LINEAR",
    "nice": "baselines:NICE",
    "nice++": "baselines:NICE_PLUS_PLUS",
    "atm-s": "baselines:ATM_S",
    "mcrl": "baselines:MCRL",
    "ubp": "baselines:UBP",
}

OF_THE_RUN = ("channels", "window", "sfreq", "band", "protocol", "shortlist", "resamples")


def load_recipe(method: str) -> Recipe:
    check_choice("method", method, METHODS)
    if method != "linear":
        require_training_extra(f"Running {method}")
    return resolve_name(f"eegsight.methods.{METHODS[method]}")


def stream_recipe(settings: TDENetSettings) -> tuple[Recipe, Settings]:
    """The encoder that serves as a stream. It reads TDE-Net's input, and is one model."""
    recipe = load_recipe(settings.stream_encoder or "")
    if not issubclass(recipe.settings, NetworkSettings):
        raise EEGSightError(
            f"{settings.stream_encoder} trains no encoder. Give stream_encoder=dual-teacher, "
            "mindalign or one of its baselines."
        )
    shared = settings.model_dump(
        include={"preset", "seed", "epochs", "clip_model", "clip_features"}
    )
    if settings.preset == "paper":  # There, TDE-Net's model is Stable UnCLIP, and no backbone.
        shared["clip_model"] = None
    if fixed := [key for key in OF_THE_RUN if key in settings.encoder_settings]:
        raise EEGSightError(
            f"The stream's encoder shares TDE-Net's {fixed[0]}. Set {fixed[0]} itself, without "
            "encoder_settings."
        )
    single = {"teachers_alone": False} if "teachers_alone" in recipe.settings.model_fields else {}
    layers = (recipe.defaults, shared, settings.encoder_settings, single)
    return recipe, build_settings(recipe.settings, *layers)


def read_config(path: Path) -> dict[str, Any]:
    """Settings from a TOML, YAML or JSON file."""
    try:
        text = path.read_text("utf-8-sig")
        parsers: dict[str, Any] = {".toml": tomllib.loads, ".json": json.loads}
        content = parsers.get(path.suffix.lower(), yaml.safe_load)(text)
    except (OSError, ValueError, yaml.YAMLError, RecursionError) as error:
        raise EEGSightError(
            f"The settings file {path} cannot be read ({error}). Give TOML, YAML or JSON in UTF-8."
        ) from None
    if not isinstance(content or {}, dict):
        raise EEGSightError(f"{path} holds no settings. Write one `name: value` per line.")
    return content or {}


def build_settings(kind: type[Settings], *layers: Mapping[str, Any]) -> Settings:
    """Merge layers, later ones winning. Keys can be nested or dotted, as in `graph.epochs`.

    A name that only one group has can stand alone, as `text_alpha` does.
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        _merge(kind, merged, layer)
    try:
        return kind.model_validate(merged)
    except ValidationError as error:
        raise EEGSightError(f"Invalid setting {describe_invalid(error)}.") from None


def _merge(kind: type[BaseModel], merged: dict[str, Any], layer: Mapping[str, Any]) -> None:
    for dotted, value in layer.items():
        key, _, rest = str(dotted).strip().lower().replace("-", "_").partition(".")
        if key not in kind.model_fields and len(groups := _groups_with(kind, key)) == 1:
            key, rest = groups[0], key
        check_choice("setting", key, kind.model_fields)
        group = kind.model_fields[key].default
        value = {rest: value} if rest else value
        if isinstance(group, dict) and isinstance(value, Mapping):
            merged.setdefault(key, {}).update(value)
        elif not isinstance(group, BaseModel):
            is_unset = isinstance(value, str) and value in ("", "none", "null")
            plain = value.tolist() if isinstance(value, np.ndarray) else value
            merged[key] = None if is_unset and _may_be_none(kind, key) else plain
        elif isinstance(value, Mapping):
            _merge(type(group), merged.setdefault(key, {}), value)
        else:
            raise EEGSightError(f"{key} is a group of settings. Set one, such as {key}.epochs.")


def _groups_with(kind: type[BaseModel], key: str) -> list[str]:
    groups = {name: type(field.default) for name, field in kind.model_fields.items()}
    return [name for name, group in groups.items() if key in getattr(group, "model_fields", ())]


def _may_be_none(kind: type[BaseModel], key: str) -> bool:
    return type(None) in get_args(kind.model_fields[key].annotation)
