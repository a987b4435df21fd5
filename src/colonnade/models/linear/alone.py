"""A linear model on the label holder's own columns, in the clear. Nothing is sent."""

from collections.abc import Callable

import numpy as np

from colonnade.arrays import Array, Reals
from colonnade.models.linear import scorecard
from colonnade.models.linear.descent import minimise
from colonnade.models.linear.layout import MARGIN_BOUND
from colonnade.models.linear.weights import Weights
from colonnade.models.objective import Objective
from colonnade.models.plan import Plan, Targets
from colonnade.models.trained import Trained
from colonnade.tables.design import Design


def train(
    plan: Plan,
    design: Design,
    codes: Array,
    targets: Targets,
    on_round: Callable[[int], None] | None,
) -> Trained:
    objective, settings = Objective(plan, targets, MARGIN_BOUND), plan.settings
    (terms, records), outputs = codes.shape, plan.outputs
    whitening, columns = design.matrix, codes.astype(np.float64)
    # Under L1 the unknowns are the standardised weights, and otherwise the whitened ones.
    basis = np.linalg.inv(whitening) if settings.l1 else np.eye(terms)

    def unpack(unknowns: Reals) -> tuple[Reals, Reals]:
        rows = unknowns.reshape(outputs, -1)
        return objective.base + rows[:, 0], rows[:, 1:] @ basis.T

    def loss(unknowns: Reals) -> tuple[float, Reals]:
        if on_round is not None:
            on_round(0)
        base, weights = unpack(unknowns)
        margins, standard = base[:, None] + weights @ columns, weights @ whitening.T
        slopes = objective.derivatives(margins)[0] * objective.weights
        total = (
            objective.losses(margins) @ objective.weights + settings.l2 * (standard**2).sum() / 2
        )
        by_weight = (slopes @ columns.T + settings.l2 * standard @ whitening) @ basis
        return total / records, np.column_stack([slopes.sum(axis=1), by_weight]).ravel() / records

    l1, most = np.tile([0, *[settings.l1 / records] * terms], outputs), 3 * settings.max_steps
    found, steps = minimise(loss, l1, 1e-3 / max(records, 1000), most)
    base, weights = unpack(found)
    margins = base[:, None] + weights @ columns
    model = Weights(
        outputs,
        [terms],
        records,
        [],
        weights.tolist(),
        base.tolist(),
        objective.offset,
        objective.unit,
    )
    held_out = model.offset + model.unit * margins[:, targets.held_out].T
    if settings.scorecard:
        design, model = scorecard.from_own(design, model, weights[0], float(base[0]))
    return Trained(design, model, objective, margins, held_out, steps, converged=steps < most)
