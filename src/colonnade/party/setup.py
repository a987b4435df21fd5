"""A party's local configuration. It comes from that party's operator, never from the channel."""

import os
from pathlib import Path

import msgspec


class Setup(msgspec.Struct, frozen=True):
    name: str
    path: bytes | None = None  # The table's file, as the operating system spells it.
    folder: bytes | None = None  # Where this party's part of the model is, or will be.
    unfinished: bytes | None = None  # Where the rounds of unfinished training are kept, by run.
    id_columns: tuple[str, ...] = ()  # Empty: those that the model was trained with.
    # The next four may name other parties' columns too. Those in `required` must be here.
    exclude: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    special: dict[str, tuple[float, ...]] = {}
    monotone: dict[str, int] = {}
    required: tuple[str, ...] = ()

    @property
    def part_folder(self) -> Path:
        return self._place(self.folder)

    @property
    def unfinished_folder(self) -> Path:
        return self._place(self.unfinished)

    def _place(self, given: bytes | None) -> Path:
        if given is None:
            raise LookupError(f"{self.name} was given no folder for this job.")
        return Path(os.fsdecode(given))
