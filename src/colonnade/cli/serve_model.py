"""`colonnade serve-model`."""

import typer

commands = typer.Typer()
