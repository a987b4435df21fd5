"""Train and score boosted trees between in-process parties, from plain arrays."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from sessions import run_sessions

from colonnade.models.fitted import Fitted
from colonnade.models.plan import Plan, Settings, Targets
from colonnade.models.trees import boosting
from colonnade.mpc.disclosure import Protection
from colonnade.tables.encoding import fit_encoding
from colonnade.tables.reading import read_table
from colonnade.tables.task import Task

both = pytest.mark.parametrize("protection", ["labels-only", "sealed"])


def made_up(rows, columns=6, seed=0):
    """Few distinct values, so that XGBoost has the same candidates, and a signal from them."""
    rng = np.random.default_rng(seed)
    x = rng.integers(-4, 5, (rows, columns)).astype(float)
    return rng, x, (x[:, 0] + x[:, -1] - x[:, 1] * x[:, -2] / 2 + abs(x[:, columns // 2]) - 2) / 2


def labels(task, rng, signal):
    noisy = signal + rng.logistic(size=len(signal))
    return {Task.BINARY: noisy > 0, Task.MULTICLASS: np.digitize(noisy, [-1, 1])}.get(task, noisy)


def fifth(rows):
    return np.arange(rows) % 5 == 0


@dataclass
class Job:
    plan: Plan
    targets: Targets
    encodings: list
    codes: list

    def train(self, session, journal=None):
        me = session.me
        targets = None if me else self.targets
        encoding, codes = self.encodings[me], self.codes[me]
        return boosting.train(session, self.plan, encoding, codes, targets, None, journal)

    def train_and_score(self, session):
        trained = self.train(session)
        return trained, Fitted(trained.encoding, trained.model).scorer(session).margins(
            self.codes[session.me]
        )

    def run(self):
        """Every party's result of training, and the margins of all rows."""
        permitted = self.plan.protection.disclosures
        results = run_sessions(self.train_and_score, len(self.codes), permitted)
        assert all(margins is None for _, margins in results[1:])
        return [trained for trained, _ in results], results[0][1]

    def score(self, trained, parts):
        """The margins of other rows."""

        def party(session):
            fitted, table = trained[session.me], _table(parts[session.me])
            codes = fitted.encoding.encode(table, np.arange(table.height))
            return Fitted(fitted.encoding, fitted.model).scorer(session).margins(codes)

        return run_sessions(party, len(parts))[0]


def _table(part):
    columns = {f"x{i}": column for i, column in enumerate(part.T)}
    return read_table(pl.DataFrame({"key": np.arange(len(part)), **columns}), party="some")


def job(
    protection, parts, y, task=Task.BINARY, held_out=None, weights=None, monotone=None, **settings
):
    """`parts` has each party's columns, (rows, columns), and `monotone` their directions."""
    if settings.get("model") in ("tree", "forest"):
        settings = {"l2": 0.01} | ({"trees": 1} if settings["model"] == "tree" else {}) | settings
    rows, settings = np.arange(len(y)), Settings(**settings)
    encodings, codes = [], []
    for party, part in enumerate(parts):
        table = _table(part)
        columns = table.columns[1:]
        ways = dict(zip(columns, monotone[party], strict=True)) if monotone else {}
        encodings.append(
            fit_encoding(table, list(columns), rows, bins=settings.bins, monotone=ways)
        )
        codes.append(encodings[-1].encode(table, rows))
    classes = int(y.max()) + 1 if task.has_classes else 0
    plan = Plan(
        Protection(protection), task, classes, weights is not None, held_out is not None, settings
    )
    held_out = np.zeros(len(y), bool) if held_out is None else held_out
    weights = np.ones(len(y)) if weights is None else weights
    return Job(plan, Targets(y.astype(float), weights, held_out, 0), encodings, codes)
