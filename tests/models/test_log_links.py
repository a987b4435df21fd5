"""Boosting counts and amounts, with offsets, and class weights: against XGBoost, pooled."""

from dataclasses import replace

import numpy as np
import pytest
import xgboost
from boosted import both, fifth, job, labels, made_up
from chance import by_chance
from sklearn.metrics import log_loss, mean_tweedie_deviance

from colonnade.tables.task import Task

OBJECTIVES = {Task.POISSON: "count:poisson", Task.GAMMA: "reg:gamma", Task.TWEEDIE: "reg:tweedie"}
tasks = pytest.mark.parametrize("task", list(OBJECTIVES))


def claims(protection, task, rows, held_out, tail=0.0, **settings):
    rng, x, signal = made_up(rows, 4)
    offsets = np.log(rng.uniform(0.05, 3, rows))
    means = np.exp(offsets + signal / 5 + tail * rng.standard_t(5, rows))
    y = {
        Task.POISSON: rng.poisson(means / 4),
        Task.GAMMA: rng.gamma(2, 500 * means),
        Task.TWEEDIE: rng.gamma(2 * rng.poisson(np.sqrt(means) / 2), 500 * np.sqrt(means)),
    }[task]
    work = job(protection, np.split(x, 2, axis=1), y, task, held_out, bins=9, **settings)
    work.targets = replace(work.targets, offsets=offsets)
    return work, x


def pooled(work, x, rounds):
    """XGBoost's margins without the offsets, on labels with a mean of one, as ours have."""
    settings, targets, train = work.plan.settings, work.targets, ~work.targets.held_out
    y, offsets = targets.values / targets.values[train].mean(), targets.offsets
    start = offsets + np.log(y[train].sum() / np.exp(offsets[train]).sum())
    params = {"objective": OBJECTIVES[work.plan.task], "max_depth": settings.depth, "nthread": 1}
    data = xgboost.DMatrix(x[train], y[train], base_margin=start[train])
    model = xgboost.train(params | {"eta": settings.learning_rate}, data, rounds)
    margins = model.predict(xgboost.DMatrix(x, base_margin=start), output_margin=True)
    return (margins - offsets + np.log(targets.values[train].mean()))[:, None]


def deviance(work, margins, rows):
    means = np.exp(margins[:, 0] + work.targets.offsets)
    return mean_tweedie_deviance(work.targets.values[rows], means[rows], power=work.plan.power)


@both
@tasks
@pytest.mark.parametrize("tail", [0, 1])
@by_chance
def test_the_deviance_is_xgboosts(protection, task, tail):
    work, x = claims(protection, task, 3000, fifth(3000), tail, trees=8, depth=3)
    trained, margins = work.run()
    train = ~fifth(3000)
    assert deviance(work, margins, train) < 1.03 * deviance(work, pooled(work, x, 8), train)
    assert trained[0].held_out_margins == pytest.approx(margins[fifth(3000)])


@both
@tasks
@by_chance
def test_early_stopping_beats_growing_on(protection, task):
    held_out = np.arange(900) >= 300
    work, x = claims(protection, task, 900, held_out, trees=40, depth=3, learning_rate=0.6,
                     early_stopping=2)  # fmt: skip
    trained, margins = work.run()
    assert 1 <= trained[0].rounds < 30
    assert deviance(work, margins, held_out) < deviance(work, pooled(work, x, 40), held_out)


@both
@by_chance
def test_class_weights_are_xgboosts_scale_pos_weight(protection):
    rng, x, signal = made_up(3000, 4)
    y = labels(Task.BINARY, rng, signal - 4)
    work = job(protection, np.split(x, 2, axis=1), y, weights=np.ones(3000), trees=5, depth=3)
    work.targets = replace(work.targets, class_weights=np.array([1.0, 9.0]))
    weights = work.targets.training_weights
    theirs = xgboost.XGBClassifier(
        n_estimators=5, max_depth=3, scale_pos_weight=9, n_jobs=1,
        base_score=np.average(y, weights=weights),
    ).fit(x, y).predict_proba(x)[:, 1]  # fmt: skip
    ours = 1 / (1 + np.exp(-work.run()[1][:, 0]))
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.02)
    assert log_loss(y, ours, sample_weight=weights) == pytest.approx(
        log_loss(y, theirs, sample_weight=weights), rel=0.04
    )
