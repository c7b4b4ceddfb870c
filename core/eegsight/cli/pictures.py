"""Commands that bring in, generate, score and report on reconstructions."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import eegsight
from eegsight.cli.options import Json, Out, Overwrite

commands = typer.Typer()


@commands.command("import")
def import_latents(
    predicted: Annotated[str, Option(metavar="FILE[:KEY]", help="Predicted latents.")],
    targets: Annotated[str, Option(metavar="FILE[:KEY]", help="The pictures' true latents.")],
    images: Annotated[Path, Option(metavar="DIR", help="The test pictures, in row order.")],
    out: Out,
    name: Annotated[str, Option(help="The method's name in the study.")] = "imported",
    subject: Annotated[str, Option(help="The participant's number or name.")] = "sub-01",
    repetitions: Annotated[int | None, Option(min=1, help="Trials averaged per row.")] = None,
    simulated: Annotated[bool, Option("--simulated", help="The EEG was simulated.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make a study of another code base's latents (.npy, .npz, .pt or .safetensors)."""
    from eegsight.cli.output import show_scores

    study = eegsight.import_latents(
        predicted,
        targets,
        images,
        out,
        name=name,
        subject=subject,
        repetitions=repetitions,
        simulated=simulated,
        overwrite=overwrite,
    )
    show_scores(eegsight.score(study), as_json)
