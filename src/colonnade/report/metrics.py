"""How well margins predict held-out labels."""

import math

import numpy as np

from colonnade.arrays import Array, Integers, Reals
from colonnade.tables.task import Task

Metrics = dict[str, float | None]  # None where a metric is undefined, as AUC is for one class.


def probabilities(task: Task, margins: Reals) -> Reals:
    """Each class's probability, (rows, classes), from margins (rows, outputs)."""
    if task is Task.BINARY:
        margins = np.hstack([np.zeros_like(margins), margins])
    odds = np.exp(margins - margins.max(axis=1, keepdims=True))
    shares: Reals = odds / odds.sum(axis=1, keepdims=True)
    return shares


def _ranking(truth: Integers, scores: Reals, weights: Reals) -> Metrics:
    places = np.unique(scores, return_inverse=True)[1]
    negative, positive = (np.bincount(places, weights * (truth == side)) for side in (0, 1))
    if not negative.any() or not positive.any():
        return {"auc": None, "gini": None, "ks": None}
    negative, positive = negative / negative.sum(), positive / positive.sum()
    auc = float(positive @ (np.cumsum(negative) - negative / 2))
    return {"auc": auc, "gini": 2 * auc - 1, "ks": float(abs(np.cumsum(negative - positive)).max())}


def measure(task: Task, labels: Reals, margins: Reals, weights: Reals) -> Metrics:
    """Weighted metrics. For classes, `labels` holds each row's class index.

    They equal scikit-learn's, whose import alone would add a second to every command.
    """

    def mean(values: Array) -> float:
        return float(np.average(values, weights=weights))

    if task is Task.REGRESSION:
        size = abs(labels).max() or 1.0  # Divided out, so that no square overflows.
        errors, labels = (margins[:, 0] - labels) / size, labels / size
        varies = np.ptp(labels[weights > 0]) > 0
        return {
            "rmse": float(size * math.sqrt(mean(errors**2))),
            "mae": float(size * mean(abs(errors))),
            "r2": 1 - mean(errors**2) / mean((labels - mean(labels)) ** 2) if varies else None,
        }
    truth, chances = labels.astype(np.int64), probabilities(task, margins)
    right = chances[np.arange(len(truth)), truth].clip(np.finfo(np.float64).eps)
    found = _ranking(truth, margins[:, 0], weights) if task is Task.BINARY else {}
    return found | {
        "accuracy": mean(chances.argmax(axis=1) == truth),
        "log_loss": -mean(np.log(right)),
    }
