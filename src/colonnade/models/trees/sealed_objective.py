"""Gradients and losses on shares. Labels and weights are the label holder's private inputs.

Nothing here is revealed.
"""

import numpy as np

from colonnade.arrays import Reals, Words
from colonnade.models.trees.plan import Plan
from colonnade.mpc.logarithms import LOG_SCALE
from colonnade.mpc.logistic import CHANCE_SCALE, log_sum_exp_of_others, sigmoid, softplus
from colonnade.mpc.pair import Pair
from colonnade.mpc.products import square, times_private, widen
from colonnade.mpc.shared import Shared, stack, width_for
from colonnade.tables.task import Task

GRADIENT_SCALE = CHANCE_SCALE
_WEIGHT_SCALE = 8
_RESIDUAL_SCALE = 10
_LOSS_BOUND = 2.0**33


def sum_ring(plan: Plan, records: int) -> tuple[int, float]:
    """The width of the ring for any node's sums, and a bound on them. Weights have a mean of one.

    For squared error the gradients sum to at most n times the root mean square error, which starts
    at one deviation and falls from there; four leaves room for sampling and rounding.
    """
    bound = records * (1 + 2.0**-_WEIGHT_SCALE) * (4 if plan.task is Task.REGRESSION else 1)
    slack = max(plan.settings.l2, plan.settings.min_leaf_weight)
    return width_for(1.1 * (bound + slack), GRADIENT_SCALE), bound


class SealedObjective:
    def __init__(self, pair: Pair, plan: Plan, records: int) -> None:
        self._pair, self._task = pair, plan.task
        self._width, self._bound = sum_ring(plan, records)
        self._weight_scale = _WEIGHT_SCALE if plan.weighted else 0
        self._weight_bits = width_for(records, _WEIGHT_SCALE) - 1 if plan.weighted else 1

    def whole_weights(self, weights: Reals) -> Words:
        """Rounded at random, so that small weights still count on average."""
        scaled = weights * 2.0**self._weight_scale
        if self._weight_scale:
            return np.floor(scaled + np.random.default_rng().random(len(weights))).astype(np.uint64)
        return np.rint(scaled).astype(np.uint64)

    def _weigh(self, values: Shared, weights: Words | None) -> Shared:
        """Weights times (records, ...), in a ring that is narrower by their fraction bits."""
        product = times_private(self._pair, values, weights, self._weight_bits)
        scale = values.scale + self._weight_scale
        return Shared(product.words, values.side, values.width, scale).rescale(values.scale)

    def _logits(self, margins: Shared) -> Shared:
        """The log-odds of each class against the rest."""
        if self._task is Task.BINARY:
            return margins
        margins = margins.rescale(LOG_SCALE)
        return margins - log_sum_exp_of_others(self._pair, margins)

    def gradients(self, margins: Shared, labels: Reals | None, weights: Words | None) -> Shared:
        """Weighted gradients and Hessians, (outputs, records, 2), as XGBoost defines them."""
        width = self._width + self._weight_scale
        if self._task is Task.REGRESSION:
            predicted = margins.rescale(GRADIENT_SCALE)
            if predicted.width < width:
                predicted = widen(self._pair, predicted, width)
            predicted = predicted.residue(width)
            hessians = predicted.like(np.zeros_like(predicted.words)).plus(1)
        else:
            predicted, hessians = sigmoid(self._pair, self._logits(margins), width)
            hessians = hessians.times(2 if self._task is Task.MULTICLASS else 1)
        errors = predicted.within(None).plus_private(None if labels is None else -labels, 0)
        both = stack([errors, hessians], axis=-1).arrange(lambda words: words.swapaxes(0, 1))
        weighted = self._weigh(both, weights).within(self._bound)
        return weighted.arrange(lambda words: np.ascontiguousarray(words.swapaxes(0, 1)))

    def loss(self, margins: Shared, labels: Reals | None, weights: Words | None) -> Shared:
        """The weighted sum of the records' losses, (1,)."""
        pair = self._pair
        if self._task is Task.REGRESSION:
            errors = widen(pair, margins[0].rescale(_RESIDUAL_SCALE), 64).within(None)
            errors = errors.plus_private(None if labels is None else -labels[0], 0)
            losses = square(pair, errors)
        else:
            logits = self._logits(margins)
            own = None if labels is None else labels.astype(np.uint64).ravel()
            picked = times_private(pair, logits.reshape(-1), own, 1).reshape(*logits.shape)
            if self._task is Task.BINARY:
                against = logits.within(None) - picked - picked
            else:
                against = -picked.sum(axis=0).reshape(1, -1)
            losses = softplus(pair, against.within(logits.limit)[0].rescale(15), precise=True)
            losses = widen(pair, losses, 64, signed=False)
        return self._weigh(losses, weights).reshape(1, -1).sum(axis=1).within(_LOSS_BOUND)
