"""Which held-out rows calibrate which model."""

import msgspec
import numpy as np

from colonnade.arrays import Flags, Reals
from colonnade.models.calibration import Calibration
from colonnade.models.linear.scorecard import POINT
from colonnade.models.metrics import held_out_totals
from colonnade.models.plan import Plan, Targets

# Deviations of the priors. Training has set the level of its own rows, but not that of others.
_STRETCH, _MOVE, _MOVE_FOR_OTHERS, _UNKNOWN = 0.25, 0.1, 1.0, 5.0


def calibrate(plan: Plan, targets: Targets, margins: Reals | None, wanted: bool) -> Calibration:
    """For rows like those that the model learnt from. `margins` are of the held-out ones."""
    start, settings = Calibration.undoing(targets.class_weights, plan.outputs), plan.settings
    if margins is None or not plan.task.has_classes:
        return start
    if settings.hinge:
        return _refit(start, targets, margins, _UNKNOWN, _UNKNOWN)
    # A logistic fit is calibrated already. An opened forest's file could not hold the correction.
    if not wanted or plan.linear or (plan.averages and settings.open):
        return start
    return _refit(start, targets, margins, _STRETCH if targets.offsets is None else 0, _MOVE)


def calibrate_fallback(
    plan: Plan, targets: Targets, margins: Reals | None, linked: Flags, wanted: bool
) -> Calibration:
    """It learns from everyone, but scores those whom a partner lacks, and they often differ."""
    found = calibrate(plan, targets, margins, wanted)
    if margins is None or not wanted or not plan.task.has_classes:
        return found
    stretch = 0 if plan.settings.scorecard or targets.offsets is not None else _STRETCH
    found = _refit(found, targets, margins, stretch, _MOVE_FOR_OTHERS, ~linked)
    if plan.settings.scorecard:
        return msgspec.structs.replace(found, shifts=(round(found.shifts[0] / POINT) * POINT,))
    return found


def _refit(
    start: Calibration,
    targets: Targets,
    margins: Reals,
    stretch: float,
    move: float,
    counted: Flags | np.bool_ = np.True_,
) -> Calibration:
    labels, weights = (
        targets.values[targets.held_out],
        (targets.weights * counted)[targets.held_out],
    )
    return start.refit(held_out_totals(targets, margins), labels, weights, stretch, move)
