import numpy as np
import polars as pl
import pytest
from customers import make_customers
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import colonnade

KINDS = [name for name in colonnade.__all__ if name.endswith(("Classifier", "Regressor"))]


@pytest.mark.parametrize("kind", KINDS)
def test_every_estimator_can_be_cloned(kind):
    model = getattr(colonnade, kind)(seed=3, folds=4)
    assert clone(model).get_params() == model.get_params()
    assert is_classifier(model) == kind.endswith("Classifier")


def test_opened_weights_are_saved_and_loaded(tmp_path):
    bank, telco, _ = make_customers(600)
    parties = {"bank": bank.select("id", "y"), "telco": telco}  # The bank has only labels.
    model = colonnade.LinearClassifier(open=True).fit(parties, "y")
    assert model.weights_["column"].to_list() == ["(intercept)", "calls", "tariff", "tariff"]
    assert model.weights_["p_value"][1] < 1e-9
    model.save(tmp_path / "run")
    again = colonnade.LinearClassifier.load(tmp_path / "run")
    assert again.weights_.equals(model.weights_)
    assert np.array_equal(again.predict_proba(parties), model.predict_proba(parties))
    assert not hasattr(again, "scorecard_")
    with pytest.raises(colonnade.InputError, match="no BoostedClassifier can be"):
        colonnade.BoostedClassifier.load(tmp_path / "run")


def test_more_columns_than_rows_beside_a_partner_with_nothing_to_add():
    rng = np.random.default_rng(0)
    x, ids = rng.normal(size=(25, 40)), pl.Series("id", range(25))
    y = 1e-6 * (x[:, 0] + x[:, -1])
    parties = {
        "bank": pl.DataFrame(x[:, :10]).with_columns(ids),
        "flat": pl.DataFrame({"id": ids, "same": 1}),
        "telco": pl.DataFrame(x[:, 10:]).with_columns(ids),
    }
    model = colonnade.LinearRegressor().fit(parties, y)
    truth = Ridge().fit(scale(x), y).predict(scale(x))
    assert model.predict(parties) == pytest.approx(truth, abs=0.04 * y.std())
