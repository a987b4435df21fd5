"""Noise has its stated scale, and bins under differential privacy are private and still useful."""

from datetime import date, timedelta

import msgspec
import numpy as np
import polars as pl
import pytest
from chance import by_chance
from scipy.special import softmax

from colonnade.tables import private_bins
from colonnade.tables.encoding import fit_encoding
from colonnade.tables.noise import gumbel, laplace
from colonnade.tables.reading import read_table


def fitted(epsilon, bins=16, special=None, **columns):
    table = read_table(pl.DataFrame(columns), party="some")
    rows = np.arange(table.height)
    encoding = fit_encoding(
        table, list(columns), rows, bins=bins, epsilon=epsilon, special=special or {}
    )
    return encoding, encoding.encode(table, rows)


@pytest.mark.parametrize("step", [1, 2.0**-12])
@by_chance
def test_each_step_of_laplace_noise_is_rarer_by_the_stated_factor(step):
    steps = laplace(2 * step, (400_000,), step) / step
    assert np.array_equal(steps, np.rint(steps))
    for side in (steps, -steps):
        counts = np.bincount(side[side >= 0].astype(int))[:5]
        assert counts[1:] / counts[:-1] == pytest.approx(np.exp(-1 / 2), rel=0.06)


@by_chance
def test_gumbel_noise_picks_as_the_exponential_mechanism_does():
    utilities = np.array([0.0, 3, 6])
    picks = (utilities + gumbel(3, (200_000, 3))).argmax(axis=1)
    assert np.bincount(picks) / len(picks) == pytest.approx(softmax(utilities / 3), abs=0.007)


@pytest.mark.parametrize("epsilon", [0.01, 0.5, 100])
def test_a_table_spends_no_more_than_its_epsilon(monkeypatch, epsilon):
    """Each atom stays in one heavy cell, so every count of a column is a further pass."""
    scales = []
    monkeypatch.setattr(
        private_bins, "laplace", lambda scale, shape: scales.append(scale) or np.zeros(shape)
    )
    fitted(epsilon, a=[3.3] * 5000, b=[date(2020, 5, 5)] * 5000, c=["x"] * 5000, d=[True] * 5000)
    assert sum(2 / scale for scale in scales) == pytest.approx(epsilon)


@by_chance
def test_one_outlier_moves_the_edges_no_more_than_epsilon_allows():
    def chance(outlier, epsilon):
        values = np.append(np.ones(30), outlier)
        columns = (
            private_bins.fit_ordered_privately("x", "number", values, 16, (), epsilon)
            for _ in range(300)
        )
        return np.mean([2.0**21 in column.edges for column in columns])

    assert (chance(1, 1000), chance(1.5 * 2**20, 1000)) == (0, 1)
    assert chance(1.5 * 2**20, 0.5) < np.exp(0.5) * chance(1, 0.5) + 0.05


@pytest.mark.parametrize("epsilon", [0.1, 20])
@by_chance
def test_bins_follow_the_values(epsilon):
    rng, start = np.random.default_rng(0), date(2019, 1, 1)
    _, codes = fitted(
        3 * epsilon,
        skewed=rng.lognormal(8, 1, 20_000),
        signed=rng.normal(0, 0.01, 20_000),
        day=[start + timedelta(int(days)) for days in rng.integers(0, 1000, 20_000)],
    )
    assert max(np.bincount(column).max() for column in codes) < 0.25 * 20_000


@by_chance
def test_a_narrow_column_is_found_by_further_passes_and_an_atom_keeps_its_tail_apart():
    rng = np.random.default_rng(0)
    gains = np.where(rng.random(20_000) < 0.95, 0, rng.lognormal(8, 3, 20_000))
    _, (years, gained) = fitted(4, year=rng.integers(1990, 2020, 20_000), gains=gains)
    assert np.bincount(years).max() < 0.2 * 20_000
    assert not set(gained[gains == 0]) & set(gained[gains > 0])


def test_categories_leave_no_name_and_special_codes_need_no_count():
    encoding, (towns, codes, ages) = fitted(
        1,
        special={"age": [-999]},
        town=["Ambridge", "AMBRIDGE ", "Borchester", None],
        code=["007", "7", "x", "y"],
        age=[30, 40, 50, None],
    )
    assert b"bridge" not in msgspec.json.encode(encoding).lower()
    assert (towns[0] == towns[1], towns[3], codes[0] == codes[1], ages[3]) == (True, 16, True, 16)
    assert (encoding.columns[2].special, encoding.notes) == ((-999,), [])


@pytest.mark.parametrize("bins", [2, 3, 255])
@pytest.mark.parametrize("epsilon", [1e-6, 1e3])
def test_any_column_fits_any_number_of_bins(bins, epsilon):
    encoding, codes = fitted(
        epsilon,
        bins,
        {"*": [-1, -2]},
        blank=pl.Series([None] * 4, dtype=pl.Float64),
        wild=[-np.inf, 1e300, -1, 1e-300],
        flag=[True, False, None, True],
        word=list("abcd"),
    )
    assert codes.max() == bins
    assert encoding.candidates().max() <= bins
