"""The kinds of thing a model can predict."""

from enum import StrEnum

MAX_CLASSES = 256


class Task(StrEnum):
    BINARY = "binary"
    MULTICLASS = "multiclass"
    REGRESSION = "regression"
