"""The check that training has as many rows as the partners' policies ask for.

A model fitted to a few people describes those people. The number of linked rows is public, but the
weights and the holdout are the label holder's own, so the rows that count are compared on shares.
Everyone learns one bit. Like every input, the count binds only a caller that follows the protocol.
"""

from collections.abc import Sequence

import numpy as np

from colonnade.arrays import Reals
from colonnade.linking.exact import MAX_ROWS
from colonnade.models.plan import Targets
from colonnade.mpc.comparison import is_negative
from colonnade.mpc.disclosure import Disclosure
from colonnade.mpc.shared import Shared
from colonnade.net.faults import PolicyError
from colonnade.net.refusals import Rule
from colonnade.party.agreement import JobSession

_LEAST_WEIGHT = 2.0**-8  # Of a usual weight. Less would let a few heavy rows pose as many.
_HEAVIEST = 50  # No row may weigh more than this many of those that are counted.
_FOLD_SHARE = 10
_REAL_SHARE = 0.25  # Light rows that carry this much together, as a common class does, count.


def require_enough_rows(
    session: JobSession, linked: int, targets: Targets | None, folds: Sequence[Targets | None] = ()
) -> None:
    least = session.go.min_rows
    if least and (linked < least or not _enough(session, targets, folds, least)):
        session.stop_together(PolicyError(session.names[session.go.asked_by], Rule.MIN_ROWS, least))


def _rows_that_count(weights: Reals) -> int:
    weights = weights / weights.max()
    # The plain mean is no yardstick, since enough light rows pull it down to their own level.
    light = weights < _LEAST_WEIGHT * np.average(weights, weights=weights)
    if weights[light].sum() >= _REAL_SHARE * weights.sum():
        light = weights < _LEAST_WEIGHT * weights.mean()
    return int(min(np.count_nonzero(~light), _HEAVIEST * weights.sum()))


def _enough(
    session: JobSession, targets: Targets | None, folds: Sequence[Targets | None], least: int
) -> bool:
    count, enough = None, Shared.absent((1,), 1)
    if targets is not None:
        splits = [each for each in (targets, *folds) if each is not None]
        counts = [_rows_that_count(each.training_weights[~each.held_out]) for each in splits]
        # The metrics of a tiny fold would be one person's unrounded score.
        counts += [
            _FOLD_SHARE * _rows_that_count(each.weights[each.held_out]) for each in splits[1:]
        ]
        count = min(counts)
    if session.computes:
        zero = Shared(np.zeros(1, np.uint64), session.me, 32, 0, 0)
        enough = ~is_negative(session.pair(), zero.plus_private(count, MAX_ROWS).plus(-least))
    return bool(session.reveal_to_all(enough, what=Disclosure.ENOUGH_ROWS)[0])
