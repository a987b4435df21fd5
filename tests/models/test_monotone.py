"""Monotone constraints hold exactly, and cost no more accuracy than XGBoost's."""

import numpy as np
import pytest
import xgboost
from boosted import both, job
from chance import by_chance

from colonnade.errors import InputError
from colonnade.models.fitted import Fitted, train_alone
from colonnade.mpc.session import Session
from colonnade.tables.task import Task

DIRECTIONS = [[1, 0], [-1, 0], [1]]
MODELS = {
    "boost": {"trees": 4, "depth": 4, "learning_rate": 0.6},
    "tree": {"model": "tree", "depth": 5},
    "forest": {"model": "forest", "trees": 4, "depth": 4, "column_sample": 0.8},
}


def wavy(rows=1500):
    """The label mostly follows the directions, but not everywhere."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (rows, 5))
    waves = x + 1.5 * np.sin(3 * x)
    y = waves[:, 0] - waves[:, 2] + waves[:, 4] * (1 + x[:, 1]) + x[:, 3] ** 2
    x[rng.random(x.shape) < 0.05] = np.nan
    return x, y + rng.normal(size=rows)


def by_party(x):
    return np.split(x, [2, 4], axis=1)


def steps(score, x, columns=(0, 2, 4)):
    """Each change of the margin along a grid finer than the bins, (columns, rows, steps)."""
    grid = np.tile(x[None, :40, None], (len(columns), 1, 64, 1))
    for rows, column in zip(grid, columns, strict=True):
        rows[..., column] = np.linspace(-2.1, 2.1, 64)
    return np.diff(score(grid.reshape(-1, x.shape[1])).reshape(grid.shape[:3]))


@both
@pytest.mark.parametrize(
    ("model", "task"), [("boost", Task.BINARY), ("tree", Task.REGRESSION), ("forest", Task.BINARY)]
)
def test_no_violation_on_a_dense_grid(protection, model, task):
    x, y = wavy()
    y = y > 1 if task is Task.BINARY else y
    work = job(protection, by_party(x), y, task, monotone=DIRECTIONS, bins=16, **MODELS[model])
    trained, _ = work.run()
    found = steps(lambda rows: work.score(trained, by_party(rows)), x)
    found *= np.array([1, -1, 1])[:, None, None]
    assert found.min() == 0
    assert (found.max(axis=(1, 2)) > 0).all()


@by_chance
def test_without_the_constraints_the_grid_shows_violations():
    x, y = wavy()
    work = job("labels-only", by_party(x), y, Task.REGRESSION, bins=16, **MODELS["boost"])
    trained, _ = work.run()
    found = steps(lambda rows: work.score(trained, by_party(rows)), x)
    assert ((found * np.array([1, -1, 1])[:, None, None]).min(axis=(1, 2)) < 0).all()


@both
@by_chance
def test_as_good_as_xgboost_with_the_same_constraints(protection):
    x, y = wavy(3000)
    wide = np.hstack([x, np.random.default_rng(1).normal(size=(3000, 3))])  # For the first pass.
    directions = [*DIRECTIONS[:2], [1, 0, 1, -1]]
    work = job(
        protection, by_party(wide), y, Task.REGRESSION, monotone=directions, trees=8, depth=3
    )
    theirs = xgboost.XGBRegressor(
        n_estimators=8, max_depth=3, max_bin=32, n_jobs=1,
        monotone_constraints=tuple(np.concatenate(directions).tolist()),
    ).fit(wide, y).predict(wide)  # fmt: skip
    assert np.std(work.run()[1][:, 0] - y) < 1.04 * np.std(theirs - y)


@both
@pytest.mark.parametrize("owner", [0, 1, 2])
def test_a_split_the_wrong_way_gives_way_to_a_weaker_one(protection, owner):
    x = np.random.default_rng(0).integers(0, 2, (600, 6)).astype(float)
    y = x[:, 2 * owner + 1] - 3 * x[:, 2 * owner]
    directions = [[1, 1] if party == owner else [0, 0] for party in range(3)]
    work = job(protection, by_party(x), y, Task.REGRESSION, monotone=directions, model="tree",
               depth=1, bins=4)  # fmt: skip
    assert np.corrcoef(work.run()[1][:, 0], x[:, 2 * owner + 1])[0, 1] == pytest.approx(1)


@both
@pytest.mark.parametrize("direction", [1, -1])
def test_blanks_may_differ_in_either_direction(protection, direction):
    x = np.random.default_rng(0).normal(size=(600, 2))
    x[::3, 1] = np.nan
    y = np.isnan(x[:, 1]) * 1.0
    work = job(protection, np.split(x, 2, axis=1), y, Task.REGRESSION, monotone=[[0], [direction]],
               model="tree", depth=1)  # fmt: skip
    assert work.run()[1][:, 0] == pytest.approx(y, abs=0.01)


def test_the_fallback_keeps_the_label_holders_constraints():
    x, y = wavy()
    work = job("sealed", [x], y, Task.REGRESSION, monotone=[[1, 0, -1, 0, 1]], **MODELS["boost"])
    alone = train_alone(work.plan, work.encodings[0], work.codes[0], work.targets)
    assert (
        Fitted(alone.encoding, alone.model).scorer(Session.alone()).margins(work.codes[0]).std() > 1
    )
    found = steps(lambda rows: work.score([alone], [rows]), x)
    assert (found * np.array([1, -1, 1])[:, None, None]).min() == 0


def test_several_outputs_are_refused():
    x, y = wavy(200)
    work = job("sealed", by_party(x), np.digitize(y, [0, 2]), Task.MULTICLASS, monotone=DIRECTIONS)
    with pytest.raises(InputError, match="one output"):
        work.run()
