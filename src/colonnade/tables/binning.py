"""Cut values into bins and spread candidate splits over a fixed number of slots."""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from colonnade.arrays import Integers, Reals

LEAST_ROWS = 20


def least_rows(n_rows: int) -> int:
    """The fewest rows in a bin. It shrinks below 300 rows, so that small tables still split."""
    return max(1, min(LEAST_ROWS, n_rows // 15))


def find_edges(values: Reals, n_bins: int, least: int) -> list[float]:
    """Finite edges for at most n_bins bins of values (no NaN). An edge is in the bin above it.

    Halves whichever bin gains the most entropy by it. On smooth data that gives quantiles. A value
    that fills much of a column cannot be halved, so it costs one bin and the rest get the others.
    """
    largest = np.finfo(np.float64).max
    ordered = np.sort(values)
    ordered.clip(-largest, largest, out=ordered)
    queue: list[tuple[float, int, int, int]] = []

    def consider(start: int, stop: int) -> None:
        if stop - start < 2 * least:
            return
        median = ordered[(start + stop) // 2]  # Its ties stay together: cut before or after them.
        near = int(ordered.searchsorted(median)), int(ordered.searchsorted(median, "right"))
        allowed = [cut for cut in near if start + least <= cut <= stop - least]
        if allowed:
            cut = min(allowed, key=lambda cut: abs(2 * cut - start - stop))
            loss = sum(n * math.log(n / (stop - start)) for n in (cut - start, stop - cut))
            heapq.heappush(queue, (loss, start, cut, stop))

    consider(0, len(ordered))
    cuts: list[int] = []
    while queue and len(cuts) < n_bins - 1:
        _, start, cut, stop = heapq.heappop(queue)
        cuts.append(cut)
        consider(start, cut)
        consider(cut, stop)

    starts = np.sort(np.array(cuts, dtype=np.int64))
    below, above = ordered[starts - 1], ordered[starts]
    # Midway, so that a value stored with less precision later stays in its bin.
    midway = below / 2 + above / 2
    edges: list[float] = np.where(midway > below, midway, above).tolist()
    return edges


def spread(weights: Sequence[int], slots: int) -> Integers:
    """The candidate in each slot: each once, in order, and repeated in proportion to weight."""
    shares = np.cumsum([0, *weights]) * (slots - len(weights)) / sum(weights)
    return np.repeat(np.arange(len(weights)), 1 + np.diff(np.rint(shares).astype(np.int64)))
