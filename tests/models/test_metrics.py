import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from colonnade.models.metrics import measure
from colonnade.tables.task import Task

rng = np.random.default_rng(0)
WEIGHTS = rng.exponential(size=500) * (rng.random(500) < 0.9)
WEIGHTED = {"sample_weight": WEIGHTS}
MARGINS = rng.normal(size=(500, 3)).round(1)  # With many ties.


def test_two_classes():
    scores = MARGINS[:, 0]
    y = (rng.random(500) < expit(scores)).astype(float)
    false, true, _ = metrics.roc_curve(y, scores, **WEIGHTED)
    auc = metrics.roc_auc_score(y, scores, **WEIGHTED)
    assert measure(Task.BINARY, y, MARGINS[:, :1], WEIGHTS) == pytest.approx(
        {
            "auc": auc,
            "gini": 2 * auc - 1,
            "ks": abs(true - false).max(),
            "accuracy": metrics.accuracy_score(y, scores > 0, **WEIGHTED),
            "log_loss": metrics.log_loss(y, expit(scores), **WEIGHTED),
        }
    )
    assert measure(Task.BINARY, np.ones(500), MARGINS[:, :1], WEIGHTS)["auc"] is None


def test_several_classes():
    y = rng.integers(0, 3, 500)
    assert measure(Task.MULTICLASS, y * 1.0, MARGINS, WEIGHTS) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, MARGINS.argmax(axis=1), **WEIGHTED),
            "log_loss": metrics.log_loss(y, softmax(MARGINS, axis=1), **WEIGHTED),
        }
    )


def test_numbers():
    pair = MARGINS[:, 0] + MARGINS[:, 1] + 7, MARGINS[:, 0] + 7
    assert measure(Task.REGRESSION, pair[0], pair[1][:, None], WEIGHTS) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(*pair, **WEIGHTED),
            "mae": metrics.mean_absolute_error(*pair, **WEIGHTED),
            "r2": metrics.r2_score(*pair, **WEIGHTED),
        }
    )
