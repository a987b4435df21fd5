"""Words on the wire: only the bytes that their ring needs."""

import numpy as np

from colonnade.arrays import Octets, Words
from colonnade.intrinsics import load_word, store_word
from colonnade.kernels import kernel

SLACK = 8  # Kernels move whole words, so their buffers run this far past the last value.
_NOTHING = np.empty(0, np.uint8)


def bytes_for(width: int) -> int:
    return -(-width // 8)


@kernel("(u8[::1], i8, u1[::1])")
def _pack(words: Words, size: int, out: Octets) -> None:
    for i in range(len(words)):
        store_word(out, i * size, words[i])


@kernel("(u1[::1], i8, u8[::1])")
def _unpack(octets: Octets, size: int, out: Words) -> None:
    mask = ~np.uint64(0) >> np.uint64(64 - 8 * size)
    whole = max(0, (len(octets) - SLACK) // size)
    for i in range(whole):
        out[i] = load_word(octets, i * size) & mask
    for i in range(whole, len(out)):
        out[i] = 0
        for j in range(size):
            out[i] |= np.uint64(octets[i * size + j]) << np.uint64(8 * j)


def pack(words: Words, width: int, tail: Octets = _NOTHING) -> Octets:
    """The low bytes of each word, flat, and then `tail`."""
    size = bytes_for(width)
    out = np.empty(words.size * size + len(tail) + SLACK, np.uint8)
    _pack(words.ravel(), size, out)
    out[words.size * size : -SLACK] = tail
    return out[:-SLACK]


def unpack(octets: Octets, width: int) -> Words:
    size = bytes_for(width)
    out = np.empty(len(octets) // size, np.uint64)
    _unpack(octets, size, out)
    return out
