import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from colonnade.models.calibration import Calibration

rng = np.random.default_rng(0)


def test_with_a_weak_prior_it_is_a_logistic_regression_on_the_margin():
    margins, weights = rng.normal(1, 2, (3000, 1)), rng.exponential(size=3000)
    y = 1.0 * (0.4 * margins[:, 0] - 1 + rng.logistic(size=3000) > 0)
    truth = LogisticRegression(C=1e9, tol=1e-9).fit(margins, y, weights)
    found = Calibration(2.0, (3.0,)).refit(margins, y, weights, 100, 100)
    assert (found.slope, *found.shifts) == pytest.approx(
        (truth.coef_[0, 0], *truth.intercept_), abs=1e-3
    )


def test_it_finds_a_temperature_and_the_classes_shifts():
    logits = rng.normal(size=(40_000, 3))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    margins = 1.5 * logits + [0, 0.5, -0.3]
    found = Calibration().refit(margins, y, np.ones(len(y)), 0.25, 1).apply(margins)
    assert softmax(found, axis=1) == pytest.approx(softmax(logits, axis=1), abs=0.02)


def test_a_few_rows_move_it_little_and_never_turn_the_order():
    margins, y = np.array([[-1.0], [-0.5], [0.5], [1.0]]), np.array([1.0, 1, 0, 0])
    assert Calibration().refit(margins, y, np.ones(4), 0.25, 0.1).slope > 0.85
    assert Calibration().refit(margins, y, np.ones(4), 5, 5).slope > 0
