"""Finding each node's best split on shares. Nothing here is revealed.

A split's score is XGBoost's, G_left^2 / (H_left + l2) + G_right^2 / (H_right + l2), taken in
logarithms. A first pass scores a few ways to split every column, and keeps the best column of each
of a few groups. A second pass scores every candidate of those.
"""

import math
from dataclasses import dataclass

import numpy as np

from colonnade.arrays import Flags, Integers
from colonnade.models.plan import Settings
from colonnade.mpc.coins import PublicCoins
from colonnade.mpc.comparison import arg_max, is_negative, secret_numbers
from colonnade.mpc.logarithms import LOG_SCALE, log_abs
from colonnade.mpc.logistic import log_add_exp
from colonnade.mpc.pair import Pair
from colonnade.mpc.products import both, select
from colonnade.mpc.shared import Shared, concatenate, stack

_KEPT_COLUMNS = 3
_FIRST_PASS = 216  # Ways scored for a node, but at least two for each column.
_DENSE_BINS = 24
_LEAST_SUM = 2.0**-7  # Smaller sums of gradients count as this much.
_INVALID = -62  # Logarithms of valid scores lie above -45.
_DOUBT = 0.02  # The logarithms' error. Within it, a split is taken as useful.
PLACE_WIDTH = 32


@dataclass(frozen=True)
class Winners:
    left: Shared  # (nodes, 2)
    gains: (
        Shared  # (nodes,): if negative, the split is useless or invalid, and must change nothing.
    )
    owners: Shared  # (nodes,)
    places: Shared  # (nodes,): the owner's column times 2 * bins, plus the way.


def _score(
    pair: Pair, left: Shared, totals: Shared, settings: Settings, spares: Flags | bool = True
) -> tuple[Shared, Shared]:
    """Log scores of left sides, (nodes, ways, 2): with invalid ones at the bottom, and as found.

    Where no way is valid, one of the `spares` wins at random.
    """
    sides = stack([left, (totals[:, None].within(None) - left).within(left.bound)])
    sums = stack([sides[..., 0], sides[..., 1].plus(settings.l2)])
    logs, _ = log_abs(pair, sums.reshape(-1), min(_LEAST_SUM, settings.l2))
    gradients, weights = (logs.reshape(*sums.shape)[i] for i in range(2))
    terms = gradients.times(2) - weights
    scores = log_add_exp(pair, terms[0], terms[1])
    # The slack lets a side of exactly the least weight pass, however it is rounded.
    least = settings.min_leaf_weight * (1 - 2**-10)
    spare = sides[..., 1].plus(-least).rescale(math.ceil(10 - math.log2(min(1, least))) - 4)
    heavy = ~is_negative(pair, spare)
    valid = both(pair, heavy[0], heavy[1])
    noise = secret_numbers(pair, scores.shape, LOG_SCALE + 4, scores.width)  # Below sixteen.
    invalid = scores.like(noise * spares).within(None).plus(_INVALID).within(-_INVALID)
    return select(pair, valid, scores, invalid), scores


def _left_sides(sums: Shared, candidates: Integers, blanks_left: Integers) -> Shared:
    """Some ways to split each column of (nodes, columns, bins, 2), as (nodes, ways, 2).

    The last candidate is empty, so that blanks can be split from everything else.
    """
    real = (candidates < sums.shape[2] - 1)[..., None]
    left = np.take_along_axis(sums.words, candidates[..., None], axis=2) * real
    left += sums.words[:, :, -1:] * blanks_left[..., None].astype(np.uint64)
    return sums.like(left.reshape(len(left), -1, 2))


def _by_turns(shape: tuple[int, ...], public: PublicCoins) -> Integers:
    """Neighbouring candidates send blanks opposite ways, from a start that moves."""
    turns: Integers = (np.arange(shape[-1]) + public.bits(*shape[:-1], 1)) % 2
    return turns


def _best_columns(
    pair: Pair,
    columns: list[Shared],
    totals: Shared,
    settings: Settings,
    public: PublicCoins,
) -> list[Shared]:
    """The first pass, over sums, (nodes, columns, bins, 2), and labels, (nodes, columns, 2)."""
    nodes, count, bins, _ = columns[0].shape
    size = -(-count // _KEPT_COLUMNS)
    grouped = np.resize(public.permutation(count), _KEPT_COLUMNS * size)
    columns = [each[:, grouped] for each in columns]
    tries = min(bins - 1, max(2, _FIRST_PASS // len(grouped)))
    steps = np.arange(tries) + public.fractions(nodes, len(grouped), 1)
    candidates = (steps * (bins - 1) / tries).astype(np.int64)
    left = _left_sides(columns[0], candidates, _by_turns(candidates.shape, public))
    scores, _ = _score(pair, left, totals, settings)
    (best,) = arg_max(pair, scores.reshape(-1, tries))
    cargo = [each.reshape(-1, size, *each.shape[2:]) for each in columns]
    _, *kept = arg_max(pair, best.reshape(-1, size), cargo)
    return [each.reshape(nodes, _KEPT_COLUMNS, *each.shape[1:]) for each in kept]


def best_splits(
    pair: Pair,
    sums: Shared,
    totals: Shared,
    names: Integers,
    settings: Settings,
    public: PublicCoins,
) -> Winners:
    """Search sums, (nodes, columns, bins, 2). `names` has each column's owner and place there."""
    nodes, count, bins, _ = sums.shape
    labels = Shared(np.zeros((nodes, count, 2), np.uint64), pair.side, PLACE_WIDTH)
    labels = labels.plus(names * [1, 2 * bins])
    if count > 2 * _KEPT_COLUMNS:
        sums, labels = _best_columns(pair, [sums, labels], totals, settings, public)
    # With few bins, neighbouring candidates are far apart, so each tries both directions.
    each = np.repeat(np.arange(bins - 1), 1 if bins >= _DENSE_BINS else 2)
    candidates = np.broadcast_to(np.append(each, bins - 1), (*sums.shape[:2], len(each) + 1))
    blanks_left = _by_turns(candidates.shape, public)
    blanks_left[..., -1] = 1  # Blanks against the rest.
    left = _left_sides(sums, candidates, blanks_left)
    ways = np.stack([np.zeros_like(candidates), 2 * candidates + blanks_left], axis=-1)
    labels = labels[:, :, None].arrange(lambda words: np.broadcast_to(words, ways.shape))
    # An empty candidate as a stand-in would tell its owner that the node had no valid split.
    spares = np.append(candidates[0].ravel() < bins - 1, False)
    nothing = left.like(np.zeros((nodes, 1, 2), np.uint64))
    scores, found = _score(pair, concatenate([left, nothing], axis=1), totals, settings, spares)
    cargo = [left, labels.plus(ways).reshape(nodes, -1, 2)]
    best, left, labels = arg_max(pair, scores[:, :-1], cargo)
    return Winners(left, (best - found[:, -1]).plus(_DOUBT), labels[:, 0], labels[:, 1])
