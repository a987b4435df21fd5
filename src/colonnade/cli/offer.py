"""Commands that write a party's policy."""

import typer

commands = typer.Typer()
