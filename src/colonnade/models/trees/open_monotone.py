"""Monotone constraints under `labels-only`, where the label holder has the sums and the leaves.

As part of `sizes` it learns which partners have a constraint, and they learn whether any of them
has. A partner's directions are never sent. With `shuffled-histograms` the label holder learns which
of the partner's shuffled ways is the best allowed, and so that the better ones go the wrong way.
It also learns whether a split is constrained, at the nodes where that changes a value.
"""

import numpy as np

from colonnade.arrays import Flags, Integers, Reals, Words
from colonnade.mpc.comparison import arg_max
from colonnade.mpc.disclosure import Disclosure
from colonnade.mpc.oblivious import pick_bits
from colonnade.mpc.products import keep
from colonnade.mpc.session import LABEL_HOLDER, Private, Session
from colonnade.mpc.shared import Shared, width_for

_DIRECTIONS = np.array([-1, 0, 1])[:, None]


def any_partner(session: Session, ours: bool) -> bool:
    found = np.zeros(1, np.bool_)
    for partner in session.partners:
        flag = Private(partner, np.array([ours]) if session.me == partner else None, np.bool_, (1,))
        if (told := session.reveal(flag, to=LABEL_HOLDER, what=Disclosure.SIZES)) is not None:
            found |= told
    verdict = Private(LABEL_HOLDER, found if session.me == LABEL_HOLDER else None, np.bool_, (1,))
    return bool(session.reveal_to_all(verdict, what=Disclosure.SIZES)[0])


def slopes(left: Integers, totals: Integers, l2: float) -> Integers:
    """1 for each way, (nodes, ways, 2), whose right side has the higher value, and else -1."""
    right = totals[:, None] - left
    gaps = left[..., 0] / (left[..., 1] + l2) - right[..., 0] / (right[..., 1] + l2)
    return np.where(gaps > 0, 1, -1)


def _matches(
    session: Session, partner: int, asked: Integers | None, directions: Integers | None
) -> Shared:
    """Shares of whether the partner has a direction, and it is the one that was asked about."""
    options = None
    if directions is not None:
        options = (directions[:, None] * _DIRECTIONS > 0).astype(np.uint8)
    return pick_bits(session.pair(partner), None if asked is None else asked + 1, options, 3)


def forbidden_ways(
    session: Session,
    partner: int,
    shape: tuple[int, int],
    scored: tuple[Reals, Words, Integers] | None,
    directions: Integers | None,
) -> Flags | None:
    """The ways, (nodes, ways), that beat a partner's best allowed one. Every party calls this.

    The label holder gives their gains, lots to break ties, and slopes: 0 for ways that it refuses
    anyway. The partner gives their directions, in the same order.
    """
    width, ranks, asked = width_for(2 * shape[1], 0), np.zeros(shape, np.int64), None
    best = Shared.absent(shape[:1], width)
    if scored is not None:
        ranks, asked = np.lexsort((scored[1], scored[0])).argsort(axis=1), -scored[2]
    if session.me in (LABEL_HOLDER, partner):
        pair, wrong = session.pair(partner), _matches(session, partner, asked, directions)
        ranked = Shared(ranks.astype(np.uint64), pair.side, width, 0, shape[1])
        (best,) = arg_max(pair, keep(pair, ~wrong, ranked))
    opened = session.reveal(best, to=LABEL_HOLDER, what=Disclosure.HISTOGRAMS, partner=partner)
    return None if opened is None else np.greater(ranks, opened[:, None])


def bound_values(
    session: Session,
    values: list[Reals],
    levels: list[tuple[Integers, Integers]],
    with_partners: bool,
) -> None:
    """Apply XGBoost's midpoint rule, in place, to the values of each level below the root.

    Only the label holder has values. For each level, every party gives the splits' owners, and its
    own splits' directions. The label holder gives the slopes of the others' splits instead.
    """
    for at, (owners, signs) in enumerate(levels):
        below = [each.reshape(len(owners), 2, -1) for each in values[at:]]
        clipped, changes = [], np.zeros(len(owners), np.bool_)
        for each in below:
            middles = below[0].mean(axis=1, keepdims=True)
            crosses = (each - middles) * signs[:, None, None] * [[1], [-1]] > 0
            clipped.append(np.where(crosses, middles, each))
            changes |= crosses.any(axis=(1, 2))
        applies = owners == LABEL_HOLDER
        for partner in session.partners if with_partners else ():
            if (owned := owners == partner).any():
                bits = Shared.absent((1, int(owned.sum())), 1)
                if session.me == LABEL_HOLDER:
                    bits = _matches(session, partner, (signs * changes)[None, owned], None)
                elif session.me == partner:
                    bits = _matches(session, partner, None, signs[None, owned])
                what = Disclosure.HISTOGRAMS
                opened = session.reveal(bits, to=LABEL_HOLDER, what=what, partner=partner)
                if opened is not None:
                    applies[owned] = opened[0] != 0
        for each, new in zip(below, clipped, strict=True):
            each[applies] = new[applies]
