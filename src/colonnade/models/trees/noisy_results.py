"""The metric and the fallback of a model that is trained under differential privacy."""

import math

import numpy as np

from colonnade.arrays import spans
from colonnade.models.objective import PRIVATE_LABEL_SCALE, Objective
from colonnade.models.plan import Plan, Targets
from colonnade.models.sealed_metrics import count_hits
from colonnade.models.sealed_objective import SealedObjective
from colonnade.models.trained import Metrics, Trained
from colonnade.models.trees.budget import Budget
from colonnade.models.trees.candidates import RULE_FIELDS
from colonnade.models.trees.ensemble import Ensemble
from colonnade.models.trees.noisy_judge import RANGE, with_noise
from colonnade.mpc.comparison import clip
from colonnade.mpc.disclosure import Disclosure, Protection
from colonnade.mpc.session import LABEL_HOLDER, Session
from colonnade.mpc.shared import Shared, concatenate
from colonnade.tables.encoding import Encoding
from colonnade.tables.noise import TAIL, laplace

_ERROR_SCALE = 10
_CELLS = 1 << 16


def noisy_metrics(
    session: Session, plan: Plan, margins: Shared, objective: Objective | None
) -> Metrics | None:
    """Every party calls this. The label holder learns one sum over the holdout, as `metrics`.

    It is of hits or of squared errors, and each computing party has added the full noise to it.
    """
    classes, total = plan.task.has_classes, Shared.absent((1,), 64)
    step, reach = (1.0, 1.0) if classes else (4.0**-_ERROR_SCALE, RANGE**2)
    if session.computes:
        pair, records, parts = session.pair(), margins.shape[1], []
        sealed = SealedObjective(pair, plan, records)
        for some in spans(records, _CELLS // plan.outputs):
            known = objective.known(objective.holdout_weights, some) if objective else None
            if classes:
                parts.append(sealed.total(count_hits(pair, plan, margins[:, some], known), known))
            else:
                errors = sealed.errors(margins[0, some].rescale(_ERROR_SCALE)[None], known, 64)
                errors = clip(pair, errors[0].within(margins.limit + RANGE), -RANGE, RANGE)
                parts.append(sealed.squares(errors, known, RANGE))
        total = concatenate(parts).within(None).reshape(1, -1).sum(axis=1).within(reach * records)
        scale = reach * Budget(plan).metric_scale
        total = with_noise(total, laplace(scale, (1,), step), TAIL * scale)
    opened = session.reveal(total, to=LABEL_HOLDER, what=Disclosure.METRICS)
    if opened is None or objective is None:
        return None
    mean = float(np.clip(opened[0] * step / objective.held_out.sum(), 0, reach))
    return {"accuracy": mean} if classes else {"rmse": objective.unit * math.sqrt(mean)}


def noisy_constant(plan: Plan, targets: Targets) -> Trained:
    """The fallback: the training rows' mean label, with noise. It is local, and uses no column."""
    objective, outputs, bins = Objective(plan, targets, RANGE), plan.outputs, plan.settings.bins
    noise = laplace(RANGE * Budget(plan).fallback_scale, (outputs,), 2.0**-PRIVATE_LABEL_SCALE)
    means = (objective.labels @ objective.weights + noise) / objective.weights.sum()
    ensemble = Ensemble(
        Protection.LABELS_ONLY,
        outputs,
        bins,
        RANGE,
        owners=[[LABEL_HOLDER]] * outputs,
        rules=[[0] * RULE_FIELDS] * outputs,
        leaves=[[0.0, 0.0]] * outputs,
        class_shares=plan.task.has_classes,
        base=means.clip(0, RANGE).tolist(),
        offset=objective.offset,
        unit=objective.unit,
    )
    return Trained(Encoding(bins, ()), ensemble, None, np.empty((outputs, 0)), None, 1)
