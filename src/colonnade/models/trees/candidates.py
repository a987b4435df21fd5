"""A party's own columns as candidate splits. Everything here is local.

Each column has `bins` sums: one for the left side of each of its candidates, and one for its
blanks. Those give 2 * bins ways to split it, as each candidate may send blanks either way.
"""

import numpy as np

from colonnade.arrays import Integers, Octets
from colonnade.kernels import kernel
from colonnade.mpc.private_product import RangeMatrix
from colonnade.mpc.shared import Shared
from colonnade.tables.encoding import Encoding

RULE_FIELDS = 4  # A column, the range of bins that goes left, and whether blanks do.


@kernel("(u1[:, ::1], i8, i8[:, ::1], i8, u1[:, ::1])")
def _apply_rules(codes: Octets, first: int, rules: Integers, blank: int, out: Octets) -> None:
    for at in range(len(rules)):
        low, span = np.uint8(rules[at, 1]), np.uint8(rules[at, 2] - rules[at, 1])
        blanks_left = rules[at, 3] != 0
        if span or blanks_left:
            column, left = codes[rules[at, 0], first:], out[at]
            for i in range(len(left)):
                left[i] = (np.uint8(column[i] - low) < span) | (blanks_left & (column[i] == blank))


def goes_left(codes: Octets, bins: int, rules: Integers, records: slice) -> Octets:
    """A bit for each rule, (..., RULE_FIELDS), and record. A rule of zeros sends none left."""
    out = np.zeros((*rules.shape[:-1], records.stop - records.start), np.uint8)
    flat = np.ascontiguousarray(rules.reshape(-1, RULE_FIELDS))
    _apply_rules(codes, records.start, flat, bins, out.reshape(len(flat), out.shape[-1]))
    return out


def both_directions(sums: Shared) -> Shared:
    """Left sides, (..., 2 * bins, lanes), from a column's sums, (..., bins, lanes).

    Way 2i is candidate i with blanks on the right and way 2i + 1 with them on the left. The last
    candidate is empty, so that blanks can be split from everything else.
    """
    ways = np.repeat(sums.words, 2, axis=-2)
    ways[..., -2:, :] = 0
    ways[..., 1::2, :] += sums.words[..., -1:, :]
    return sums.like(ways)


class Candidates:
    def __init__(self, codes: Octets, encoding: Encoding, order: Integers, blind: bool) -> None:
        """Put the columns in the given order. If `blind`, no rule depends on what the codes are."""
        ranges = encoding.candidates()
        self.codes = np.ascontiguousarray(codes)
        self.bins = ranges.shape[1] + 1
        self._order, self._blind = order, blind
        blanks = np.broadcast_to([self.bins, self.bins + 1], (len(ranges), 1, 2))
        rows = np.concatenate([ranges, blanks], axis=1)
        self.matrix = RangeMatrix(self.codes[order], rows[order], self.bins + 1)
        # Only a threshold parts ordinary values, so no other candidate has a direction.
        # Public in effect, so it must not depend on which rows are linked.
        self.constrained = any(column.direction for column in encoding.columns)
        self.directions = np.zeros(rows.shape[:2], np.int64)  # (columns, bins)
        for out, at in zip(self.directions, order, strict=True):
            column, (low, high) = encoding.columns[at], rows[at].T
            out[(low == 0) & (high > 0) & (high <= len(column.edges))] = column.direction
        self._counts = self.matrix.times(np.ones((1, self.records, 1), np.uint64))[0, ..., 0]

    @property
    def records(self) -> int:
        return int(self.codes.shape[1])

    def rules(self, columns: Integers, ways: Integers) -> Integers:
        """The rules, (n, RULE_FIELDS), for ways to split columns of the matrix."""
        candidates, blanks_left = np.divmod(ways, 2)
        real = candidates < self.bins - 1
        ranges = self.matrix.ranges[columns, candidates] * real[:, None]
        if not self._blind:  # With no blanks to learn from, later ones go where most records do.
            most_left = real & (2 * self._counts[columns, candidates] > self.records)
            blanks_left = np.where(self._counts[columns, -1] > 0, blanks_left, most_left)
        return np.column_stack([self._order[columns], ranges, blanks_left])
