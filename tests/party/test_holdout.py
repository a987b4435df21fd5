import numpy as np
import pytest

from colonnade.party import holdout
from colonnade.tables.labels import parse_date


def test_each_class_gives_its_share_and_a_rare_one_is_on_both_sides():
    strata = np.random.default_rng(0).permutation(np.repeat([0, 1, 2, 3], [1000, 50, 2, 1]))
    held_out = holdout.at_random(strata, 0.2, seed=1)
    assert np.bincount(strata[held_out], minlength=4).tolist() == [200, 10, 1, 0]
    assert (held_out == holdout.at_random(strata, 0.2, seed=1)).all()
    assert (held_out != holdout.at_random(strata, 0.2, seed=2)).any()


def test_no_group_is_on_both_sides():
    groups = np.random.default_rng(0).integers(0, 100, 2000)
    held_out = holdout.by_group(groups, 0.3, seed=0)
    assert not set(groups[held_out]) & set(groups[~held_out])
    assert held_out.mean() == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("fraction", [0.01, 0.99])
def test_two_groups_leave_one_on_each_side(fraction):
    assert holdout.by_group(np.array([0, 0, 1, 1]), fraction, seed=0).sum() == 2


def test_after_a_day_means_after_all_of_it():
    moments = ["2024-01-31", "2024-01-31 09:00", "2024-01-31 23:59", "2024-02-01"]
    seconds = np.array([parse_date(moment) for moment in moments])
    assert holdout.after(seconds, "2024-01-31").tolist() == [False, False, False, True]
    assert holdout.after(seconds, "2024-01-31 09:00").tolist() == [False, False, True, True]
