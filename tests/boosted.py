"""Train and score boosted trees between in-process parties, from plain arrays."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sessions import run_sessions

from colonnade.models.fitted import Fitted
from colonnade.models.plan import Plan, Settings, Targets
from colonnade.models.trees import boosting
from colonnade.mpc.disclosure import Protection
from colonnade.tables.encoding import fit_encoding
from colonnade.tables.reading import read_table
from colonnade.tables.task import Task


@dataclass
class Job:
    plan: Plan
    targets: Targets
    encodings: list
    codes: list

    def train(self, session):
        me = session.me
        targets = None if me else self.targets
        return boosting.train(session, self.plan, self.encodings[me], self.codes[me], targets)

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


def job(protection, parts, y, task=Task.BINARY, held_out=None, weights=None, **settings):
    """`parts` has each party's columns, (rows, columns)."""
    rows, settings = np.arange(len(y)), Settings(**settings)
    encodings, codes = [], []
    for part in parts:
        columns = {f"x{i}": column for i, column in enumerate(part.T)}
        table = read_table(pl.DataFrame({"key": rows, **columns}), party="some")
        encodings.append(fit_encoding(table, list(columns), rows, bins=settings.bins))
        codes.append(encodings[-1].encode(table, rows))
    classes = int(y.max()) + 1 if task.has_classes else 0
    plan = Plan(
        Protection(protection), task, classes, weights is not None, held_out is not None, settings
    )
    held_out = np.zeros(len(y), bool) if held_out is None else held_out
    weights = np.ones(len(y)) if weights is None else weights
    return Job(plan, Targets(y.astype(float), weights, held_out, 0), encodings, codes)
