"""The methods by name, and their settings from files and `key=value` pairs."""

import tomllib
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from eegsight.errors import EEGSightError, check_choice, describe_invalid
from eegsight.methods.recipe import Recipe
from eegsight.methods.settings import Settings

# Modules, so that only the chosen method's libraries are imported.
METHODS = {"linear": "eegsight.methods.linear", "tdenet": "eegsight.methods.tdenet"}


def load_recipe(method: str) -> Recipe:
    check_choice("method", method, METHODS)
    return import_module(METHODS[method]).RECIPE


def read_config(path: Path) -> dict[str, Any]:
    """Settings from a TOML, YAML or JSON file."""
    try:
        text = path.read_text("utf-8-sig")
        content = tomllib.loads(text) if path.suffix.lower() == ".toml" else yaml.safe_load(text)
    except (OSError, ValueError, yaml.YAMLError, RecursionError) as error:
        raise EEGSightError(
            f"The settings file {path} cannot be read ({error}). Give TOML, YAML or JSON in UTF-8."
        ) from None
    if not isinstance(content or {}, dict):
        raise EEGSightError(f"{path} holds no settings. Write one `name: value` per line.")
    return content or {}


def build_settings(kind: type[Settings], *layers: Mapping[str, Any]) -> Settings:
    """Merge layers, later ones winning. Keys can be nested or dotted, as in `graph.epochs`."""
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
        check_choice("setting", key, kind.model_fields)
        group = kind.model_fields[key].default
        value = {rest: value} if rest else value
        if not isinstance(group, BaseModel):
            merged[key] = value
        elif isinstance(value, Mapping):
            _merge(type(group), merged.setdefault(key, {}), value)
        else:
            raise EEGSightError(f"{key} is a group of settings. Set one, such as {key}.epochs.")
