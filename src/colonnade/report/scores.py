"""The table that a prediction gives back."""

import numpy as np
import polars as pl

from colonnade.arrays import Integers, Reals
from colonnade.errors import InputError
from colonnade.models.linear.scorecard import points_of
from colonnade.models.metrics import decide, probabilities
from colonnade.models.plan import Plan
from colonnade.party.store import HolderPart


def score_table(
    ids: pl.DataFrame, plan: Plan, holder: HolderPart, margins: Reals, linked_rows: Integers
) -> pl.DataFrame:
    """The ids as typed, `prediction`, any probabilities and points, and `linked`."""
    linked = np.zeros(ids.height, np.bool_)
    linked[linked_rows] = True
    if not plan.task.has_classes:
        columns = [
            pl.Series("prediction", np.exp(margins[:, 0]) if plan.task.log_link else margins[:, 0])
        ]
    else:
        joint, alone = holder.joint_calibration, holder.fallback_calibration
        margins = np.where(linked[:, None], joint.apply(margins), alone.apply(margins))
        chances = probabilities(plan.task, margins)
        best = decide(chances, holder.class_weights)
        columns = [pl.Series("prediction", holder.class_values).gather(best)]
        if len(holder.classes) == 2:
            columns.append(pl.Series("probability", chances[:, 1]))
        else:
            for name, column in zip(holder.classes, chances.T, strict=True):
                columns.append(pl.Series(f"probability_{name}", column))
    if plan.settings.scorecard:
        columns.append(pl.Series("points", points_of(margins[:, 0])))
    columns.append(pl.Series("linked", linked))
    for cells in columns:
        if cells.name in ids.columns:
            raise InputError(f"The scores need the name {cells.name!r}. Rename that id column.")
    return ids.hstack(columns)
