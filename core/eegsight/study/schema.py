"""The manifest: what a study holds, and in which files. `docs/study-format.md` has the arrays."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from eegsight.data.stimuli import Licence
from eegsight.errors import EEGSightError, describe_invalid
from eegsight.study.decodes import DecodeEntry
from eegsight.study.entry import Entry, File
from eegsight.targets.spaces import LatentSpace

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
WARNING = "Warning:"  # A note that starts so is shown on every page.
Origin = Literal["simulated", "recorded"]


class GalleryEntry(Entry):
    count: int
    fingerprint: str
    table: File
    thumbnails: File
    pictures: File | None = None


class SpaceEntry(Entry):
    space: LatentSpace
    shape: tuple[int, ...]
    arrays: File


class EvokedEntry(Entry):
    channels: list[str]
    sfreq: float
    tmin: float
    repetitions: int
    fingerprint: str
    arrays: File


class ResultEntry(Entry):
    """One method's outcome for one participant."""

    fingerprint: str
    repetitions: int | None = None
    channels: list[str] = []
    window: tuple[float, float] | None = None
    sfreq: float | None = None
    fitted_on: list[str] = []
    notes: list[str] = []
    arrays: File | None = None
    evoked: str | None = None  # Its key in the manifest, unless that is the participant's name.
    trust: File | None = None
    weights: File | None = None
    decodes: dict[str, DecodeEntry] = {}
    sweeps: dict[str, File] = {}


class Fusion(Entry):
    alpha: float = Field(ge=0, le=1)
    chosen_on: list[str]


class Arm(Entry):
    """Per space, one stream, or the anchor and the stream that α fuses it with."""

    label: str
    streams: dict[str, list[str]]
    fusion: dict[str, Fusion] = {}  # Only where it fuses another stream than the main arm does.


class CaptionsEntry(Entry):
    source: str
    fingerprint: str
    test: list[str]
    arrays: File | None = None


class Cell(Entry):
    """One point of a sweep: the settings that it changes, or why the data cannot give it."""

    key: str  # Names its arrays.
    settings: dict[str, Any]
    n_captions: int | None = None
    skipped: str | None = None


class MethodEntry(Entry):
    recipe: str
    protocol: Literal[
        "within-participant",
        "cross-participant",
        "cross-participant, calibrated",
        "cross-participant, fine-tuned",
        "imported",
    ]
    settings: dict[str, Any]
    versions: dict[str, str]
    spaces: dict[str, str]
    views: dict[str, LatentSpace] = {}  # Further spaces that it learned from.
    arms: dict[str, Arm]  # The last one is the method proper.
    fusion: dict[str, Fusion] = {}
    captions: CaptionsEntry | None = None
    ceilings: dict[str, DecodeEntry] = {}  # By decoder: pictures from the true latents.
    sweeps: dict[str, dict[str, Cell]] = {}
    results: dict[str, ResultEntry] = {}

    @property
    def main_arm(self) -> str:
        return list(self.arms)[-1]

    def streams(self, space: str) -> list[str]:
        """Every stream of a space, in the order of the stored products and covariances."""
        return sorted({name for arm in self.arms.values() for name in arm.streams.get(space, ())})


class Manifest(Entry):
    format_version: int = FORMAT_VERSION
    origin: Origin
    licence: Licence
    test: GalleryEntry
    train: GalleryEntry | None = None
    spaces: dict[str, SpaceEntry] = {}
    evoked: dict[str, EvokedEntry] = {}
    methods: dict[str, MethodEntry] = {}


def read_manifest(study: Path) -> Manifest:
    path = study / MANIFEST_FILE
    if not path.is_file():
        raise EEGSightError(
            f"{study} is not a study: it has no {MANIFEST_FILE}. "
            "Give the folder that `eegsight run` or `eegsight import` wrote with --out."
        )
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise EEGSightError(
                f"{study} has format version {content['format_version']}, and this EEGSight reads "
                f"up to {FORMAT_VERSION}. Update EEGSight."
            )
        return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = describe_invalid(error) if isinstance(error, ValidationError) else repr(error)
        raise EEGSightError(f"{path} is damaged ({cause}). Restore it from a copy.") from None
