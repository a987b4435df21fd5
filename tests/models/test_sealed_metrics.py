import numpy as np
import pytest
from sessions import run_sessions

from colonnade.models.metrics import measure_targets
from colonnade.models.objective import Objective
from colonnade.models.plan import Plan, Settings, Targets
from colonnade.models.sealed_metrics import measure
from colonnade.mpc.disclosure import Disclosure, Protection
from colonnade.mpc.shared import Shared, to_words
from colonnade.tables.task import Task


@pytest.mark.parametrize("task", list(Task))
@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_on_shares_equal_those_in_the_clear(task, weighted):
    rng, n = np.random.default_rng(0), 9000
    classes = {Task.BINARY: 2, Task.MULTICLASS: 4}.get(task, 0)
    plan = Plan(Protection.SEALED, task, classes, weighted, False, Settings())
    margins = rng.normal(size=(plan.outputs, n))
    if classes:
        y = (
            np.pad(2 * margins, ((classes == 2, 0), (0, 0))) + rng.gumbel(size=(classes, n))
        ).argmax(0)
    else:
        y = rng.gamma(2, 40 * np.exp(margins[0])) * (task is Task.GAMMA or rng.random(n) < 0.6)
    weights = rng.exponential(size=n) if weighted else np.ones(n)
    offsets = rng.normal(2, 0.3, n) if weighted and classes < 3 else None
    by_class = np.arange(1.0, classes + 1) if weighted and classes else None
    targets = Targets(1.0 * y, weights, rng.random(n) < 0.3, 0, None, offsets, by_class)
    objective, mask = (
        Objective(plan, targets, 1000),
        rng.integers(0, 2**64, margins.shape, np.uint64),
    )

    def party(session):
        words = mask if session.me else to_words(margins, 12) - mask
        shares = Shared(words, min(session.me, 1), 24, 12, 280)
        return measure(
            session, plan, shares, *((None, None) if session.me else (objective, targets))
        )

    found, *others = run_sessions(party, 3, frozenset({Disclosure.METRICS}))
    scores = objective.offset + objective.unit * margins.T[targets.held_out]
    expected = measure_targets(plan, targets, scores)
    assert others == [None, None]
    assert found == pytest.approx({key: expected[key] for key in found}, rel=0.004, abs=0.002)
