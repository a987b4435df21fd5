"""The two interactive steps from which every operation on shares is built."""

from typing import Protocol

from colonnade.arrays import Integers, Octets, Words
from colonnade.crypto.one_of_many import RowFormat
from colonnade.crypto.streams import Stream


class Pair(Protocol):
    """One side of two that hold shares. Neither step tells either side anything."""

    side: int
    secrets: Stream  # This side's own randomness.

    def multiply(self, bits: Octets, vectors: Words, width: int) -> tuple[Words, Words]:
        """Shares of our bits times their vectors, and of their bits times ours."""

    def evaluate(self, inputs: Integers, rows: Words, form: RowFormat) -> Words:
        """Shares of a public symmetric table's entry at (our input, their input)."""
