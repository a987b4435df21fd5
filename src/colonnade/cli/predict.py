"""`colonnade predict`."""

from pathlib import Path
from typing import Annotated

import typer

from colonnade.cli import options
from colonnade.cli.options import option
from colonnade.report.summaries import describe_prediction


def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The folder that train wrote.")],
    party: options.Parties,
    out: Annotated[Path, option("FILE", "Where to write the scores, as CSV.")],
    id_columns: options.IdColumns = None,
    allow_low_overlap: Annotated[
        bool,
        typer.Option(
            "--allow-low-overlap", help="Score a batch that links far less than training did."
        ),
    ] = False,
    overwrite: options.Overwrite = False,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Score every row of your table with a trained model."""
    from colonnade.api import prediction

    parties = options.parse_parties(party)
    result = prediction.predict(
        model,
        parties,
        id=options.parse_columns(id_columns, parties),
        out=out,
        allow_low_overlap=allow_low_overlap,
        overwrite=overwrite,
        timeout=timeout,
        monitor=context.obj,
    )
    context.obj.finish(result, describe_prediction(result))
