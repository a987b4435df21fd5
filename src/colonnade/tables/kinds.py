"""Decide what a column holds, from all of its cells and none of the labels."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from colonnade.arrays import Reals
from colonnade.tables import dates, numbers
from colonnade.tables.cells import CellReader, Parsed
from colonnade.tables.text import MISSING_WORDS, as_text, plain

_SAMPLE = 256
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

    text = as_text(reader.table, name)
    sample = text.drop_nulls()
    sample = sample.gather_every(max(1, len(sample) // _SAMPLE))
    if sample.cast(pl.Float64, strict=False).has_nulls():
        sample = plain(sample)
        sample = sample.filter(~sample.is_in(MISSING_WORDS))
        if sample.is_empty():  # A sparse column: look at all of it.
            sample = plain(text.unique(maintain_order=True))
            sample = sample.filter(~sample.is_in(MISSING_WORDS)).head(_SAMPLE)
        if len(sample) and sample.is_in(["true", "false"]).all():
            truths = reader.booleans(name)
            return Typed(Kind.CATEGORY) if len(truths.misfits) else Typed(Kind.BOOLEAN, truths[0])
        if len(sample) and not _mostly_numbers(sample):
            if not _mostly_dates(sample):
                return Typed(Kind.CATEGORY)
            return _unless_mixed(reader, name, Kind.DATE, reader.dates(name))
    if text.str.contains(r"^\s*0[0-9]+\s*$").any():  # Codes, such as 007 or a postcode.
        return Typed(Kind.CATEGORY)
    return _unless_mixed(reader, name, Kind.NUMBER, reader.numbers(name))


def _mostly_numbers(sample: pl.Series) -> bool:
    bare = numbers.bare(sample)
    point, comma = numbers.read_as(bare, numbers.POINT), numbers.read_as(bare, numbers.COMMA)
    return bool((np.isnan(point) & np.isnan(comma)).mean() < 0.5)


def _mostly_dates(sample: pl.Series) -> bool:
    return bool(sample.str.contains("[0-9]").any()) and any(
        np.isnan(dates.read_as(sample, order)).mean() < 0.5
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
