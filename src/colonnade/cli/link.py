"""`colonnade link`."""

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
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Find the rows that every party has, and show no others."""
    from colonnade.api import linking

    parties = options.parse_parties(party)
    result = linking.link(
        parties,
        id=options.parse_columns(id_columns, parties),
        out=out,
        overwrite=overwrite,
        timeout=timeout,
        monitor=context.obj,
    )
    context.obj.finish(result, describe_linkage(result))
