"""The slope of each record's loss in its margins, on shares. Nothing here is revealed.

A search for the optimum needs them finer than a tree does: good to about 0.1%, and without bias.
"""

from colonnade.models.objective import HINGE_SHARPNESS, Known
from colonnade.models.plan import Plan
from colonnade.models.sealed_objective import GRADIENT_SCALE, SealedObjective
from colonnade.mpc.comparison import arg_max
from colonnade.mpc.exponential import exponential
from colonnade.mpc.logarithms import log_abs
from colonnade.mpc.logistic import fine_sigmoid
from colonnade.mpc.pair import Pair
from colonnade.mpc.products import multiply, times_private, widen
from colonnade.mpc.shared import Shared, width_for
from colonnade.tables.task import Task

_ODDS_SCALE, _SHARE_SCALE = 18, 14


def residuals(
    pair: Pair,
    objective: SealedObjective,
    plan: Plan,
    margins: Shared,
    known: Known | None,
    width: int,
) -> Shared:
    """Unweighted, (outputs, records): bounded, or else in a ring of at least `width` bits."""
    if plan.task is Task.REGRESSION:
        return objective.errors(margins.rescale(GRADIENT_SCALE), known, width)
    if plan.task.log_link:
        expected, seen = objective.powers(margins, known, 2 - plan.power, 1 - plan.power, width)
        return expected - seen
    if plan.task is Task.MULTICLASS:
        return _softmax_errors(pair, margins, known)
    logits = objective.moved(margins, known)
    if plan.settings.hinge:  # Moving the point multiplies.
        scale = logits.scale - HINGE_SHARPNESS.bit_length() + 1
        logits = Shared(
            logits.words, pair.side, logits.width, scale, logits.limit * HINGE_SHARPNESS
        )
    return fine_sigmoid(pair, logits)[0].plus_private(-known.labels if known else None, 0)


def _softmax_errors(pair: Pair, margins: Shared, known: Known | None) -> Shared:
    """(odds - label * total) / total. The division is coarse, but so it errs only by a factor."""
    classes, count = margins.shape
    margins = margins.rescale(12)
    (top,) = arg_max(pair, margins.rescale(0).arrange(lambda words: words.T))
    width = width_for(4, _ODDS_SCALE + _SHARE_SCALE)
    odds = widen(pair, exponential(pair, margins - top.rescale(12), 2, _ODDS_SCALE), width)
    total = odds.within(None).sum(axis=0).within(3.0 * classes)
    spread = total.arrange(lambda words: words[None].repeat(classes, axis=0)).reshape(-1)
    picked = times_private(pair, spread, known.labels.astype("u8").ravel() if known else None, 1)
    errors = (odds - picked.reshape(classes, count)).arrange(lambda words: words.T)
    share = exponential(pair, log_abs(pair, total, 0.25)[0], 2, _SHARE_SCALE, -1).within(3)
    return multiply(pair, share, errors).rescale(GRADIENT_SCALE).within(1.1).arrange(lambda w: w.T)
