"""What the parties to a sealed linear job see."""

import numpy as np
import polars as pl
import pytest
from transcripts import faults, record

from colonnade.mpc.session import EVERYONE

ROWS = 600


def tables(seed=0, classes=2):
    rng = np.random.default_rng(seed)
    x, ids = rng.normal(size=(5, ROWS)) * (1 + seed), [f"id{at}" for at in rng.permutation(ROWS)]
    y = np.digitize(x.sum(axis=0) / (1 + seed) + 3 * rng.normal(size=ROWS), np.arange(classes - 1))
    return {
        "bank": pl.DataFrame({"id": ids, "y": y, "w": rng.uniform(1, 2, ROWS), "a": x[0]}),
        "telco": pl.DataFrame({"id": ids, "b": x[1], "c": x[2]}),
        "shop": pl.DataFrame({"id": ids, "d": x[3], "e": x[4]}),
    }


@pytest.mark.parametrize(
    ("classes", "options", "more"),
    [
        (2, {"l1": 3.0}, set()),
        (3, {"folds": 2}, {("metrics", 0)}),
        (2, {"scorecard": True, "bins": 4}, {("own-weights", party) for party in range(3)}),
        (2, {"open": True}, {("model", 0), ("information", 0)}),
    ],
)
def test_it_makes_exactly_the_stated_disclosures(classes, options, more):
    transcript = record(
        tables(classes=classes), weight="w", model="linear", max_steps=10, **options
    )
    assert not faults(transcript)
    to_all = {(what, EVERYONE) for what in ("sizes", "link", "enough-rows", "stop")}
    assert set(transcript.ledgers[0]) == to_all | {("id-format", 0), ("scores", 0)} | more
    assert transcript.ledgers[0]["scores", 0] == 2 * ROWS * (classes - 1)  # Holdout and prediction.


def test_other_data_of_the_same_sizes_gives_messages_of_the_same_shapes():
    first, second = (
        record(tables(seed), weight="w", model="linear", max_steps=10) for seed in (0, 1)
    )
    for party in range(3):
        assert first.shapes(party) == second.shapes(party)
