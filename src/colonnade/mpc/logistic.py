"""The logistic function and its relatives on shares. None reveals anything.

Each is flat or straight far from zero, and symmetric. So x is folded about a point within one unit
of zero, which is far cheaper to find than its sign, and looked up in a table if it is near enough.
On the way it is rounded to the table's step, at random and without bias.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from colonnade.arrays import Array, Integers, Reals
from colonnade.mpc.lookup import BIT, Field, Table, look_up, signed
from colonnade.mpc.pair import Pair
from colonnade.mpc.products import keep, keep_each, multiply, select, widen
from colonnade.mpc.shared import Shared, concatenate, stack

CHANCE_SCALE = 16


@cache
def _region_table(width: int, reach: int) -> Table:
    def classify(whole: Integers) -> list[Array]:
        return [signed(whole, width) < 0, abs(signed(whole, width)) <= reach]

    return Table([width], [BIT, BIT], classify)


@cache
def _refine_table() -> Table:
    def refine(
        below: Integers, small: Integers, low_below: Integers, near: Integers
    ) -> list[Array]:
        return [np.where(small, low_below, below), small & near]

    return Table([1] * 4, [BIT, BIT], refine)


def region(pair: Pair, whole: Shared, reach: int) -> list[Shared]:
    """Whether whole numbers are negative, and whether they are within `reach` of zero."""
    width = whole.narrow().width
    if width <= 8:
        return look_up(pair, _region_table(width, reach), whole)
    # If a sixteenth of the number rounds to -1, 0 or 1, its low six bits tell all.
    coarse = whole.rescale(-4)
    sixteenths = Shared(coarse.words, pair.side, coarse.width, 0, coarse.limit / 16)
    above = region(pair, sixteenths, 1)
    return look_up(pair, _refine_table(), *above, *look_up(pair, _region_table(6, reach), whole))


def _folded_table(
    span: int, step_bits: int, fields: list[Field], function: Callable[[Reals], list[Reals]]
) -> Table:
    """A function of a folded value, which lies between -1 and span - 1."""
    bits = (span - 1).bit_length() + step_bits
    return Table([bits], fields, lambda steps: function((steps / 2**step_bits + 1) % span - 1))


@cache
def _sigmoid_table(for_tangents: bool) -> Table:
    def tail(folded: Reals) -> list[Reals]:
        chance = 1 / (1 + np.exp(folded))
        slope = chance * (1 - chance)
        # A tangent misses by half the curvature times the squared distance, whose mean is 1/96.
        return [chance + for_tangents * slope * (1 - 2 * chance) / 192, np.minimum(slope, 0.24998)]

    fields = [Field(17, CHANCE_SCALE, 0.74), Field(15, CHANCE_SCALE, 0.24998)]
    return _folded_table(16, 2, fields, tail)


@cache
def _softplus_table(precise: bool) -> Table:
    span, field = (16, Field(16, 14, 1.32)) if precise else (8, Field(16, 8, 1.32))
    return _folded_table(span, 4, [field], lambda folded: [np.log1p(np.exp(-folded))])


def sigmoid(
    pair: Pair, logits: Shared, width: int, *, for_tangents: bool = False
) -> tuple[Shared, Shared]:
    """p = 1 / (1 + e**-x), and p (1 - p), at one of the two nearest quarters of x."""
    logits = logits.rescale(2)
    below, near = region(pair, logits.rescale(0), 14)
    folded = select(pair, below, -logits.residue(6), logits.residue(6))
    chances, slopes = keep_each(pair, near, look_up(pair, _sigmoid_table(for_tangents), folded))
    # The slopes' ring is two bits short. Four times them fills it, so both widen in one step.
    tails = stack([chances, chances.like(slopes.words << np.uint64(2))]).within(0.99993)
    tails = widen(pair, tails, width + 2, signed=False)
    slopes = Shared(tails.words[1], pair.side, width + 2, CHANCE_SCALE + 2, 0.25)
    chances = tails[0].narrow(width)
    return select(pair, below, chances, (-chances).plus(1)).within(1), slopes.rescale(CHANCE_SCALE)


def fine_sigmoid(pair: Pair, logits: Shared) -> tuple[Shared, Shared]:
    """`sigmoid` along its tangent: p is without bias, and typically within 0.001."""
    fine = logits.rescale(7)
    quarters = fine.rescale(2)
    chances, slopes = sigmoid(pair, quarters, CHANCE_SCALE + 4 + 7, for_tangents=True)
    rest = (fine.within(None) - quarters.rescale(7)).within(31 / 128)
    rise = multiply(pair, rest.reshape(-1), slopes.reshape(-1)).reshape(*logits.shape)
    return (chances.within(None) + rise.rescale(CHANCE_SCALE)).within(1.01), slopes


def softplus(pair: Pair, values: Shared, *, precise: bool = False) -> Shared:
    """ln(1 + e**x) in the ring of x, to within 0.05.

    The part that vanishes far from zero has 8 fraction bits, or 14 if `precise`.
    """
    table = _softplus_table(precise)
    # Rounded once, so that the region and the table see the same number.
    steps = values.rescale(4)
    below, near = region(pair, steps.rescale(0), 14 if precise else 6)
    lower, lower_steps = keep_each(pair, below, [values.within(None), steps.within(None)])
    (tail,) = look_up(pair, table, steps - lower_steps.times(2))
    width = min(64, values.width + tail.scale - values.scale)
    tail = widen(pair, keep(pair, near, tail), width, signed=False)
    return (values - lower + tail.rescale(values.scale)).within(values.limit + 0.75)


def log_add_exp(pair: Pair, first: Shared, second: Shared) -> Shared:
    bound = max(first.limit, second.limit) + 0.75
    return (softplus(pair, first - second).within(None) + second).within(bound)


def log_sum_exp_of_others(pair: Pair, values: Shared) -> Shared:
    """For each entry of the first axis, ln of the sum of e**x over all the other entries."""
    count = values.shape[0]
    if count == 2:
        return values[::-1]
    paired = count // 2 * 2
    sums = log_add_exp(pair, values[0:paired:2], values[1:paired:2])
    outside = log_sum_exp_of_others(pair, concatenate([sums, values[paired:]]))
    members = np.arange(paired)
    others = log_add_exp(pair, outside[members // 2], values[members ^ 1])
    return concatenate([others, outside[paired // 2 :]])
