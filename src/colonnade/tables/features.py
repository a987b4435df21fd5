"""The plain numbers on which an opened tree's splits act, for tools that know only `x < t`."""

from typing import Self

import msgspec
import numpy as np

from colonnade.arrays import Array
from colonnade.tables.cells import CellReader, Spelling
from colonnade.tables.columns import Column
from colonnade.tables.kinds import Kind, read_trained
from colonnade.tables.table import Table
from colonnade.tables.text import as_text, category_keys

HUGE = float(np.finfo(np.float32).max)  # Special codes read as this, above all ordinary values.
_BLANK = 255


class Feature(msgspec.Struct, frozen=True):
    """A column's value, or with `code`, 1 for one of its categories or special codes."""

    column: Column  # Without its bins.
    code: int | None

    @classmethod
    def of(cls, column: Column, low: int, high: int) -> tuple[Self, float, bool]:
        """For a split: its feature, a threshold, and whether values below that go left."""
        bare = msgspec.structs.replace(column, splits=(), edges=(), note="", direction=0)
        if column.kind is Kind.CATEGORY:
            if not column.buckets:  # Only the names that the split needs, and not by frequency.
                named = column.categories[low:high] or sorted(column.categories * (low < high))
                bare = msgspec.structs.replace(bare, categories=tuple(named))
            code = 0 if low < len(column.categories) else low
            return cls(bare, code), 0.5 if low < high else 2.0, False
        if low > len(column.edges):
            return cls(bare, low - len(column.edges)), 0.5, False
        return cls(bare, None), [-HUGE, *column.edges, HUGE][high], True

    @property
    def suffix(self) -> str:
        column, code = self.column, self.code
        if code is None:
            return ""
        if column.kind is not Kind.CATEGORY:
            return f"={column.special[code - 1]:.15g}"
        named = code < len(column.categories)
        return (
            f"={column.categories[code]}"
            if named
            else f"=(other {code - len(column.categories)})".replace(" 0)", ")")
        )

    def read(self, table: Table, name: str, spelling: Spelling) -> Array:
        column = self.column
        if column.kind is Kind.CATEGORY:
            codes = column.bin_categories(category_keys(as_text(table, name)), _BLANK)
        else:
            values = read_trained(CellReader(table, spelling), name, column.kind)
            codes = column.bin_values(values, _BLANK)
        if self.code is None:
            found = np.where(codes, HUGE, values.clip(-HUGE / 2, HUGE / 2))
        else:
            found = codes == self.code
        return np.where(codes == _BLANK, np.nan, found).astype(np.float32)
