"""Any function of a few shared bits, by table look-up. Reveals nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from colonnade.arrays import Integers, Words
from colonnade.crypto.one_of_many import RowFormat
from colonnade.mpc.pair import Pair
from colonnade.mpc.shared import Shared, low_bits, to_words


@dataclass(frozen=True)
class Field:
    """The ring of one output of a table."""

    width: int
    scale: int = 0
    bound: float | None = None


BIT = Field(1)


class Table:
    """A function of inputs with the given widths, at most eight bits in all.

    `function` takes each input as an unsigned integer array and returns one array for each field.
    With `wrap=False` an input is the plain sum of its two shares, so the function sees their carry.
    A look-up costs one transfer for each input bit, and sends the whole table once.
    """

    def __init__(
        self,
        widths: Sequence[int],
        fields: Sequence[Field],
        function: Callable[..., Sequence[ArrayLike]],
        *,
        wrap: bool = True,
    ) -> None:
        self.widths, self.fields = tuple(widths), tuple(fields)
        self.form = RowFormat(sum(widths), tuple(field.width for field in fields))
        if self.form.index_bits > 8 or self.form.entry_bits > 64:
            raise ValueError("This table is too large.")
        index, inputs = np.arange(1 << self.form.index_bits), []
        for width in widths:
            share, index = index % (1 << width), index >> width
            inputs.append((share[:, None] + share) % (1 << width + (not wrap)))
        entries, at = np.zeros(inputs[0].shape, np.uint64), 0
        for field, values in zip(fields, function(*inputs), strict=True):
            if field.bound is not None and np.abs(values).max() > field.bound:
                raise OverflowError("A table's entry exceeds its stated bound.")
            entries |= low_bits(to_words(values, field.scale), field.width) << np.uint64(at)
            at += field.width
        self.rows: Words = self.form.pack(entries)


def signed(values: Integers, width: int) -> Integers:
    """A table's input read as two's complement."""
    return values - (values >> (width - 1) << width)


def look_up(pair: Pair, table: Table, *inputs: Shared) -> list[Shared]:
    """The table's fields at the low bits of the inputs, which have one shape."""
    index, at = np.zeros(inputs[0].shape, np.uint64), 0
    for value, width in zip(inputs, table.widths, strict=True):
        index |= low_bits(value.residue(width).words, width) << np.uint64(at)
        at += width
    entries = pair.evaluate(index.ravel().view(np.int64), table.rows, table.form)
    entries, outputs = entries.reshape(inputs[0].shape), []
    for field in table.fields:
        outputs.append(Shared(entries, pair.side, field.width, field.scale, field.bound))
        entries = entries >> np.uint64(field.width)
    return outputs
