"""The logistic function and its relatives on shares. None reveals anything.

Each looks up a table at |x|, which is first rounded to the table's step at random and without bias.
"""

from functools import cache

import numpy as np

from colonnade.arrays import Integers, Reals
from colonnade.mpc.comparison import is_negative
from colonnade.mpc.lookup import Field, Table, look_up
from colonnade.mpc.pair import Pair
from colonnade.mpc.products import keep, select, widen
from colonnade.mpc.shared import Shared, concatenate, stack

CHANCE_SCALE = 16


@cache
def _sigmoid_table() -> Table:
    field = Field(16, CHANCE_SCALE, 0.5 - 2.0**-CHANCE_SCALE)

    def tail(quarters: Integers) -> list[Reals]:
        chance = np.minimum(1 / (1 + np.exp(quarters / 4)), field.bound or 0)
        return [chance, chance * (1 - chance)]

    return Table([6], [field, field], tail)


@cache
def _softplus_table(precise: bool) -> Table:
    index_bits, field = (8, Field(16, 15, 0.7)) if precise else (7, Field(8, 7, 0.7))
    return Table([index_bits], [field], lambda sixteenths: [np.log1p(np.exp(-sixteenths / 16))])


def _tail(pair: Pair, table: Table, sizes: Shared, width: int) -> Shared:
    """A table's fields on a last axis, at values that are not negative. Past its end, zero."""
    reach = 2.0 ** (table.widths[0] - sizes.scale)
    values = stack(look_up(pair, table, sizes), axis=-1)
    if sizes.limit >= reach:
        near = is_negative(pair, sizes.within(None).plus(-reach).within(sizes.limit))
        values = keep(pair, near, values)
    return widen(pair, values, width, signed=False)


def sigmoid(pair: Pair, logits: Shared, width: int) -> tuple[Shared, Shared]:
    """p = 1 / (1 + e**-x), and p (1 - p), at the nearest quarters of x."""
    logits = logits.rescale(2)
    logits = logits.narrow(max(8, logits.narrow().width))
    negative = is_negative(pair, logits)
    tails = _tail(pair, _sigmoid_table(), select(pair, negative, -logits, logits), width)
    return select(pair, negative, tails[..., 0], (-tails[..., 0]).plus(1)).within(1), tails[..., 1]


def softplus(pair: Pair, values: Shared, *, precise: bool = False) -> Shared:
    """ln(1 + e**x) in the ring of x, to within 0.04.

    The part that vanishes far from zero has 7 fraction bits, or 15 if `precise`.
    """
    table = _softplus_table(precise)
    below = keep(pair, is_negative(pair, values), values)
    above = (values.within(None) - below).within(values.limit)
    sizes = (above.within(None) - below).within(values.limit).rescale(4)
    scale = table.fields[0].scale
    tail = _tail(pair, table, sizes, min(64, values.width + scale - values.scale))[..., 0]
    return above + tail.rescale(values.scale)


def log_add_exp(pair: Pair, first: Shared, second: Shared) -> Shared:
    bound = max(first.limit, second.limit) + 0.7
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
