"""The `eegsight` command. Each subcommand imports its work only when it runs."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import eegsight
from eegsight.cli import downloads, methods, pictures, predictions, recordings, sharing

app = typer.Typer(
    help="Decode and explore what a person saw from their EEG.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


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


for group in (downloads, recordings, methods, pictures, predictions, sharing):
    app.add_typer(group.commands)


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
