"""A column of the label holder's that is added to every margin, in training and in prediction."""

from typing import Self

import msgspec
import numpy as np

from colonnade.arrays import Reals
from colonnade.tables.cells import CellReader, Spelling
from colonnade.tables.labels import read_filled_numbers
from colonnade.tables.table import Table, counted


class Offset(msgspec.Struct, frozen=True):
    column: str
    is_exposure: bool  # Then its logarithm is added.
    spelling: Spelling

    @classmethod
    def fit(cls, table: Table, column: str, is_exposure: bool) -> Self:
        name, reader = table.find(column), CellReader(table)
        reader.numbers(name)  # Settles the decimal mark.
        return cls(name, is_exposure, reader.spelling)

    def read(self, table: Table) -> Reals:
        name, what = table.find(self.column), "exposure" if self.is_exposure else "offset"
        values = read_filled_numbers(CellReader(table, self.spelling), name, what)
        if self.is_exposure and len(rows := np.flatnonzero(values <= 0)):
            cause = f"the exposure is not above zero in {counted(len(rows), 'row')}."
            raise table.error(f"{cause} Correct or remove them.", column=name, rows=rows)
        return np.log(values) if self.is_exposure else values
