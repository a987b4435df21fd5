"""Open a linear model to the label holder, by every owner's consent. Partners learn nothing more.

As `model` it learns each party's terms, their means, deviations and correlations, and the weights.
As `information` it learns the loss's curvature and remaining slope, and Pearson's statistic. With
those it takes one exact Newton step, so that the weights are far closer than the search left them.
"""

import numpy as np

from colonnade.arrays import Reals
from colonnade.models.linear.estimates import Estimates, Statistics, Terms
from colonnade.models.linear.information import class_pairs, information, pearson
from colonnade.models.linear.problem import Problem
from colonnade.models.opening import open_records
from colonnade.models.plan import MOST_TESTED_CLASSES
from colonnade.mpc.comparison import is_negative
from colonnade.mpc.disclosure import Disclosure
from colonnade.mpc.products import both
from colonnade.mpc.session import LABEL_HOLDER
from colonnade.mpc.shared import Shared, stack
from colonnade.tables.design import Design
from colonnade.tables.task import Task


def open_weights(
    problem: Problem, design: Design, weights: Shared
) -> tuple[Shared, Estimates | None]:
    """The weights after the last step, and for the label holder what it can publish."""
    session, plan, layout = problem.session, problem.plan, problem.layout

    def opened(value: Shared, what: Disclosure) -> Reals:
        found = session.reveal(value, to=LABEL_HOLDER, what=what)
        return np.zeros(value.shape) if found is None else found / 2.0**value.scale

    parts = open_records(session, Terms.of(design))
    for party, part in enumerate(parts):
        session.expect(part.fits(layout.widths[party] - (party == 0)), party, "a list of terms")
    values = opened(weights.reshape(*problem.shape).rescale(layout.weight_scale), Disclosure.MODEL)
    margins, penalised = problem.margins(weights)
    zeros, statistics, why_not = None, None, None
    if plan.settings.l1:
        zeros = opened(_at_zero(problem, penalised)[:, : layout.terms], Disclosure.MODEL) != 0
        why_not = "an L1 penalty"
    elif not plan.has_standard_errors:
        why_not = "the hinge loss" if plan.settings.hinge else f"over {MOST_TESTED_CLASSES} classes"
    else:
        what, size = Disclosure.INFORMATION, 2.0**layout.size_bits
        slopes = size * opened(problem.gradient(weights), what).reshape(problem.shape)
        blocks = size * opened(information(problem, margins), what)
        known = plan.task.has_classes or plan.task is Task.POISSON  # The dispersion is one.
        spread = None if known else float(opened(pearson(problem, margins), what)[0])
        statistics = Statistics(
            slopes,
            dict(zip(class_pairs(plan.outputs), blocks, strict=True)),
            spread,
            2.0**-layout.entry_scale,
        )
    if problem.objective is None:
        return weights, None
    names = session.names
    estimates = Estimates(
        plan,
        problem.objective,
        dict(zip(names, parts, strict=True)),
        values,
        zeros,
        statistics,
        why_not,
    )
    return weights.plus_private(estimates.correction.ravel(), 0), estimates


def _at_zero(problem: Problem, penalised: Shared) -> Shared:
    if not problem.session.computes:
        return Shared.absent(penalised.shape, 1)
    pair, limit = problem.session.pair(), problem.l1_limit
    pull = problem.l1_pull(penalised)
    inside = is_negative(pair, stack([pull.plus(-limit), (-pull).plus(-limit)]))
    return both(pair, inside[0], inside[1])
