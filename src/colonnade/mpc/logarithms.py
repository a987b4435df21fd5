"""Logarithms, exponentials and division on shares, to about one percent. None reveals anything.

A logarithm never turns its input into bits. Each side shifts its own share to give six-bit windows
onto the value, four bits apart. While one window reads -1, 0 or 1, the next cannot overflow, so the
first from the top that reads more holds the leading digits.
"""

import math
from functools import cache

import numpy as np

from colonnade.arrays import Array, Integers
from colonnade.mpc.comparison import clip
from colonnade.mpc.lookup import BIT, Field, Table, look_up, signed
from colonnade.mpc.pair import Pair
from colonnade.mpc.products import both, keep, keep_each, negate_if
from colonnade.mpc.shared import Shared, concatenate, stack, to_words

LOG_WIDTH, LOG_SCALE = 16, 8  # Natural logarithms, within 128 of zero.
_WINDOW, _STRIDE = 6, 4
_FRACTION = LOG_WIDTH - _WINDOW  # Bits kept below a window.
_SHIFTS = 5  # Places that a window's leading digit can take.
_SLOPE = 0.7  # Of the logarithm between 1 and 2, near enough for a sixteenth of that range.
_LN2 = math.log(2)
_EXP_SCALE = 12  # Fraction bits of the exponential of a number between 0 and 1.


@cache
def _occupied_table() -> Table:
    return Table([_WINDOW], [BIT], lambda window: [abs(signed(window, _WINDOW)) > 1])


@cache
def _first_table(count: int) -> Table:
    def first(*flags: Integers) -> list[Array]:
        return [flag & (sum(flags[:i]) == 0) for i, flag in enumerate(flags)]

    return Table([1] * count, [BIT] * count, first)


def _first_set(pair: Pair, flags: Shared) -> Shared:
    """Clear all but the first set bit along the first axis."""
    count = min(8, flags.shape[0])
    head = stack(look_up(pair, _first_table(count), *(flags[i] for i in range(count))))
    if count == flags.shape[0]:
        return head
    tail = _first_set(pair, flags[count:])
    unset = (~head.sum(axis=0)).arrange(lambda words: np.broadcast_to(words, tail.shape))
    return concatenate([head, both(pair, unset, tail)])


@cache
def _shift_table() -> Table:
    def shifts(window: Integers) -> list[Array]:
        least = abs(signed(window, _WINDOW)) - 1  # The value exceeds this.
        return [window >> (_WINDOW - 1), *(least >> shift == 1 for shift in range(_SHIFTS))]

    return Table([_WINDOW], [BIT] * (1 + _SHIFTS), shifts)


@cache
def _mantissa_table() -> Table:
    field = Field(LOG_WIDTH, LOG_SCALE)
    return Table([_WINDOW], [field], lambda sixteenths: [np.log(np.maximum(sixteenths / 16, 1))])


def _constants(pair: Pair, shape: tuple[int, ...], values: Array) -> Shared:
    return Shared(np.zeros(shape, np.uint64), pair.side, LOG_WIDTH, LOG_SCALE).plus(values)


def log_abs(pair: Pair, values: Shared, least: float) -> tuple[Shared, Shared]:
    """ln |x| of a vector, and whether x is negative.

    For an x below `least` in size, the sign is arbitrary and the logarithm at most ln(least).
    """
    top = math.ceil(math.log2(values.limit / 30))
    count = max(2, math.ceil((top + 1 - math.log2(least)) / _STRIDE) + 1)
    places = top - _STRIDE * np.arange(count)
    residues = values.within(None)
    fine = [residues.rescale(_FRACTION - int(at)).residue(LOG_WIDTH).words for at in places]
    windows = Shared(np.stack(fine), pair.side, LOG_WIDTH, _FRACTION)
    whole = windows.rescale(0)
    (occupied,) = look_up(pair, _occupied_table(), whole[:-1])
    options = [windows, whole, _constants(pair, windows.shape, places[:, None] * _LN2)]
    gaps = keep_each(pair, _first_set(pair, occupied), [each[:-1] - each[-1:] for each in options])
    window, digits, exponent = (
        each[-1] + gap.sum(axis=0) for each, gap in zip(options, gaps, strict=True)
    )

    negative, *shifted = look_up(pair, _shift_table(), digits)
    shifts = np.arange(_SHIFTS)[:, None]
    scaled = window.words << (_SHIFTS - 1 - shifts).astype(np.uint64)
    options = [
        Shared(scaled, pair.side, LOG_WIDTH, _FRACTION + _SHIFTS - 1),
        _constants(pair, scaled.shape, shifts * _LN2),
    ]
    mantissa, shift = (each.sum(axis=0) for each in keep_each(pair, stack(shifted), options))
    mantissa = negate_if(pair, negative, mantissa)  # Between 1 and 3, or 0.

    sixteenths = mantissa.rescale(4)
    (coarse,) = look_up(pair, _mantissa_table(), sixteenths)
    # What each side dropped is a small plain number, so it can be added in any ring.
    dropped = (mantissa.words - (sixteenths.words << np.uint64(_FRACTION))).astype(np.int16)
    rest = coarse.like(to_words(dropped * (_SLOPE * 2.0**-mantissa.scale), LOG_SCALE))
    bound = max(math.log(values.limit), -places[-1] * _LN2) + 0.1
    return (exponent + shift + coarse + rest).within(float(bound)), negative


@cache
def _halves_table(count: int) -> Table:
    return Table([6], [BIT] * count, lambda halves: [halves == i for i in range(count)])


@cache
def _fraction_table() -> Table:
    field = Field(64, _EXP_SCALE)
    return Table([LOG_SCALE - 1], [field], lambda low: [np.exp(low / 2**LOG_SCALE)], wrap=False)


def exp(pair: Pair, logs: Shared, most: float, scale: int, width: int) -> Shared:
    """e**x of a vector, capped at `most`, in a ring of the given scale and width."""
    low = -(scale + 2) * _LN2
    span = math.log(most) - low
    count = int(2 * span + 1 / 64) + 2  # The ends of the span are rounded.
    if count > 64 or width > 64 - 2 * _EXP_SCALE:
        raise OverflowError("This range of exponentials is too wide.")
    # Half a unit above zero, because dropping both sides' low bits can lose one.
    above = clip(pair, logs, low, math.log(most)).plus(0.5 - low)
    halves = Shared(above.words >> np.uint64(LOG_SCALE - 1), pair.side, 6)
    which = stack(look_up(pair, _halves_table(count), halves))
    (fraction,) = look_up(pair, _fraction_table(), above.residue(LOG_SCALE - 1))
    factors = to_words(np.exp(low - 0.5 + np.arange(count) / 2), scale + _EXP_SCALE)
    options = Shared(fraction.words * factors[:, None], pair.side, 64, scale + 2 * _EXP_SCALE)
    return keep(pair, which, options).sum(axis=0).rescale(scale).narrow(width).within(1.01 * most)


def divide(
    pair: Pair,
    numerators: Shared,
    denominators: Shared,
    *,
    least: float,
    factor: float,
    most: float,
    scale: int,
    width: int,
) -> Shared:
    """factor * n / d for vectors, capped at `most` in size. Every d is at least `least`."""
    count = numerators.shape[0]
    negligible = min(least, least * 2.0**-scale / abs(factor))
    logs, negative = log_abs(pair, concatenate([numerators, denominators]), negligible)
    ratios = (logs[:count] - logs[count:]).plus(math.log(abs(factor)))
    sizes = exp(pair, ratios, most, scale, width)
    return negate_if(pair, negative[:count] if factor > 0 else ~negative[:count], sizes)
