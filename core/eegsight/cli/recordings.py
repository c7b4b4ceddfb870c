"""Commands that read, prepare and simulate recordings."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import eegsight
from eegsight.cli.options import Device, Images, Json

commands = typer.Typer()


@commands.command()
def inspect(data: Path, images: Images = None, as_json: Json = False) -> None:
    """Say what a folder of recordings holds."""
    from eegsight.cli.output import show_inspection

    show_inspection(eegsight.inspect(data, images), as_json)


@commands.command()
def simulate(
    pictures: Annotated[Path, Option(metavar="DIR", help="Pictures, in a folder per concept.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder.")],
    subjects: Annotated[int, Option(help="How many participants.")] = 4,
    repetitions: Annotated[int, Option(help="Per training picture.")] = 4,
    test_repetitions: Annotated[int, Option(help="Per test picture.")] = 80,
    noise: Annotated[float, Option(help="Background amplitude, relative to the default.")] = 1.0,
    seed: int = 0,
    network: Annotated[str | None, Option(help="A timm model: hub id or folder.")] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Write simulated participants in the THINGS-EEG2 layout."""
    from eegsight.cli.output import show_inspection

    eegsight.simulate(
        pictures,
        out,
        subjects=subjects,
        repetitions=repetitions,
        test_repetitions=test_repetitions,
        noise=noise,
        seed=seed,
        network=network,
        device=device,
    )
    show_inspection(eegsight.inspect(out), as_json)
