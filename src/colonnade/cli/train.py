"""`colonnade train`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from colonnade.cli import options
from colonnade.cli.options import option
from colonnade.report.summaries import describe_training


def train(
    context: typer.Context,
    party: options.Parties,
    label: Annotated[str, option("COLUMN", "What to predict: a column of your own table.")],
    out: Annotated[Path, option("FOLDER", "Where to write the model, in a folder for each party.")],
    id_columns: options.IdColumns = None,
    protection: Annotated[
        str, option("NAME", "What the parties may learn: sealed or labels-only.")
    ] = "sealed",
    model: Annotated[str, option("KIND", "The kind of model: boost.")] = "boost",
    task: Annotated[
        str | None, option("NAME", "binary, multiclass or regression.  [default: from the label]")
    ] = None,
    positive: Annotated[
        str | None, option("CLASS", "The positive class.  [default: the last in sorted order]")
    ] = None,
    trees: Annotated[int | None, option("N", "Boosting rounds.  [default: 30]")] = None,
    depth: Annotated[int | None, option("N", "Levels in a tree.  [default: 5]")] = None,
    bins: Annotated[int | None, option("N", "Bins for each column.  [default: 32]")] = None,
    learning_rate: Annotated[float | None, option("X", "Each tree's step.  [default: 0.3]")] = None,
    l2: Annotated[float | None, option("X", "Penalty on leaf values.  [default: 1]")] = None,
    min_leaf_weight: Annotated[
        float | None, option("X", "Least sum of Hessians in a leaf.  [default: 1]")
    ] = None,
    row_sample: Annotated[
        float | None, option("FRACTION", "Rows that each tree sees.  [default: 1]")
    ] = None,
    column_sample: Annotated[
        float | None, option("FRACTION", "Columns that each tree sees.  [default: 1]")
    ] = None,
    early_stopping: Annotated[
        int | None, option("N", "Stop after N rounds without a better holdout loss.")
    ] = None,
    holdout: Annotated[
        float | None, option("FRACTION", "Rows kept back for the metrics; 0: none.  [default: 0.2]")
    ] = None,
    holdout_after: Annotated[
        str | None, option("COLUMN=DATE", "Keep back the rows after this date instead.")
    ] = None,
    group: Annotated[
        str | None, option("COLUMN", "Keep rows that share this column on one side of the holdout.")
    ] = None,
    weight: Annotated[str | None, option("COLUMN", "Each row's weight.")] = None,
    exclude: Annotated[
        list[str] | None, option("[PARTY=]COLUMNS", "Columns to leave out, at any party.")
    ] = None,
    categorical: Annotated[
        list[str] | None, option("[PARTY=]COLUMNS", "Columns whose numbers are categories.")
    ] = None,
    special: Annotated[
        list[str] | None, option("[COLUMN=]CODES", "Codes such as -999 that get bins of their own.")
    ] = None,
    seed: Annotated[int, option("N", "Fixes the holdout. It is never sent.  [default: 0]")] = 0,
    overwrite: options.Overwrite = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue from the rounds that all parties saved.")
    ] = False,
    dry_run: options.DryRun = False,
    home: options.Home = None,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Train a joint model, and compare it with yours alone."""
    from colonnade.api import training

    parties = options.parse_parties(party)
    settings: dict[str, Any] = {
        "trees": trees,
        "depth": depth,
        "bins": bins,
        "learning_rate": learning_rate,
        "l2": l2,
        "min_leaf_weight": min_leaf_weight,
        "row_sample": row_sample,
        "column_sample": column_sample,
        "early_stopping": early_stopping,
    }
    after = None
    if holdout_after is not None:
        after = options.pair(holdout_after, "--holdout-after", "COLUMN=DATE")
    job = partial(
        training.train,
        parties,
        label,
        out=out,
        id=options.parse_columns(id_columns, parties),
        protection=protection,
        model=model,
        task=task,
        positive=positive,
        holdout=holdout,
        holdout_after=after,
        group=group,
        weight=weight,
        exclude=options.parse_columns(exclude, parties),
        categorical=options.parse_columns(categorical, parties),
        special=options.parse_special(special),
        seed=seed,
        overwrite=overwrite,
        resume=resume,
        home=home,
        timeout=timeout,
        **{name: value for name, value in settings.items() if value is not None},
    )
    context.obj.perform(job, describe_training, dry_run)
