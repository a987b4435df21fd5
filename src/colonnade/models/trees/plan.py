"""What the parties agree on before they grow trees, and what the label holder keeps to itself."""

from dataclasses import dataclass

import msgspec

from colonnade.arrays import Flags, Integers, Reals
from colonnade.errors import InputError
from colonnade.mpc.disclosure import Protection
from colonnade.tables.task import MAX_CLASSES, Task

_RANGES = {
    "trees": (1, 5000),
    "depth": (1, 10),
    "bins": (2, 255),
    "learning_rate": (0.001, 1),
    "l2": (0.01, 10_000),
    "min_leaf_weight": (0.01, 1_000_000),
    "row_sample": (0.01, 1),
    "column_sample": (0.01, 1),
    "early_stopping": (0, 5000),
}


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How to boost. Every party learns these."""

    trees: int = 30  # Rounds: with more than two classes, each grows one tree a class.
    depth: int = 5
    bins: int = 32
    learning_rate: float = 0.3
    l2: float = 1.0
    min_leaf_weight: float = 1.0  # The least sum of Hessians in a leaf.
    row_sample: float = 1.0
    column_sample: float = 1.0
    early_stopping: int = 0  # Rounds without a better holdout loss; 0 never stops.

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not low <= (value := getattr(self, name)) <= high:
                spoken = name.replace("_", " ")
                raise InputError(f"{spoken} must be between {low} and {high}, not {value}.")


class Plan(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The public description of one training run."""

    protection: Protection
    task: Task
    classes: int  # 0 for regression.
    weighted: bool  # Whether rows have weights; the weights stay private.
    scores_holdout: bool  # Whether some rows are held out; which ones stays private.
    settings: Settings

    def __post_init__(self) -> None:
        low, high = {Task.BINARY: (2, 2), Task.MULTICLASS: (2, MAX_CLASSES)}.get(self.task, (0, 0))
        if not low <= self.classes <= high:
            raise InputError(f"A {self.task} task cannot have {self.classes} classes.")

    @property
    def outputs(self) -> int:
        """Margins a row, and so trees a round."""
        return self.classes if self.task is Task.MULTICLASS else 1


@dataclass(frozen=True)
class Targets:
    """The label holder's private inputs, one entry for each training or held-out row."""

    values: Reals  # The class's index, or the number to predict.
    weights: Reals  # Relative: they are rescaled to a mean of one.
    held_out: Flags
    seed: int
    # Each row's rank in the caller's table, so that sampling does not follow the link's order.
    ranks: Integers | None = None
