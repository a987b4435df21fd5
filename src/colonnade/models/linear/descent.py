"""Minimise a smooth loss plus an L1 penalty in the clear, by OWL-QN (Andrew and Gao 2007).

With no penalty it is L-BFGS. Importing SciPy's would take longer than most fits do.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from colonnade.arrays import Reals

_MEMORY = 10


def minimise(
    loss: Callable[[Reals], tuple[float, Reals]], l1: Reals, tolerance: float, most: int
) -> tuple[Reals, int]:
    """From zero. `l1` has each unknown's penalty. Gives the optimum and the steps that it took."""
    point, history = np.zeros(len(l1)), deque[tuple[Reals, Reals]](maxlen=_MEMORY)
    value, gradient = loss(point)
    calm = 0
    for steps in range(most):
        # At zero the penalty takes whichever slope brings the sum nearest to level.
        slope = gradient + np.where(point, l1 * np.sign(point), np.clip(-gradient, -l1, l1))
        step, side = -_inverse_times(history, slope), np.sign(np.where(point, point, -slope))
        step /= max(1, float(np.linalg.norm(step)) / (2 + float(np.linalg.norm(point))))
        for _ in range(40):
            trial = np.where((l1 > 0) & ((point + step) * side <= 0), 0, point + step)
            smooth, later = loss(trial)
            if (reached := smooth + float(l1 @ abs(trial))) <= value + 1e-4 * slope @ (
                trial - point
            ):
                break
            step /= 2
        else:
            return point, steps
        if (bend := (trial - point) @ (later - gradient)) > 0:
            history.append(((trial - point) / bend**0.5, (later - gradient) / bend**0.5))
        calm = calm + 1 if value - reached < tolerance else 0
        point, value, gradient = trial, reached, later
        if calm == 2:
            return point, steps
    return point, most


def _inverse_times(history: deque[tuple[Reals, Reals]], vector: Reals) -> Reals:
    shares = []
    for step, change in reversed(history):
        shares.append(step @ vector)
        vector = vector - shares[-1] * change
    if history:
        vector = vector / (history[-1][1] @ history[-1][1])
    for (step, change), share in zip(history, reversed(shares), strict=True):
        vector = vector + (share - change @ vector) * step
    return vector
