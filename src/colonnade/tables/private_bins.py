"""Bins that keep differential privacy. A column's kind and its number of rows are public.

Numbers are counted on a fixed grid of octaves, and dates on one of years. If the budget allows,
heavy cells are cut up and counted again. Edges follow from those noisy counts alone. Categories
are hashed, which looks at no data.
"""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from colonnade.arrays import Reals
from colonnade.tables.binning import find_edges
from colonnade.tables.columns import Column, Split
from colonnade.tables.kinds import Kind
from colonnade.tables.noise import laplace

_OCTAVES: Reals = np.sort(np.outer([-1, 1], 2.0 ** np.arange(-24, 53)), axis=None)
_YEARS = np.arange("1900", "2101", dtype="datetime64[Y]").astype("datetime64[s]").astype(np.float64)
_PARTS = 16  # Of a heavy cell that is counted again.
_BLIND_PARTS = 4  # Of one that cannot be.
_MOST_PASSES = 4
_SURE, _LIKELY = 6, 3  # Scales of noise that a count must exceed: on the grid, and in a heavy cell.
_POINTS = 4096  # That stand for the counts when edges are chosen.

Cell = tuple[float, float, float]  # From, to, and the noisy count.


def hashed_categories(name: str, bins: int) -> Column:
    splits = tuple(Split(code, code + 1) for code in range(bins))
    # Of two buckets, either gives the same split.
    return Column(name, Kind.CATEGORY, splits[: bins - 1], buckets=max(2, bins - 1))


def fit_ordered_privately(
    name: str, kind: Kind, values: Reals, bins: int, codes: Sequence[float], epsilon: float
) -> Column:
    """Bin numbers, dates or booleans. Changing one value costs at most `epsilon`."""
    special, rare = tuple(codes[: bins // 2]), tuple(codes[bins // 2 :])
    column, edges = Column(name, kind, special=special, rare_special=rare), [0.5]
    if kind is not Kind.BOOLEAN:
        ordinary = np.sort(values[column.bin_values(values, bins) == 0])
        grid = _YEARS if kind is Kind.DATE else _OCTAVES
        cells = _noisy_cells(ordinary, grid, len(values), bins, epsilon)
        edges = _edges(cells, bins - len(special))
    splits = [Split(0, high) for high in range(1, len(edges) + 1)]
    splits += [Split(code, code + 1) for code, _ in enumerate(special, len(edges) + 1)]
    return msgspec.structs.replace(column, splits=tuple(splits), edges=tuple(edges))


def _noisy_cells(ordered: Reals, grid: Reals, rows: int, bins: int, epsilon: float) -> list[Cell]:
    """In each pass a value is in at most one cell, so changing it moves two counts by one."""
    passes = min(_MOST_PASSES, max(1, int(math.log(max(1, rows * epsilon / 25), 4))))
    scale = 2 * passes / epsilon

    def count(ends: Reals) -> Reals:
        return np.diff(ordered.searchsorted(ends)) + laplace(scale, (len(ends) - 1,))

    def cut(low: float, high: float, total: float) -> list[Cell]:
        if total < max(rows / bins, 2 * _SURE * scale):
            return [(low, high, total)]
        if passes == 1:
            ends = np.linspace(low, high, _BLIND_PARTS + 1)
            return _cells(ends, np.full(_BLIND_PARTS, total / _BLIND_PARTS))
        counts = count(ends := np.linspace(low, high, _PARTS + 1))
        counts[unseen := counts <= _LIKELY * scale] = 0
        if (rest := total - counts.sum()) > _SURE * scale or unseen.all():
            counts += unseen * rest / max(1, unseen.sum())
        return _cells(ends, counts)

    counts = count(grid)
    counts[counts < min(_SURE * scale, counts.max())] = 0
    cells = _cells(grid, counts) or [(grid[0], grid[-1], 1.0)]
    for _ in range(max(1, passes - 1)):
        cells = [part for cell in cells for part in cut(*cell)]
    # Thin tails are lost in the noise, yet often differ most, so they get the chance of a bin.
    tail = min(_SURE * scale, rows / bins)
    return [(-math.inf, cells[0][0], tail), *cells, (cells[-1][1], math.inf, tail)]


def _cells(ends: Reals, counts: Reals) -> list[Cell]:
    return [(ends[at], ends[at + 1], counts[at]) for at in np.flatnonzero(counts > 0)]


def _edges(cells: list[Cell], bins: int) -> list[float]:
    lows, highs, counts = np.transpose(cells)
    points = np.ceil(counts * _POINTS / counts.sum()).astype(np.int64)
    places = find_edges(np.repeat(np.arange(len(cells), dtype=np.float64), points), bins, 1)
    # Values in a gap between two cells go with the lighter, so that a common value stays apart.
    ends = np.where(counts[:-1] > counts[1:], highs[:-1], lows[1:])
    return [float(ends[math.floor(place)]) for place in places]
