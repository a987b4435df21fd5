"""One party's table, read as its setup says."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

from colonnade.arrays import Integers
from colonnade.party.names import ANYONE
from colonnade.party.setup import Setup
from colonnade.tables.encoding import EVERY_NUMBER, Encoding, fit_encoding
from colonnade.tables.ids import Ids, read_ids
from colonnade.tables.reading import read_table
from colonnade.tables.table import Table, fold


@dataclass(frozen=True)
class OwnData:
    setup: Setup
    table: Table
    ids: Ids
    version: str | None = None  # Of a served table.

    @classmethod
    def read(cls, setup: Setup, rows: Any = None, trained_ids: tuple[str, ...] = ()) -> Self:
        """Read the setup's file, or else `rows`, a table in memory."""
        source = rows if setup.path is None else os.fsdecode(setup.path)
        table = read_table(source, party=setup.name)
        for name in setup.required:
            table.find(name)
        return cls(setup, table, read_ids(table, setup.id_columns or trained_ids))

    @property
    def found(self) -> list[str]:
        """Those of the columns named in the setup that this table has."""
        here = set(map(fold, self.table.columns))
        named = (
            *self.setup.exclude,
            *self.setup.categorical,
            *self.setup.special,
            *self.setup.monotone,
        )
        return [name for name in named if fold(name) in here]

    def features(self, reserved: Collection[str] = ()) -> list[str]:
        """The columns that a model may use."""
        excluded = set(self.setup.exclude).intersection(self.found)
        unused = {self.table.find(name) for name in (*self.ids.typed.columns, *reserved, *excluded)}
        return [name for name in self.table.columns if name not in unused]

    def bin(
        self,
        rows: Integers,
        bins: int,
        reserved: Collection[str] = (),
        levels: int | None = None,
        epsilon: float = 0.0,
    ) -> Encoding:
        setup, found, features = self.setup, self.found, self.features(reserved)
        special = {name: codes for name, codes in setup.special.items() if name in found}
        special[EVERY_NUMBER] = setup.special.get(ANYONE, ())
        return fit_encoding(
            self.table,
            features,
            rows,
            bins=bins,
            special=special,
            categorical=[name for name in setup.categorical if name in found],
            monotone={name: way for name, way in setup.monotone.items() if name in found},
            levels=levels,
            epsilon=epsilon,
        )
