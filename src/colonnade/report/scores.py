"""The table that a prediction gives back."""

import numpy as np
import polars as pl

from colonnade.arrays import Integers, Reals
from colonnade.errors import InputError
from colonnade.party.store import HolderPart
from colonnade.report.metrics import probabilities
from colonnade.tables.task import Task


def score_table(
    ids: pl.DataFrame, task: Task, holder: HolderPart, margins: Reals, linked_rows: Integers
) -> pl.DataFrame:
    """The ids as typed, `prediction`, any probabilities, and `linked`."""
    if task is Task.REGRESSION:
        columns = [pl.Series("prediction", margins[:, 0])]
    else:
        chances = probabilities(task, margins)
        columns = [pl.Series("prediction", holder.class_values).gather(chances.argmax(axis=1))]
        if len(holder.classes) == 2:
            columns.append(pl.Series("probability", chances[:, 1]))
        else:
            for name, column in zip(holder.classes, chances.T, strict=True):
                columns.append(pl.Series(f"probability_{name}", column))
    linked = np.zeros(ids.height, np.bool_)
    linked[linked_rows] = True
    columns.append(pl.Series("linked", linked))
    for cells in columns:
        if cells.name in ids.columns:
            raise InputError(f"The scores need the name {cells.name!r}. Rename that id column.")
    return ids.hstack(columns)
