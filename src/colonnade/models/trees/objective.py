"""The label holder's view of what is being learnt: scaled labels, weights and losses. All local."""

import math

import numpy as np

from colonnade.arrays import Flags, Reals
from colonnade.errors import InputError
from colonnade.models.trees.plan import Plan, Targets
from colonnade.tables.task import Task

_BASE_BOUND = 32  # Log-odds of the rarest class that any table could hold.


def leaf_bound(plan: Plan, records: int) -> float:
    """A public cap on leaves. No unweighted label lies further than sqrt(n) deviations out."""
    return min(4096, 1.5 * math.sqrt(records)) if plan.task is Task.REGRESSION else 8


def margin_bound(plan: Plan, records: int) -> float:
    return _BASE_BOUND + 1.01 * plan.settings.trees * leaf_bound(plan, records)


def _softmax(margins: Reals) -> Reals:
    odds = np.exp(margins - margins.max(axis=0))
    chances: Reals = odds / odds.sum(axis=0)
    return chances


class Objective:
    """Labels are (outputs, records): 0 or 1 for classes, and else in deviations from their mean."""

    def __init__(self, plan: Plan, targets: Targets) -> None:
        self._task, self._sample = plan.task, plan.settings.row_sample
        self._draws = np.random.default_rng(targets.seed)
        self._ranks = targets.ranks
        self.held_out: Flags = targets.held_out
        training = ~targets.held_out
        if not targets.weights[training].any():
            raise InputError("Every row left for training has a weight of zero.")
        weights = targets.weights / targets.weights.max()
        self._weights: Reals = weights * training / weights[training].mean()
        self.holdout_weights = weights * targets.held_out
        if self.holdout_weights.any():
            self.holdout_weights /= weights[targets.held_out].mean()
        self.offset, self.unit = 0.0, 1.0
        if plan.task is Task.REGRESSION:
            self.labels = self._standardise(targets.values, margin_bound(plan, len(weights)))
            self.base = np.zeros(1)
            return
        indicators = (targets.values == np.arange(plan.classes)[:, None]).astype(np.float64)
        priors = np.log((indicators @ self._weights / training.sum()).clip(1e-12))
        binary = plan.task is Task.BINARY
        self.labels = indicators[1:] if binary else indicators
        self.base = priors[1:] - priors[0] if binary else priors

    def _standardise(self, values: Reals, bound: float) -> Reals:
        size = abs(values).max() or 1.0  # Divided out first, so that no square overflows.
        mean = np.average(values / size, weights=self._weights)
        deviation = math.sqrt(np.average((values / size - mean) ** 2, weights=self._weights)) or 1
        self.offset, self.unit = float(mean * size), float(deviation * size)
        labels: Reals = ((values / size - mean) / deviation).clip(-bound, bound)[None]
        return labels

    def round_weights(self) -> Reals:
        """Weights for the next round: zero for records that are held out or not sampled."""
        if self._sample == 1:
            return self._weights
        draws = self._draws.random(len(self._weights))
        sampled: Reals = self._weights * (
            (draws if self._ranks is None else draws[self._ranks]) < self._sample
        )
        return sampled

    def gradients(self, margins: Reals) -> Reals:
        """This round's weighted gradients and Hessians, (outputs, records, 2), as XGBoost's."""
        if self._task is Task.REGRESSION:
            predicted, hessians = margins, np.ones_like(margins)
        elif self._task is Task.BINARY:
            predicted = 1 / (1 + np.exp(-margins.clip(-700, 700)))
            hessians = predicted * (1 - predicted)
        else:
            predicted = _softmax(margins)
            hessians = 2 * predicted * (1 - predicted)
        weights = self.round_weights()
        return np.stack([(predicted - self.labels) * weights, hessians * weights], axis=-1)

    def holdout_loss(self, margins: Reals) -> float:
        margins, labels = margins[:, self.held_out], self.labels[:, self.held_out]
        if self._task is Task.REGRESSION:
            losses = (margins - labels)[0] ** 2
        elif self._task is Task.BINARY:
            losses = np.logaddexp(0, margins * (1 - 2 * labels))[0]
        else:
            losses = np.logaddexp.reduce(margins, axis=0) - (margins * labels).sum(axis=0)
        return float(losses @ self.holdout_weights[self.held_out])
