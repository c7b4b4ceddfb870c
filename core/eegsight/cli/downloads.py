"""The command that fetches public data sets."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import eegsight
from eegsight.cli.options import Json

commands = typer.Typer()


@commands.command()
def download(
    dataset: Annotated[
        str,
        Argument(
            help="things-eeg2 (17 channels), things-eeg2-63ch, things-eeg2-250hz, "
            "things-eeg2-raw, things-eeg2-pictures or things-meg."
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A folder for this data set alone.")],
    subjects: Annotated[str | None, Option(help="As in 1,2 or 1-3. All by default.")] = None,
    pictures: Annotated[bool, Option(help="Fetch THINGS-EEG2's pictures too.")] = True,
    mirror: Annotated[
        list[str] | None,
        Option(
            metavar="URL",
            help="Another server. HOST=URL replaces only osf, figshare, huggingface or openneuro.",
        ),
    ] = None,
    retries: Annotated[int, Option(min=0, help="Repeats of a request that gets no further.")] = 5,
    dry_run: Annotated[bool, Option("--dry-run", help="Only state the licence and size.")] = False,
    as_json: Json = False,
) -> None:
    """Fetch a public data set's recordings and pictures. Repeat the command to resume."""
    summary = eegsight.download(
        dataset, out, subjects, pictures=pictures, mirror=mirror, retries=retries, dry_run=dry_run
    )
    if as_json:
        print(json.dumps(summary, indent=1))
