"""Transposition of bit matrices, which turns an OT extension's streams into its blocks."""

import numpy as np

from colonnade.arrays import Words
from colonnade.kernels import kernel

_TILE = 32  # Words of each row handled at once: 64 such rows fit the first-level cache.


def transpose_bits(rows: Words) -> Words:
    """Turn (64 * height, width) words into (64 * width, height). Low bits come first."""
    out = np.empty((64 * rows.shape[1], len(rows) // 64), np.uint64)
    _transpose(rows, np.zeros(64 * _TILE, np.uint64), out)
    return out


@kernel("void(uint64[:, ::1], uint64[::1], uint64[:, ::1])")
def _transpose(rows: Words, tile: Words, out: Words) -> None:
    for first in range(0, rows.shape[1], _TILE):
        width = min(_TILE, rows.shape[1] - first)
        for band in range(out.shape[1]):
            for row in range(64):
                source, target = rows[64 * band + row, first:], tile[row * _TILE :]
                for word in range(width):
                    target[word] = source[word]
            # Eklundh's swaps of ever smaller corners, on _TILE squares side by side for SIMD.
            mask = np.uint64(0xFFFFFFFF)
            for level in range(6):
                shift, span = np.uint64(32 >> level), (32 >> level) * _TILE
                for start in range(0, 64 * _TILE, 2 * span):
                    upper, lower = tile[start:], tile[start + span :]
                    for word in range(span):
                        swap = ((upper[word] >> shift) ^ lower[word]) & mask
                        upper[word] ^= swap << shift
                        lower[word] ^= swap
                mask ^= mask << (shift >> np.uint64(1))
            for word in range(width):
                square = out[64 * (first + word) :]
                for row in range(64):
                    square[row, band] = tile[row * _TILE + word]
