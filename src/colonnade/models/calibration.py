"""Platt's scaling: move and stretch the label holder's margins until they are true log-odds.

With more classes it is one temperature and a shift for each. A Gaussian prior keeps a small holdout
from doing harm. All of it is local.
"""

from typing import Self

import msgspec
import numpy as np

from colonnade.arrays import Reals
from colonnade.models.objective import softmax

_LEAST_SLOPE = 0.05  # So that the order of scores never turns round.


class Calibration(msgspec.Struct, frozen=True):
    slope: float = 1.0
    shifts: tuple[float, ...] = (0.0,)  # One, or one for each output.

    @classmethod
    def undoing(cls, class_weights: Reals | None, outputs: int) -> Self:
        """Weighting a class multiplies its odds by the weight."""
        if class_weights is None:
            return cls()
        logs = np.log(class_weights)
        return cls(1.0, tuple((logs[0] - logs)[-outputs:].tolist()))

    def apply(self, margins: Reals) -> Reals:
        return np.add(self.slope * margins, self.shifts)

    def refit(
        self, margins: Reals, labels: Reals, weights: Reals, stretch: float, move: float
    ) -> Self:
        """Fit to held-out rows. `stretch` and `move` are the prior's deviations around this one."""
        if not weights.any():
            return self
        outputs, weights = margins.shape[1], weights / weights[weights > 0].mean()
        # Two classes are a softmax whose first logit is zero.
        start = np.pad(self.apply(margins), ((0, 0), (outputs == 1, 0))).T
        centre = np.average(start, axis=1, weights=weights)
        spread, truth = start - centre[:, None], labels == np.arange(len(start))[:, None]
        prior = np.array([stretch, *[move * (outputs > 1)], *[move] * (len(start) - 1)])

        def loss(units: Reals) -> float:
            logits = start + prior[0] * units[0] * spread + (prior * units)[1:, None]
            misses = np.logaddexp.reduce(logits, axis=0) - (logits * truth).sum(axis=0)
            return float(misses @ weights + units @ units / 2)

        units = np.zeros(len(prior))  # Of the prior's deviations.
        for _ in range(30):
            chances = softmax(start + prior[0] * units[0] * spread + (prior * units)[1:, None])
            gradient, hessian = _derivatives(chances, truth, spread, weights)
            curvature = hessian * np.outer(prior, prior) + np.eye(len(prior))
            step, now = np.linalg.solve(curvature, gradient * prior + units), loss(units)
            while loss(units - step) > now and abs(step).max() > 1e-6:
                step /= 2
            units -= step
            if abs(step).max() < 1e-4:
                break
        factor = max(1 + prior[0] * units[0], _LEAST_SLOPE)
        moved = (1 - factor) * centre + (prior * units)[1:]
        shifts = factor * np.array(self.shifts) + moved[-outputs:]
        return type(self)(float(factor * self.slope), tuple(shifts.tolist()))


def _derivatives(
    chances: Reals, truth: Reals, spread: Reals, weights: Reals
) -> tuple[Reals, Reals]:
    """Of the log loss, by the stretch and then by each class's shift."""
    errors, weighted = (chances - truth) * weights, chances * weights
    centred = spread - (chances * spread).sum(axis=0)
    hessian = np.empty((len(chances) + 1,) * 2)
    hessian[0, 0] = (weighted * centred**2).sum()
    hessian[0, 1:] = hessian[1:, 0] = (weighted * centred).sum(axis=1)
    hessian[1:, 1:] = np.diag(weighted.sum(axis=1)) - weighted @ chances.T
    return np.append((errors * spread).sum(), errors.sum(axis=1)), hessian
