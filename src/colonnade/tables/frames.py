"""Take a pandas, Polars or Arrow table as it is in memory."""

import sys
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from colonnade.errors import InputError
from colonnade.tables.table import listing


def to_polars(source: Any) -> pl.DataFrame:
    """The same rows in the same order. A named pandas index becomes a column."""
    if isinstance(source, pl.DataFrame):
        return source
    if isinstance(source, pl.LazyFrame):
        return source.collect()
    pandas = sys.modules.get("pandas")  # Whoever has a pandas table has imported pandas.
    if pandas is not None and isinstance(source, pandas.DataFrame):
        return _from_pandas(source)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        _require_distinct(source.schema.names)
        return pl.DataFrame(source)
    raise InputError(
        f"expected a file or a pandas, Polars or Arrow table, but got {type(source).__name__}."
    )


def _require_distinct(names: list[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"more than one column is named {listing(repeated)}. Rename them.")


def _from_pandas(frame: Any) -> pl.DataFrame:
    columns = [
        (str(name), frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    columns += [(str(name), cells) for name, cells in frame.items()]
    _require_distinct([name for name, _ in columns])
    return pl.DataFrame([_from_pandas_column(cells).alias(name) for name, cells in columns])


def _from_pandas_column(cells: Any) -> pl.Series:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return pl.Series(cells.to_numpy())
    if cells.dtype.kind in "biufmM" or cells.dtype == "string":
        try:
            return pl.Series(cells.rename(""))
        except ImportError:  # Polars converts these through PyArrow, which pandas does not need.
            pass
    # Objects may be of mixed types. As text they are typed like the cells of a file.
    pairs = zip(cells.astype(object), cells.isna(), strict=True)
    text = pl.Series([None if blank else _spell(cell) for cell, blank in pairs], dtype=pl.String)
    return text.cast(pl.Categorical) if cells.dtype == "category" else text


def _spell(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return str(cell)
