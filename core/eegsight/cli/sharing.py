"""The command that publishes a study."""

import typer

commands = typer.Typer()
