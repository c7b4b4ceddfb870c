"""The command that publishes a study."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import eegsight

commands = typer.Typer()


@commands.command()
def share(
    study: Path,
    kind: Annotated[str, Option("--as", metavar="KIND", help="static, docker or gradio.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or an earlier export.")],
    push: Annotated[
        str | None, Option(metavar="OWNER/NAME", help="Upload it as this Hugging Face Space.")
    ] = None,
    public: Annotated[bool, Option("--public", help="Let everyone see the Space.")] = False,
    include: Annotated[
        str | None,
        Option(help="eeg, pictures or both: what is left out unless you may publish it."),
    ] = None,
    methods: Annotated[str | None, Option(help="Names, with commas. All by default.")] = None,
    title: Annotated[str, Option(help="Of the page and the Space.")] = "EEGSight",
) -> None:
    """Export a study as a web page, a Docker app or a Gradio app."""
    print(
        eegsight.share(
            study,
            out,
            kind=kind,
            push=push,
            public=public,
            include=include,
            methods=methods,
            title=title,
        )
    )
