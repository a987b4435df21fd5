"""Five-fold accuracy beside the same kind of model on the pooled table, on the same folds.

    python benchmarks/accuracy.py DATA [--model KIND] [--protection labels-only] [SET ...]
    python benchmarks/accuracy.py DATA --pivot

DATA has a folder for each set, with a CSV file for each party. Fold k tests on ids equal to k
modulo 5. Our models have their default settings, and the pooled ones are set to match.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, linear_model, metrics, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import colonnade

SETS = {  # The metric, and the parties with the label holder first.
    "credit": ("AUC", ["bank", "partner"]),
    "bank_marketing": ("AUC", ["bank", "call_centre"]),
    "bank_marketing_small": ("AUC", ["bank", "call_centre"]),
    "adult": ("AUC", ["bank", "employer", "registry"]),
    "letter": ("accuracy", ["box", "edges", "moments"]),
    "mfeat": ("accuracy", ["mor", "fac", "fou", "kar", "pix", "zer"]),
    "energy": ("RMSE", ["meter", "sensors", "weather"]),
    "insurance": ("deviance", ["insurer", "driver_bureau", "vehicle_registry"]),
}
KINDS = {"boost": "Boosted", "forest": "Forest", "tree": "Tree", "linear": "Linear"}
PUBLISHED = {  # By Wu et al. 2020, for Pivot and for its plain twin.
    "credit": {"tree": (0.8215, 0.8215), "forest": (0.8231, 0.8237), "boost": (0.8252, 0.8272)},
    "bank_marketing_small": {
        "tree": (0.8861, 0.8862),
        "forest": (0.8886, 0.8905),
        "boost": (0.8913, 0.8920),
    },
}
SCORES = {
    "AUC": metrics.roc_auc_score,
    "accuracy": metrics.accuracy_score,
    "RMSE": metrics.root_mean_squared_error,
    "deviance": metrics.mean_poisson_deviance,
}


def pooled_twin(kind: str, metric: str, exposure: float):
    classes = metric in ("AUC", "accuracy")
    if kind == "linear":
        line = (
            linear_model.LogisticRegression(tol=1e-6, max_iter=5000)
            if classes
            else linear_model.Ridge()
        )
        if metric == "deviance":
            line = linear_model.PoissonRegressor(alpha=1 / exposure, tol=1e-8, max_iter=5000)
        return make_pipeline(StandardScaler(), line)
    if kind == "boost":
        settings = {"n_estimators": 30, "max_depth": 5, "max_bin": 32, "learning_rate": 0.3}
        settings |= {"objective": "count:poisson"} if metric == "deviance" else {}
        return (xgboost.XGBClassifier if classes else xgboost.XGBRegressor)(n_jobs=2, **settings)
    if kind == "tree":
        single = tree.DecisionTreeClassifier if classes else tree.DecisionTreeRegressor
        return single(max_depth=5, random_state=0)
    forest = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
    return forest(30, max_depth=5, max_features=0.9, random_state=0)


def compare(name: str, kind: str, metric: str | None = None) -> bool:
    metric, parties = metric or SETS[name][0], SETS[name][1]
    files = {party: options.data / name / f"{party}.csv" for party in parties}
    own, *others = (pd.read_csv(file, index_col="id") for file in files.values())
    classes, y = metric in ("AUC", "accuracy"), own.pop("y")
    y = pd.factorize(y, sort=True)[0] if classes else y.to_numpy()
    years = own["exposure"].to_numpy() if metric == "deviance" else np.ones(len(y))
    pooled = pd.get_dummies(own.join(others).drop(columns="exposure", errors="ignore")).to_numpy(
        float
    )
    ours = getattr(colonnade, KINDS[kind] + ("Classifier" if classes else "Regressor"))(
        name=parties[0],
        partners={party: files[party] for party in parties[1:]},
        protection=options.protection,
        **({"task": "poisson", "exposure": "exposure"} if metric == "deviance" else {}),
    )
    folds, started = [], time.perf_counter()
    for test in (own.index % 5 == fold for fold in range(5)):
        theirs = pooled_twin(kind, metric, years[~test].sum())
        if metric == "deviance":  # Rates weighted by exposure give the fit of an offset.
            weight = "poissonregressor__sample_weight" if kind == "linear" else "sample_weight"
            theirs.fit(pooled[~test], (y / years)[~test], **{weight: years[~test]})
        else:
            theirs.fit(pooled[~test], y[~test])
        assert ours.fit(own[~test], y[~test]).training_.converged
        if metric == "AUC":
            found = ours.predict_proba(own[test])[:, 1], theirs.predict_proba(pooled[test])[:, 1]
        else:
            found = ours.predict(own[test]), theirs.predict(pooled[test]) * years[test]
        folds.append([SCORES[metric](y[test], each) for each in found])
    found, truth = np.mean(folds, axis=0)
    gap, share = (0.002, 1.005) if kind == "linear" else (0.003, 1.01)
    met = found >= truth - gap if classes else found <= share * truth
    steps = f", {ours.training_.steps} steps" if kind == "linear" else ""
    print(
        f"{name}, {kind}: {metric} {found:.4f}, pooled {truth:.4f}: {'met' if met else 'MISSED'} "
        f"({time.perf_counter() - started:.0f} s{steps})",
        flush=True,
    )
    return met


def pivot() -> list[bool]:
    results = []
    for name, published in PUBLISHED.items():
        for kind, (private, plain) in published.items():
            results.append(compare(name, kind, "accuracy"))
            print(f"    Published for Pivot: {private:.4f}, plain {plain:.4f}")
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"some of: {', '.join(SETS)}")
    parser.add_argument("--model", default="boost", choices=KINDS)
    parser.add_argument("--protection", default="sealed")
    parser.add_argument(
        "--pivot", action="store_true", help="trees, forests and boosting beside Pivot"
    )
    options = parser.parse_intermixed_args()
    results = (
        pivot()
        if options.pivot
        else [compare(name, options.model) for name in options.sets or SETS]
    )
    sys.exit(not all(results))
