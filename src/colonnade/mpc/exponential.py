"""Exponentials on shares, to about 0.05% and without bias. Nothing here is revealed.

The fractions of the two shares give a factor each, and the whole parts a shift.
"""

import math
from functools import cache

import numpy as np

from colonnade.arrays import Array, Integers, Reals
from colonnade.mpc.logistic import region
from colonnade.mpc.lookup import BIT, Table, look_up, signed
from colonnade.mpc.pair import Pair
from colonnade.mpc.products import keep, times_private, times_public
from colonnade.mpc.shared import Shared, low_bits, to_words, width_for

_POWER_SCALE = 12
_ROOM = 64  # Doublings, for a private factor.
_SHIFT_BITS, _REACH = 5, 15
_CHOSEN_BITS, _OFFERED_BITS = 9, 12  # Of the two sides' factors.


@cache
def _shift_table() -> Table:
    def shift(centred: Integers, below: Integers, near: Integers) -> list[Array]:
        places = np.where(near, signed(centred, _SHIFT_BITS), _REACH) + _REACH
        return [near | (1 - below), *((places >> bit) & 1 for bit in range(_SHIFT_BITS))]

    return Table([_SHIFT_BITS, 1, 1], [BIT] * (1 + _SHIFT_BITS), shift)


def _power_of_two(pair: Pair, powers: Shared, top: int) -> Shared:
    """2**(x + top - reach) of a vector."""
    fraction = low_bits(powers.words, powers.scale) / 2.0**powers.scale
    words, width = powers.words >> np.uint64(powers.scale), powers.width - powers.scale
    whole = Shared(words, pair.side, width, 0, math.ceil(powers.limit) + 1)
    alive, *shifts = look_up(pair, _shift_table(), whole, *region(pair, whole, _REACH))

    exact = _CHOSEN_BITS + 1 + _OFFERED_BITS + 2 * _REACH - top
    width, bound = width_for(4.01 * 2.0**top, exact) + 1, 4.01 * 2.0**top
    # Side 1's factor, as shares of which side 0 holds the leading one.
    offered = to_words(np.exp2(fraction * pair.side) - pair.side, _OFFERED_BITS)
    # Side 0's factor is 1 + (steps + 1/2) / 2**bits, so only the steps need transfers.
    steps = ((np.exp2(fraction) - 1) * 2**_CHOSEN_BITS).astype(np.uint64)
    theirs = Shared(offered, pair.side, width, exact)
    stepped = times_private(pair, theirs, steps.clip(max=2**_CHOSEN_BITS - 1), _CHOSEN_BITS)
    value = keep(pair, alive, stepped.times(2) + theirs.times(2 ** (_CHOSEN_BITS + 1) + 1))
    for bit, shift in enumerate(shifts):
        value = value + keep(pair, shift, value).times(2 ** (1 << bit) - 1)
    return value.within(bound)


def exponential(
    pair: Pair,
    values: Shared,
    top: int,
    scale: int,
    factor: float = 1.0,
    private: Reals | None = None,
) -> Shared:
    """e**(factor x), for results from 2**(top - 28) to 2**top, in a ring with a spare bit.

    Lower ones may give zero, and higher ones anything from 2**top to four times that. Side 0 may
    multiply the result by `private` numbers that are not negative.
    """
    powers = times_public(pair, values.rescale(_POWER_SCALE), factor / math.log(2), _ROOM)
    logs = None if private is None else np.log2(private.clip(2.0**-_ROOM, 2.0**_ROOM))
    powers = powers.plus_private(logs, _ROOM).plus(_REACH - top).reshape(-1)
    return _power_of_two(pair, powers, top).rescale(scale).reshape(*values.shape)
