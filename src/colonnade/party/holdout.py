"""Choose the rows that training never sees.

The choice is made on the label holder's own table before any link, so it is the same whatever the
partners hold and whichever order the link takes.
"""

import numpy as np

from colonnade.arrays import Flags, Integers, Reals
from colonnade.tables.labels import parse_date

_DAY = 86_400


def at_random(strata: Integers, fraction: float, seed: int) -> Flags:
    """That share of each stratum. One of two or more rows has a row on each side."""
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    held_out = np.zeros(len(strata), np.bool_)
    for stratum, size in enumerate(np.bincount(strata)):
        count = min(max(1, round(fraction * size)), size - 1)
        held_out[shuffled[strata[shuffled] == stratum][:count]] = True
    return held_out


def by_group(groups: Integers, fraction: float, seed: int) -> Flags:
    """Whole groups, in random order, until they come nearest to that share of the rows."""
    sizes = np.bincount(groups)
    order = np.random.default_rng(seed).permutation(len(sizes))
    misses = np.abs(np.cumsum(sizes[order])[:-1] - fraction * len(groups))
    count = int(misses.argmin()) + 1 if len(misses) else 0
    return np.isin(groups, order[:count])


def folds_at_random(strata: Integers, count: int, seed: int) -> Integers:
    """Each row's fold. Every stratum is dealt out evenly."""
    shuffled = np.random.default_rng([seed, count]).permutation(len(strata))
    dealt = shuffled[np.argsort(strata[shuffled], kind="stable")]
    return np.argsort(dealt) % count


def folds_by_group(groups: Integers, count: int, seed: int) -> Integers:
    """Each row's fold. Groups are dealt out from the largest down, back and forth."""
    sizes = np.bincount(groups)
    shuffled = np.random.default_rng([seed, count]).permutation(len(sizes))
    laps, places = np.divmod(
        np.argsort(shuffled[np.argsort(-sizes[shuffled], kind="stable")]), count
    )
    folds: Integers = np.where(laps % 2, count - 1 - places, places)[groups]
    return folds


def after(seconds: Reals, date: str) -> Flags:
    """Rows later than a moment, or than the whole of a day that is given without a time."""
    moment = parse_date(date)
    return seconds > moment if ":" in date else seconds >= moment + _DAY
