"""`colonnade ledger`."""

from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from colonnade.cli import options
from colonnade.cli.options import option
from colonnade.errors import InputError
from colonnade.report.results import Costs

commands = typer.Typer()
_ledger = typer.Typer()
commands.add_typer(_ledger, name="ledger")

_ROLLBACK = (
    "A ledger that was put back to an earlier state, or rewritten with its owner's key, would "
    "verify too. Keep this hash somewhere else, and give it to a later check with --head."
)


@_ledger.callback(invoke_without_command=True)
def ledger(
    context: typer.Context,
    since: Annotated[str | None, option("YYYY-MM-DD", "The first day to count, in UTC.")] = None,
    until: Annotated[str | None, option("YYYY-MM-DD", "The last day to count.")] = None,
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """List, verify or export the record of who ran what."""
    context.meta["home"] = home  # It may come before the subcommand or after it.
    if context.invoked_subcommand:
        if since or until:
            raise InputError("--since and --until apply to the list only.")
        return
    from colonnade.api.ledgers import ledger_usage
    from colonnade.report.statement import describe_usage

    usage = ledger_usage(since=_day(since, "--since"), until=_day(until, "--until"), home=home)
    rows = [{"caller": key[0], "table": key[1]} | asdict(counts) for key, counts in usage.items()]
    context.obj.say(describe_usage(usage))
    context.obj.emit({"usage": rows} | asdict(Costs()))


@_ledger.command()
def verify(
    context: typer.Context,
    export: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A .jsonl export.  [default: your own ledger]"),
    ] = None,
    card: Annotated[
        Path | None, option("FILE", "The card of the party that signed it.  [default: yours]")
    ] = None,
    head: Annotated[
        str | None, option("HASH", "A hash from an earlier check, which must still be there.")
    ] = None,
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """Check that no entry was changed, removed or moved."""
    from colonnade.api.ledgers import verify_ledger

    found = verify_ledger(export, card=card, head=head, home=home or context.meta["home"])
    whose = f", those about {found.caller}" if found.caller else ""
    context.obj.say(
        f"{found.party}'s ledger verifies. Entries: {found.entries:,}{whose}.\n"
        f"Head: {found.head}\n"
        + ("It has only grown since the hash that you gave." if head else _ROLLBACK)
    )
    context.obj.emit({"verified": True} | asdict(found) | asdict(Costs()))


@_ledger.command()
def export(
    context: typer.Context,
    out: Annotated[Path, option("FILE", "A .csv of jobs, or a .jsonl of signed entries.")],
    caller: Annotated[str | None, option("PARTY", "Only this caller's jobs.")] = None,
    overwrite: options.Overwrite = False,
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """Write the ledger for a spreadsheet, or for a partner to check."""
    from colonnade.api.ledgers import export_ledger

    home = home or context.meta["home"]
    count = export_ledger(out, caller=caller, overwrite=overwrite, home=home)
    context.obj.say(f"Wrote {out}. Records: {count:,}.")
    context.obj.emit({"out": str(out), "records": count} | asdict(Costs()))


def _day(text: str | None, flag: str) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise InputError(f"{flag} takes a date such as 2031-12-31, not {text!r}.") from None
