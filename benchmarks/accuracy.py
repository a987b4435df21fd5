"""Five-fold accuracy beside XGBoost on the pooled table, on the same folds.

    python benchmarks/accuracy.py DATA [--protection labels-only] [SET ...]

DATA has a folder for each set, with a CSV file for each party. Fold k tests on ids equal to k
modulo 5. Both grow 30 trees of depth 5 on 32 bins, with a learning rate of 0.3 and a penalty of 1.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from sklearn.metrics import accuracy_score, roc_auc_score, root_mean_squared_error

from colonnade import BoostedClassifier, BoostedRegressor

SETS = {  # The metric, and the parties with the label holder first.
    "credit": ("AUC", ["bank", "partner"]),
    "bank_marketing": ("AUC", ["bank", "call_centre"]),
    "adult": ("AUC", ["bank", "employer", "registry"]),
    "letter": ("accuracy", ["box", "edges", "moments"]),
    "energy": ("RMSE", ["meter", "sensors", "weather"]),
}
POOLED = {"n_estimators": 30, "max_depth": 5, "max_bin": 32, "learning_rate": 0.3, "n_jobs": 2}


def score(metric: str, model, x, y) -> float:
    if metric == "AUC":
        return roc_auc_score(y, model.predict_proba(x)[:, 1])
    return (root_mean_squared_error if metric == "RMSE" else accuracy_score)(y, model.predict(x))


def compare(data: Path, name: str, protection: str) -> bool:
    metric, parties = SETS[name]
    own, *others = (pd.read_csv(data / name / f"{party}.csv", index_col="id") for party in parties)
    y = own.pop("y")
    y = y.to_numpy() if metric == "RMSE" else pd.factorize(y, sort=True)[0]
    pooled = pd.get_dummies(own.join(others)).to_numpy(float)
    partners = {party: data / name / f"{party}.csv" for party in parties[1:]}
    folds = []
    for fold in range(5):
        test = own.index % 5 == fold
        kinds = BoostedClassifier, xgboost.XGBClassifier
        ours, theirs = (BoostedRegressor, xgboost.XGBRegressor) if metric == "RMSE" else kinds
        models = ours(name=parties[0], partners=partners, protection=protection), theirs(**POOLED)
        folds.append(
            [
                score(metric, model.fit(x[~test], y[~test]), x[test], y[test])
                for model, x in zip(models, (own, pooled), strict=True)
            ]
        )
    found, truth = np.mean(folds, axis=0)
    met = found <= 1.01 * truth if metric == "RMSE" else found >= truth - 0.003
    print(
        f"{name}: {metric} {found:.4f}, pooled {truth:.4f}: {'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"some of: {', '.join(SETS)}")
    parser.add_argument("--protection", default="sealed")
    options = parser.parse_intermixed_args()
    results = [compare(options.data, name, options.protection) for name in options.sets or SETS]
    sys.exit(not all(results))
