"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

import eegsight

Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Out = Annotated[Path, Option(metavar="STUDY", help="The study to create or extend.")]
Images = Annotated[
    Path | None, Option(metavar="DIR", help="The folder with training_images/ and test_images/.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results of the same name.")]


def parse_settings(pairs: list[str] | None) -> dict[str, object]:
    settings: dict[str, object] = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise eegsight.EEGSightError(f"--set {pair} has no value. Write --set {pair}=VALUE.")
        settings[key] = value.strip().strip("[]()")
    return settings
