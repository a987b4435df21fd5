"""Decide what a column holds, from all of its cells and none of the labels."""

import re
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from colonnade.arrays import Reals
from colonnade.tables import dates, numbers
from colonnade.tables.cells import CellReader, Parsed
from colonnade.tables.text import MISSING_WORDS, as_text

_SAMPLE = 128
_FIGURE = re.compile(r"\d|inf|∞")
_FEW_VALUES = 20  # With no more than this, as in 0, 1, 2, 3+, categories lose little.
_STRAY_SHARE = 0.1  # Text rarer than this, among many different values, is a slip.


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    BOOLEAN = "boolean"
    CATEGORY = "category"


class Typed(NamedTuple):
    kind: Kind
    values: Reals | None = None  # For every kind but categories. NaN is a blank.
    remark: str = ""


def infer(reader: CellReader, name: str) -> Typed:
    cells = reader.table.column(name)
    if cells.dtype == pl.Boolean:
        return Typed(Kind.BOOLEAN, reader.numbers(name).values)
    if cells.dtype.is_numeric() or cells.dtype == pl.Null:
        return Typed(Kind.NUMBER, reader.numbers(name).values)
    if cells.dtype.is_temporal():
        return Typed(Kind.DATE, reader.dates(name).values)
    if cells.dtype in (pl.Categorical, pl.Enum):
        return Typed(Kind.CATEGORY)

    text = as_text(reader.table, name)
    sample = _sample(text)
    if sample and set(sample) <= {"true", "false"}:
        values, misfits = reader.booleans(name)
        return Typed(Kind.CATEGORY) if len(misfits) else Typed(Kind.BOOLEAN, values)
    if 2 * sum(bool(_FIGURE.search(cell)) for cell in sample) < len(sample):
        return Typed(Kind.CATEGORY)
    parsed = reader.plain_numbers(name)
    if parsed is None and not _mostly_numbers(sample):
        if not _mostly_dates(sample):
            return Typed(Kind.CATEGORY)
        return _unless_mixed(reader, name, Kind.DATE, reader.dates(name))
    whole = text if parsed is None else text.filter(parsed.values == np.floor(parsed.values))
    if whole.str.contains(r"^\s*0[0-9]+\s*$").any():  # Codes, such as 007 or a postcode.
        return Typed(Kind.CATEGORY)
    return _unless_mixed(reader, name, Kind.NUMBER, parsed or reader.numbers(name))


def _sample(text: pl.Series) -> list[str]:
    """Filled cells from all over a column. They choose which readings are worth trying."""

    def filled(cells: pl.Series) -> list[str]:
        folded = (cell.strip().lower() for cell in cells.to_list() if cell)
        return [cell for cell in folded if cell not in MISSING_WORDS]

    sample = filled(text.gather_every(max(1, len(text) // _SAMPLE)))
    if len(sample) < _SAMPLE // 4:
        return filled(text.unique(maintain_order=True).head(_SAMPLE))
    return sample


def _mostly_numbers(sample: list[str]) -> bool:
    bare = numbers.bare(pl.Series(sample, dtype=pl.String))
    point, comma = numbers.read_as(bare, numbers.POINT), numbers.read_as(bare, numbers.COMMA)
    return bool(2 * (np.isnan(point) & np.isnan(comma)).sum() <= len(sample))


def _mostly_dates(sample: list[str]) -> bool:
    return any(
        np.isnan(dates.read_as(pl.Series(sample), order)).mean() < 0.5
        for order in (dates.DAY_FIRST, dates.MONTH_FIRST)
    )


def has_strays(parsed: Parsed) -> bool:
    """Whether the text among these values is a slip, and not a sign that they are categories."""
    values = parsed.values[~np.isnan(parsed.values)]
    rare = 0 < len(parsed.misfits) <= _STRAY_SHARE * (len(values) + len(parsed.misfits))
    return rare and len(np.unique(values)) > _FEW_VALUES


def _unless_mixed(reader: CellReader, name: str, kind: Kind, parsed: Parsed) -> Typed:
    if len(parsed.misfits) and not has_strays(parsed):
        example = as_text(reader.table, name)[int(parsed.misfits[0])][:60]
        remark = f"mixes {kind}s with text such as {example!r}, so it is read as categories"
        return Typed(Kind.CATEGORY, remark=remark)
    advice = "Correct or empty such cells, or declare the column categorical."
    return Typed(
        kind, reader.require(name, parsed, f"a {kind} like the rest of the column", advice)
    )


def read_trained(reader: CellReader, name: str, kind: Kind) -> Reals:
    """A column of a later file, as the kind that training found."""
    read = {Kind.NUMBER: reader.numbers, Kind.DATE: reader.dates, Kind.BOOLEAN: reader.booleans}
    advice = f"The column held {kind}s in training. Correct or empty such cells."
    return reader.require(name, read[kind](name), f"a {kind}", advice)
