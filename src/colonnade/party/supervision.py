"""The label holder's private inputs to training: labels, weights and the holdout."""

import hashlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from colonnade.arrays import Flags, Integers
from colonnade.errors import InputError
from colonnade.models.trees.plan import Targets
from colonnade.party import holdout
from colonnade.tables.labels import Labels, read_dates, read_groups, read_labels, read_weights
from colonnade.tables.table import Table
from colonnade.tables.task import Task

CLASSIFICATION = "classification"  # Binary or multiclass, whichever the label has.
DEFAULT_HOLDOUT = 0.2
LEAST_TRAINING_ROWS = 10

ClassValue = bool | int | float | str


@dataclass(frozen=True, kw_only=True)
class Aim:
    """What the label holder asks to learn. None of it is sent."""

    label: str
    task: str | None
    positive: str | None
    weight: str | None
    group: str | None
    holdout: float | None
    holdout_after: tuple[str, str] | None
    seed: int

    def __post_init__(self) -> None:
        if self.task not in (None, CLASSIFICATION, *Task):
            raise InputError(f"The task must be one of {', '.join(Task)}, not {self.task!r}.")
        if self.holdout is not None and not 0 <= self.holdout < 1:
            raise InputError(f"holdout must be at least 0 and under 1, not {self.holdout}.")
        if self.holdout_after and (self.holdout is not None or self.group is not None):
            raise InputError("--holdout-after sets the holdout alone: drop --holdout and --group.")
        if not isinstance(self.seed, int | np.integer) or not 0 <= self.seed < 2**63:
            raise InputError(f"seed must be a whole number from 0 to 2**63, not {self.seed!r}.")

    @property
    def reserved(self) -> list[str]:
        """Columns that are never features."""
        return [name for name in (self.label, self.weight, self.group) if name is not None]

    @property
    def holds_out(self) -> bool:
        return self.holdout != 0


@dataclass(frozen=True)
class Supervision:
    aim: Aim
    table: Table
    labels: Labels
    everyone: Targets  # For each row of the table.

    @classmethod
    def read(cls, table: Table, aim: Aim) -> "Supervision":
        labels = _read_labels(table, aim)
        weights = np.ones(table.height) if aim.weight is None else read_weights(table, aim.weight)
        seed = _private_seed(int(aim.seed), labels)
        targets = Targets(labels.values, weights, _hold_out(table, aim, labels, seed), seed)
        return cls(aim, table, labels, targets)

    def targets(self, rows: Integers) -> Targets:
        """The targets of the linked rows, unless nothing could be learned or measured on them."""
        every = self.everyone
        ranks = np.argsort(np.argsort(rows))
        linked = Targets(
            every.values[rows], every.weights[rows], every.held_out[rows], every.seed, ranks
        )
        counts = linked.weights > 0
        weighted = "" if counts.all() else " of non-zero weight"
        learned = linked.values[counts & ~linked.held_out]
        if len(learned) < LEAST_TRAINING_ROWS:
            raise self.table.error(
                f"the holdout leaves {len(learned)} of the {len(rows):,} linked rows{weighted} to "
                f"train on, and training needs {LEAST_TRAINING_ROWS}. Hold out fewer."
            )
        if np.ptp(learned) == 0:
            only = (
                self.labels.classes[int(learned[0])] if self.labels.classes else f"{learned[0]:g}"
            )
            raise self.table.error(
                f"all {len(learned):,} linked training rows{weighted} have the label {only!r}, so "
                "there is only one class to learn from. Check which rows the partners have.",
                column=self.aim.label,
            )
        if self.aim.holds_out and not (counts & linked.held_out).any():
            raise self.table.error(
                f"none of the {len(rows):,} linked rows{weighted} is in the holdout, so nothing "
                "could be measured. Hold out more, or pass --holdout 0."
            )
        return linked

    def class_values(self) -> list[ClassValue]:
        """The classes in the label column's own type, for predictions that compare equal to it."""
        cells, names = self.table.column(self.aim.label), self.labels.classes
        if names and (
            cells.dtype.is_integer() or cells.dtype.is_float() or cells.dtype == pl.Boolean
        ):
            first_rows = np.unique(self.labels.values, return_index=True)[1]
            typed: list[ClassValue] = cells.gather(first_rows).to_list()
            return typed
        whole = pl.Series(names, dtype=pl.String).cast(pl.Int64, strict=False)
        if self.table.format != "typed" and whole.cast(pl.String).to_list() == names:
            return list(whole)  # A file has no types, and these are written back as they were.
        return list(names)


def _read_labels(table: Table, aim: Aim) -> Labels:
    task = aim.task
    if task == CLASSIFICATION:
        classes = read_labels(table, aim.label, task=Task.MULTICLASS).classes
        task = Task.BINARY if len(classes) == 2 else Task.MULTICLASS
    return read_labels(table, aim.label, task=Task(task) if task else None, positive=aim.positive)


def _private_seed(seed: int, labels: Labels) -> int:
    """Mix the labels' pattern into the seed, so that a partner who guesses it learns no mask."""
    steps = np.diff(labels.values)
    pattern = np.packbits(steps != 0 if labels.classes else steps > 0)
    return int.from_bytes(hashlib.sha256(seed.to_bytes(8) + pattern.tobytes()).digest())


def _hold_out(table: Table, aim: Aim, labels: Labels, seed: int) -> Flags:
    if not aim.holds_out:
        return np.zeros(table.height, np.bool_)
    fraction = aim.holdout or DEFAULT_HOLDOUT
    if aim.holdout_after is not None:
        column, date = aim.holdout_after
        held_out = holdout.after(read_dates(table, column), date)
        if held_out.all() or not held_out.any():
            which, side = ("every", "training") if held_out.any() else ("no", "the holdout")
            cause = f"{which} row is after {date}, so {side} would be empty. Choose another date."
            raise table.error(cause, column=column)
        return held_out
    if aim.group is not None:
        groups = read_groups(table, aim.group)
        if not groups.any():
            cause = "all rows are in one group, so one side of the holdout would be empty."
            raise table.error(cause, column=aim.group)
        return holdout.by_group(groups, fraction, seed)
    strata = labels.values if labels.classes else np.zeros(table.height)
    return holdout.at_random(strata.astype(np.int64), fraction, seed)
