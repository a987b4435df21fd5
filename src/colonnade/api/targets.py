"""Bring scikit-learn's `y` and `sample_weight` into the caller's table, and labels back out."""

from typing import Any

import numpy as np
import polars as pl

from colonnade.api.sources import Source, is_file
from colonnade.arrays import Array
from colonnade.errors import InputError
from colonnade.tables.labels import read_labels
from colonnade.tables.reading import read_table, to_polars
from colonnade.tables.table import fold
from colonnade.tables.task import Task
from colonnade.tables.text import as_text


def attach(source: Source, party: str, y: Any, weights: Any) -> tuple[Source, str, str | None]:
    """The caller's table with both as columns, and the names of those columns."""
    if isinstance(y, str) and weights is None and not _is_pandas(source):
        return source, y, None
    if is_file(source):
        raise InputError("With a file as your own table, give labels and weights as its columns.")
    table = read_table(source, party=party)
    frame = table.frame
    if isinstance(y, str):
        label = table.find(y)
        y = source[label] if _is_pandas(source) and label in source else frame[label]
    else:
        # A column of the same name is the label or its source, and must not become a feature.
        label = str(getattr(y, "name", None) or _unused("label", frame))
    frame = frame.with_columns(_column(y, label, frame.height))
    if weights is None:
        return frame, label, None
    weight = _unused("weight", frame)
    return frame.with_columns(_column(weights, weight, frame.height)), label, weight


def label_column(source: Source, party: str, name: str, classes: Array | None) -> Array:
    """A column of labels in a form that compares equal to predictions."""
    table = read_table(source, party=party)
    if classes is None:
        return read_labels(table, name, task=Task.REGRESSION).values
    text = as_text(table, name).str.strip_chars()
    if classes.dtype.kind == "b":
        return (text.str.to_lowercase() == "true").to_numpy()
    return text.to_numpy() if classes.dtype.kind == "O" else text.to_numpy().astype(float)


def _is_pandas(value: Any) -> bool:
    return hasattr(value, "infer_objects")


def _unused(name: str, frame: pl.DataFrame) -> str:
    taken = set(map(fold, frame.columns))
    while name in taken:
        name += "_"
    return name


def _column(values: Any, name: str, height: int) -> pl.Series:
    if np.shape(values) not in ((height,), (height, 1)):
        raise InputError(
            f"Expected one {name} for each of {height:,} rows, not {np.shape(values)}."
        )
    if isinstance(values, pl.Series):
        return values.alias(name)
    if _is_pandas(values):
        cells = values.iloc[:, 0] if values.ndim == 2 else values
        if cells.dtype.kind == "O":  # Numbers among objects or categories keep their own type.
            cells = cells.astype(object).infer_objects()
        return to_polars(cells.reset_index(drop=True).to_frame(name)).to_series()
    array = np.asarray(values).ravel()
    return pl.Series(name, array.tolist() if array.dtype.kind == "O" else array, strict=False)
