"""Commands that fit methods and score them."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import eegsight
from eegsight.cli.options import Device, Images, Json, Out, Overwrite

commands = typer.Typer()


@commands.command()
def run(
    method: Annotated[str, Argument(help="linear or tdenet.")],
    data: Annotated[Path, Option(metavar="DIR", help="The recordings.")],
    out: Out,
    images: Images = None,
    subjects: Annotated[str | None, Option(help="For example 1,2. All by default.")] = None,
    preset: Annotated[str | None, Option(help="paper (default with a GPU) or laptop.")] = None,
    config: Annotated[Path | None, Option(help="Settings as TOML, YAML or JSON.")] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="Such as epochs=5, or vae=false for a quick run."
        ),
    ] = None,
    name: Annotated[str | None, Option(help="Its name in the study; METHOD by default.")] = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Fit a method and add it to a study. The same command continues after an interruption."""
    from eegsight.cli.output import show_scores

    study = eegsight.run(
        method,
        data,
        out,
        images=images,
        subjects=subjects,
        preset=preset,
        config=config,
        settings=_parse_settings(settings or []),
        name=name,
        device=device,
        overwrite=overwrite,
    )
    show_scores(eegsight.score(study), as_json, means_only=True)


@commands.command()
def score(
    study: Path,
    everything: Annotated[
        bool, Option("--all", help="Add ranks, smaller galleries and controls.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Print a study's scores."""
    from eegsight.cli.output import show_scores

    show_scores(eegsight.score(study, everything=everything), as_json)


def _parse_settings(pairs: list[str]) -> dict[str, object]:
    settings: dict[str, object] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise eegsight.EEGSightError(f"--set {pair} has no value. Write --set {pair}=VALUE.")
        settings[key] = value.strip().strip("[]()")
    return settings
