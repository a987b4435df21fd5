"""`colonnade link`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from colonnade.cli import options
from colonnade.cli.options import option
from colonnade.report.summaries import describe_linkage


def link(
    context: typer.Context,
    party: options.Parties,
    out: Annotated[Path, option("FOLDER", "Where to write pairs.csv.")],
    id_columns: options.IdColumns = None,
    overwrite: options.Overwrite = False,
    dry_run: options.DryRun = False,
    home: options.Home = None,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Find the rows that every party has, and show no others."""
    from colonnade.api import linking

    parties = options.parse_parties(party)
    job = partial(
        linking.link,
        parties,
        id=options.parse_columns(id_columns, parties),
        out=out,
        overwrite=overwrite,
        home=home,
        timeout=timeout,
    )
    context.obj.perform(job, describe_linkage, dry_run)
