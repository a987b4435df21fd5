"""L-BFGS on shares (Liu and Nocedal 1989). Nothing here is revealed.

It differs from the usual method in having no line search, whose length would tell something. Each
step is cut to a trust radius and tried once. The slope at its end decides, on shares, whether it is
taken; either way it teaches the curvature. Logarithms and so step lengths are good to about 1%.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from colonnade.mpc.comparison import clip, is_negative
from colonnade.mpc.exponential import exponential
from colonnade.mpc.logarithms import LOG_SCALE, LOG_WIDTH, log_abs
from colonnade.mpc.pair import Pair
from colonnade.mpc.products import both, keep, multiply, select, widen
from colonnade.mpc.shared import Shared, concatenate, stack, width_for

SCALE = 22
_BOUND = 511.0  # Of any entry of a vector.
_DOT_SCALE, _DOT_BOUND, _LEAST_DOT = 40, 2.0**17, 2.0**-38
_MEMORY = 6
_LEAST_CURVATURE = 2.0**-16
# Lengths, the radius and the inverse curvature are kept as logarithms of their squares.
_DOUBLE = math.log(4)
_LOG_RADIUS, _LOG_STEP, _LOG_SPAN = -20.0, -9.0, 27.0  # Each one's least, and how far it can rise.


class Search:
    """Give it the gradient at `weights`, and then alternate `propose` and `learn`."""

    def __init__(
        self, pair: Pair, weights: Shared, step_scale: int, radius: float, first_step: float | None
    ) -> None:
        """`first_step`, which only side 0 knows, is a guess at the inverse of the curvature."""
        self._pair, self._step_scale = pair, step_scale
        self.weights = weights
        self._history: deque[tuple[Shared, Shared]] = deque(
            maxlen=_MEMORY
        )  # Steps and changes, whose dot is 1.
        self._decrements: list[Shared] = []
        zero = Shared(np.zeros(1, np.uint64), pair.side, LOG_WIDTH, LOG_SCALE, 0)
        self._log_radius = zero.plus(2 * math.log(radius))
        guess = first_step and min(first_step, math.exp((_LOG_STEP + _LOG_SPAN) / 2))
        self._log_step = zero.plus_private(guess and 2 * math.log(guess), _LOG_SPAN)
        self._inverse = self._zeros(1).plus_private(guess, 0)

    def _zeros(self, size: int) -> Shared:
        return Shared(np.zeros(size, np.uint64), self._pair.side, 64, SCALE)

    def _wide(self, values: Shared, scale: int = SCALE, bound: float = _BOUND) -> Shared:
        """Rounded to `scale`, and then ready to be the wide side of a product."""
        narrow = values.rescale(scale).residue(width_for(2 * bound, scale))
        return widen(self._pair, narrow, 64).rescale(SCALE)

    def _dots(self, lefts: Sequence[Shared], rights: Sequence[Shared]) -> Shared:
        products = multiply(self._pair, concatenate(lefts).within(_BOUND), concatenate(rights))
        return products.reshape(len(lefts), -1).sum(axis=1).rescale(_DOT_SCALE).within(_DOT_BOUND)

    def _scaled(self, factor: Shared, vectors: Shared) -> Shared:
        return multiply(self._pair, factor, vectors[None])[0].rescale(SCALE)

    def _along(self, left: Shared, right: Shared) -> Shared:
        return self._dots([left], [right]).within(None).rescale(SCALE)

    def start_from(self, gradient: Shared) -> None:
        self.gradient = self._wide(gradient, bound=gradient.limit).within(None)

    def _direction(self) -> Shared:
        """The inverse Hessian times the gradient, by the two-loop recursion."""
        vector, shares = self.gradient, []
        for step, change in reversed(self._history):
            shares.append(self._along(vector, step))
            vector = vector - self._scaled(shares[-1].within(_BOUND), change)
        inverse = self._inverse.arrange(lambda words: np.broadcast_to(words, vector.shape))
        vector = multiply(self._pair, vector.within(_BOUND), inverse).rescale(SCALE)
        for (step, change), share in zip(self._history, reversed(shares), strict=True):
            excess = share - self._along(vector, change)
            vector = vector + self._scaled(excess.within(_BOUND), step)
        return self._wide(vector)

    def propose(self) -> Shared:
        """The weights at which to take the next gradient."""
        pair, direction = self._pair, self._direction()
        dots = self._dots([direction, direction], [self.gradient, direction])
        self._decrements.append(dots[:1])
        length, _ = log_abs(pair, dots[1:], _LEAST_DOT)
        slack = self._log_radius - length
        cut = keep(pair, is_negative(pair, slack), slack)
        self._log_length = (length.within(None) + cut).within(length.bound)
        step = self._scaled(exponential(pair, cut, 1, SCALE, 0.5), -direction)
        self._step = self._wide(step, self._step_scale)
        return self.weights + self._step

    def learn(self, gradient: Shared) -> None:
        pair, step, length = self._pair, self._step, self._log_length
        change = self._wide(gradient, bound=gradient.limit).within(None) - self.gradient
        dots = self._dots([step, change, step], [change, change, self.gradient])
        bend, slope = dots[:1].within(2.0**14), dots[2:].within(2.0**14)
        logs, _ = log_abs(pair, dots[:2], _LEAST_DOT)
        # On a parabola, the loss has fallen unless the slope has changed by twice its size.
        gaps = [-slope.times(9) - bend.times(5), bend.plus(-_LEAST_DOT)]
        overshot, flat = _each(is_negative(pair, concatenate(gaps)))
        curvature = logs[:1] - length
        gaps = [
            curvature.plus(-math.log(_LEAST_CURVATURE)),
            self._log_radius - length.plus(_DOUBLE),
        ]
        straight, grows = _each(is_negative(pair, concatenate(gaps)))
        taken, useful = ~overshot, both(pair, ~flat, ~straight)

        moves = keep(pair, taken, stack([step, change])[None])[0]
        self.weights, self.gradient = self.weights + moves[0], self.gradient + moves[1]
        wider = select(pair, grows, length.plus(_DOUBLE), self._log_radius)
        news = concatenate([wider, (logs[:1] - logs[1:]).within(None).times(2).within(80)])
        olds = concatenate([length.plus(-_DOUBLE), self._log_step])
        least = np.array([_LOG_RADIUS, _LOG_STEP])
        chosen = select(pair, concatenate([taken, useful]), news, olds).plus(-least)
        kept = clip(pair, chosen, 0, _LOG_SPAN).plus(least).within(-_LOG_RADIUS)
        self._log_radius, self._log_step = _each(kept)

        exponents = concatenate([-logs[:1], self._log_step])
        norm, inverse = _each(exponential(pair, exponents, 20, 16, 0.5))
        self._inverse = self._wide(inverse, 16, 2.0**14)
        normal = self._wide(self._scaled(keep(pair, useful, norm), stack([step, change])))
        self._history.append((normal[0], normal[1]))

    def settled(self, tolerance: float, steps: int) -> Shared:
        """Whether the last steps promised little, and the gradient is small. One shared bit."""
        pair = self._pair
        promised = concatenate(self._decrements[-steps:]).within(None).reshape(1, -1).sum(axis=1)
        promised = promised.within(_DOT_BOUND)
        size = self._dots([self.gradient], [self.gradient])
        gaps = [
            promised.plus(-steps * tolerance),
            (-promised).plus(-tolerance),
            size.plus(-16 * tolerance),
        ]
        small, sound, level = _each(is_negative(pair, concatenate(gaps)))
        return both(pair, both(pair, small, sound), level)


def _each(values: Shared) -> list[Shared]:
    return [values[at : at + 1] for at in range(values.shape[0])]
