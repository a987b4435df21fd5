"""Vertical federated learning: joint models on columns that may not be pooled."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from colonnade.api.estimators import BoostedClassifier, BoostedRegressor
    from colonnade.api.linking import link
    from colonnade.api.prediction import predict
    from colonnade.api.training import train
    from colonnade.errors import ColonnadeError, InputError, PeerError
    from colonnade.report.monitor import Monitor
    from colonnade.report.results import Costs, Linkage, Prediction, Training

__all__ = [
    "BoostedClassifier",
    "BoostedRegressor",
    "ColonnadeError",
    "Costs",
    "InputError",
    "Linkage",
    "Monitor",
    "PeerError",
    "Prediction",
    "Training",
    "link",
    "predict",
    "train",
]

# Names load on first use, so that importing the package costs nothing.
_MODULES = {
    "api.estimators": ("BoostedClassifier", "BoostedRegressor"),
    "api.linking": ("link",),
    "api.prediction": ("predict",),
    "api.training": ("train",),
    "errors": ("ColonnadeError", "InputError", "PeerError"),
    "report.monitor": ("Monitor",),
    "report.results": ("Costs", "Linkage", "Prediction", "Training"),
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
