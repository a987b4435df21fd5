"""How `epsilon` is divided, and the noise that each part needs.

Neighbouring tables differ in one linked person's values at all parties. Every step is purely
differentially private, so the parts add up. The holdout is drawn without looking at the data, so a
person is in the trees or in the metric, never both, and those two can each spend the same part.
"""

from dataclasses import dataclass

from colonnade.errors import InputError
from colonnade.models.plan import Plan

_BINS, _FALLBACK = 0.2, 0.02  # Of epsilon. The model has the rest.
_SPLITS, _NODES, _LEAVES = 0.45, 0.15, 0.4  # Of one tree's part.
_MOST_NOISE = 2.0**16  # In records. The rings have room for no more.


@dataclass(frozen=True)
class Budget:
    """Scales are in records, for labels between 0 and 1."""

    plan: Plan

    def __post_init__(self) -> None:
        if self.totals_scale(leaves=False) > _MOST_NOISE:
            raise InputError(
                f"epsilon {self.plan.settings.epsilon:g} is too small for these trees: their "
                f"counts would be off by over {_MOST_NOISE:,.0f} rows. Raise it, or lower --trees "
                "or --depth."
            )

    def bins(self, parties: int) -> float:
        """For all of one party's columns."""
        return _BINS * self.plan.settings.epsilon / parties

    @property
    def _model(self) -> float:
        return (1 - _BINS - _FALLBACK) * self.plan.settings.epsilon

    @property
    def _reach(self) -> int:
        """How far apart, summed over outputs, two labels or two means can be."""
        return min(2, self.plan.outputs)

    @property
    def fallback_scale(self) -> float:
        return self._reach / (_FALLBACK * self.plan.settings.epsilon)

    @property
    def metric_scale(self) -> float:
        return 1 / self._model

    def totals_scale(self, *, leaves: bool) -> float:
        """For a level's counts by node and class: a person leaves one and joins another."""
        settings = self.plan.settings
        return 2 * settings.trees / (self._model * (_LEAVES if leaves else _NODES / settings.depth))

    @property
    def split_scale(self) -> float:
        """For a level's choices. Each costs twice its sensitivity, and a person can touch two."""
        settings = self.plan.settings
        return 4 * self._reach * settings.trees * settings.depth / (self._model * _SPLITS)
