"""How well margins predict held-out labels."""

import math

import numpy as np

from colonnade.arrays import Reals
from colonnade.tables.task import Task

Metrics = dict[str, float | None]  # None where a metric is undefined, as AUC is for one class.


def probabilities(task: Task, margins: Reals) -> Reals:
    """Each class's probability, (rows, classes), from margins (rows, outputs)."""
    if task is Task.BINARY:
        margins = np.hstack([np.zeros_like(margins), margins])
    odds = np.exp(margins - margins.max(axis=1, keepdims=True))
    shares: Reals = odds / odds.sum(axis=1, keepdims=True)
    return shares


def preload() -> None:
    """Pay for importing scikit-learn, about a second, while waiting for something else."""
    import sklearn.metrics  # noqa: F401


def measure(task: Task, labels: Reals, margins: Reals, weights: Reals) -> Metrics:
    """Weighted metrics. For classes, `labels` holds each row's class index."""
    from sklearn import metrics

    if task is Task.REGRESSION:
        pair = labels, margins[:, 0]
        varies = np.ptp(labels[weights > 0]) > 0
        return {
            "rmse": math.sqrt(metrics.mean_squared_error(*pair, sample_weight=weights)),
            "mae": float(metrics.mean_absolute_error(*pair, sample_weight=weights)),
            "r2": float(metrics.r2_score(*pair, sample_weight=weights)) if varies else None,
        }
    truth, chances = labels.astype(np.int64), probabilities(task, margins)
    classes = np.arange(chances.shape[1])
    found: Metrics = {}
    if task is Task.BINARY:
        found = {"auc": None, "gini": None, "ks": None}
        if np.ptp(truth[weights > 0]) > 0:
            false, true, _ = metrics.roc_curve(truth, margins[:, 0], sample_weight=weights)
            auc = float(metrics.auc(false, true))
            found = {"auc": auc, "gini": 2 * auc - 1, "ks": float(np.abs(true - false).max())}
    return found | {
        "accuracy": float(np.average(chances.argmax(axis=1) == truth, weights=weights)),
        "log_loss": float(metrics.log_loss(truth, chances, sample_weight=weights, labels=classes)),
    }
