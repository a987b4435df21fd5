"""What a label asks a model to predict."""

from enum import StrEnum

MAX_CLASSES = 256


class Task(StrEnum):
    BINARY = "binary"
    MULTICLASS = "multiclass"
    REGRESSION = "regression"
    POISSON = "poisson"
    GAMMA = "gamma"
    TWEEDIE = "tweedie"

    @property
    def has_classes(self) -> bool:
        return self in (Task.BINARY, Task.MULTICLASS)

    @property
    def log_link(self) -> bool:
        """Whether a margin is the logarithm of the prediction."""
        return self in (Task.POISSON, Task.GAMMA, Task.TWEEDIE)
