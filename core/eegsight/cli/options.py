"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Out = Annotated[Path, Option(metavar="STUDY", help="The study to create or extend.")]
Images = Annotated[
    Path | None, Option(metavar="DIR", help="The folder with training_images/ and test_images/.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results of the same name.")]
