"""The command that fetches public data sets."""

import typer

commands = typer.Typer()
