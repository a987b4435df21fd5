import numpy as np
import pandas as pd
import polars as pl
import pytest
from customers import make_customers
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV

import colonnade
from colonnade import BoostedClassifier, BoostedRegressor, InputError
from colonnade.api.targets import attach

SMALL = {"protection": "labels-only", "trees": 6, "depth": 3}
BANK, TELCO, _ = make_customers()


@pytest.fixture(scope="module")
def fitted():
    tables = {"bank": BANK.to_pandas().set_index("id"), "telco": TELCO.to_arrow()}
    model = BoostedClassifier(**SMALL).fit(tables, "y")
    return model, model.predict_proba(tables)


def test_any_kind_of_table_gives_the_same_scores(fitted):
    model, chances = fitted
    assert model.classes_.tolist() == [0, 1]
    assert model.training_.rows_trained == BANK.join(TELCO, on="id").height
    assert roc_auc_score(BANK["y"], chances[:, 1]) > 0.8
    tables = {"bank": BANK.to_arrow(), "telco": TELCO.to_pandas()}
    assert model.score(tables, "y") == np.mean(chances.argmax(axis=1) == BANK["y"].to_numpy())


def test_a_saved_estimator_is_a_model_folder(fitted, tmp_path):
    model, chances = fitted
    model.save(tmp_path / "run")
    with pytest.raises(InputError, match="already exists"):
        model.save(tmp_path / "run")
    result = colonnade.predict(tmp_path / "run", {"bank": BANK, "telco": TELCO})
    assert result.scores["probability"].to_numpy() == pytest.approx(chances[:, 1])
    assert result.costs.bytes["total"] > 0

    loaded = BoostedClassifier.load(tmp_path / "run", partners={"telco": TELCO})
    assert (loaded.trees, loaded.classes_.tolist()) == (6, [0, 1])
    assert loaded.predict_proba(BANK) == pytest.approx(chances)
    with pytest.raises(InputError, match="binary model"):
        BoostedRegressor.load(tmp_path / "run")


def test_parameters_follow_scikit_learn(fitted):
    copy = clone(fitted[0]).set_params(depth=2)
    assert copy.get_params() == fitted[0].get_params() | {"depth": 2}
    assert is_classifier(copy)
    assert is_regressor(BoostedRegressor())
    with pytest.raises(NotFittedError):
        copy.predict(BANK)


def test_a_grid_search():
    model = BoostedClassifier(partners={"telco": TELCO}, **SMALL | {"depth": 1})
    grid = {"trees": np.array([1, 8])}
    search = GridSearchCV(model, grid, cv=2, scoring="roc_auc", refit=False, error_score="raise")
    search.fit(BANK.drop("y").to_pandas(), BANK["y"].to_numpy() == 1)
    assert search.best_params_ == {"trees": 8}
    assert search.best_score_ > 0.75


def test_classes_are_sorted_as_scikit_learn_sorts_them():
    rows = BANK.join(TELCO, on="id")
    y = rows["tariff"].replace({"prepaid": "Prepaid"}).to_pandas()
    model = BoostedClassifier(partners={"telco": TELCO}, **SMALL).fit(rows.select("id"), y)
    assert model.classes_.tolist() == ["Prepaid", "family", "monthly"]
    assert (model.classes_[model.predict_proba(rows).argmax(axis=1)] == y).all()


def test_a_regressor_heeds_weights():
    rows = BANK.join(TELCO, on="id")
    truth, noise = (rows["calls"] > 0).to_numpy() * 3, np.arange(rows.height) % 2 == 0
    model = BoostedRegressor(partners={"telco": TELCO}, **SMALL | {"trees": 12})
    model.fit(rows.select("id", "age"), np.where(noise, 9, truth), sample_weight=~noise)
    assert r2_score(truth, model.predict(rows)) > 0.9


@pytest.mark.parametrize(
    ("y", "dtype"),
    [
        (pd.Series([3, 5], dtype="category"), pl.Int64),
        (pd.Series([True, False], dtype=object, index=[7, 8]), pl.Boolean),
        (pd.DataFrame({"y": [0.5, 1.5]}), pl.Float64),
        (np.array(["a", "b"], dtype=object), pl.String),
        (["a", "b"], pl.String),
    ],
)
def test_labels_keep_their_type(y, dtype):
    table, label, _ = attach(pl.DataFrame({"id": [1, 2], "label": [0, 0]}), "bank", y, None)
    assert (table[label].dtype, table.width) == (dtype, 3)


def test_a_label_left_in_the_table_is_not_a_feature():
    table, label, _ = attach(BANK, "bank", BANK["y"], None)
    assert (label, table.columns) == ("y", BANK.columns)
    with pytest.raises(InputError, match="each of 1,500 rows"):
        attach(BANK, "bank", [0, 1], None)
