"""The `eegsight` command. Each subcommand imports its work only when it runs."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import eegsight

app = typer.Typer(
    help="Decode and explore what a person saw from their EEG.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Out = Annotated[Path, Option(metavar="STUDY", help="The study to create or extend.")]
Images = Annotated[
    Path | None, Option(metavar="DIR", help="The folder with training_images/ and test_images/.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results of the same name.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(eegsight.__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command("app")
def open_app(
    studies: Annotated[list[Path] | None, Argument(help="The demo by default.")] = None,
    port: Annotated[int | None, Option(help="The first free one from 8501 by default.")] = None,
    browser: Annotated[bool, Option(help="Open a browser tab.")] = True,
) -> None:
    """Explore studies in the browser."""
    from eegsight.cli.launcher import launch

    launch(studies or [], port, browser)


@app.command()
def inspect(data: Path, images: Images = None, as_json: Json = False) -> None:
    """Say what a folder of recordings holds."""
    from eegsight.cli.output import show_inspection

    show_inspection(eegsight.inspect(data, images), as_json)


@app.command()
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


@app.command()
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


@app.command("import")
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


@app.command()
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


def main() -> None:
    import logging

    log = logging.getLogger("eegsight")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # diffusers passes this argument on every load; a user can do nothing about it.
    warnings.filterwarnings("ignore", "The `local_dir_use_symlinks` argument")
    try:
        app()
    except Exception as error:
        from eegsight.errors import explain

        if (message := explain(error)) is None:
            raise
        sys.exit(f"Error: {message}")
