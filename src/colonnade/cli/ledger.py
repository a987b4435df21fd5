"""`colonnade ledger`."""

import typer

commands = typer.Typer()
