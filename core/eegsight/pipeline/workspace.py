"""What a run was asked to do, and what any process builds from that to do its share."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from eegsight.cache import cache_root
from eegsight.data.dataset import Subjects
from eegsight.data.layouts import open_dataset
from eegsight.errors import EEGSightError
from eegsight.methods.registry import read_config
from eegsight.methods.settings import PATHS
from eegsight.pipeline.planning import Plan, make_plan
from eegsight.pipeline.targets import TargetLatents
from eegsight.study.writer import StudyWriter

Layers = tuple[Mapping[str, Any], ...]


@dataclass(frozen=True)
class Request:
    """Paths and settings, small enough to send. `any_gpu` is whether no one card was asked for."""

    method: str = field(compare=False)
    data: Path = field(compare=False)
    images: Path | None = field(compare=False)
    subjects: Subjects = field(compare=False)
    layers: Layers = field(compare=False)
    out: Path = field(compare=False)
    name: str | None = field(compare=False)
    device: str = field(compare=False)
    any_gpu: bool = field(compare=False)
    overwrite: bool = field(compare=False)
    cache: Path = field(default_factory=lambda: cache_root().absolute(), compare=False)
    identity: uuid.UUID = field(default_factory=uuid.uuid4)


class Workspace:
    """Building one checks the data and the settings, and writes nothing."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.dataset = open_dataset(request.data, request.images, request.subjects)
        if self.dataset.stimuli is None:
            raise EEGSightError(
                f"{request.data} holds no single folder with training_images/ and test_images/. "
                "Give it with --images."
            )
        self.stimuli, self.plan = self.dataset.stimuli, self.plan_with()
        self.name = request.name or default_name(request.method, self.plan.settings.model_dump())
        self.kept: dict[str, Any] = {}  # For the jobs of one process to share.

    def plan_with(self, *changes: Mapping[str, Any]) -> Plan:
        request = self.request
        return make_plan(request.method, self.dataset, request.device, *request.layers, *changes)

    @cached_property
    def writer(self) -> StudyWriter:
        origin = "simulated" if self.dataset.simulated else "recorded"
        return StudyWriter(self.request.out, origin, self.stimuli)  # type: ignore[arg-type]

    def latents(self, plan: Plan) -> TargetLatents:
        """Only the latest are kept: they can take gigabytes."""
        if self.kept.get("targets") != plan.targets.identity:
            self.kept.pop("latents", None)
            self.kept |= {"latents": plan.targets.extract(), "targets": plan.targets.identity}
        return self.kept["latents"]

    def release(self) -> None:
        self.kept.clear()


def default_name(method: str, settings: Mapping[str, Any]) -> str:
    adapted = {"calibrate": "calibrated", "finetune": "finetuned"}.get(settings.get("adapt", ""))
    return f"{method}-{adapted or 'across'}" if settings.get("protocol") == "across" else method


def user_layers(
    config: str | Path | None, settings: Mapping[str, Any] | None, **options: str | None
) -> Layers:
    """Later ones win. Paths become absolute, since another process may work elsewhere."""
    given = {key: value for key, value in options.items() if value}
    layers = (read_config(Path(config)) if config else {}, given, settings or {})
    return tuple({key: located(key, value) for key, value in layer.items()} for layer in layers)


def located(key: str, value: Any) -> Any:
    name = str(key).strip().lower().replace("-", "_").rpartition(".")[2]
    if isinstance(value, Mapping):
        return {inner: located(inner, own) for inner, own in value.items()}
    if name not in PATHS or not isinstance(value, str | Path | list | tuple) or value == "concept":
        return value
    if name.endswith("_features") and value not in ("", "none"):
        files = str(value).split(",") if isinstance(value, str | Path) else value
        if not all(isinstance(file, str | Path) for file in files):
            raise EEGSightError(f"{name} takes two files. Save the arrays with np.save first.")
        return [str(absolute(str(file).strip())) for file in files]
    is_path = isinstance(value, Path) or (value and absolute(str(value)).exists())
    return str(absolute(str(value))) if is_path else value


def absolute(path: str | Path) -> Path:
    return Path(path).expanduser().absolute()
