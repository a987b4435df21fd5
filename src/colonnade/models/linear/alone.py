"""A linear model on the label holder's own columns, in the clear. Nothing is sent."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from colonnade.arrays import Array, Reals
from colonnade.models.linear import scorecard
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
    # Under L1 the unknowns are the positive and the negative parts of the standardised weights.
    basis = (
        np.hstack([inverse := np.linalg.inv(whitening), -inverse]) if settings.l1 else np.eye(terms)
    )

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
        total += settings.l1 * unknowns.reshape(outputs, -1)[:, 1:].sum()
        by_weight = (slopes @ columns.T + settings.l2 * standard @ whitening) @ basis + settings.l1
        return total / records, np.column_stack([slopes.sum(axis=1), by_weight]).ravel() / records

    bounds = [(None, None), *[(0 if settings.l1 else None, None)] * basis.shape[1]] * outputs
    options = {"maxiter": 3 * settings.max_steps, "ftol": 1e-4 / max(records, 1000), "gtol": 1e-6}
    found = minimize(
        loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    base, weights = unpack(found.x)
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
    return Trained(
        design, model, objective, margins, held_out, found.nit, converged=found.status != 1
    )
