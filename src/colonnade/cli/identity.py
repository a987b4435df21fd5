"""Commands for a party's identity and the cards that it trusts."""

import typer

commands = typer.Typer()
