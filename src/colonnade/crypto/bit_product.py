"""The local halves of multiplying one party's bit by the other's vector, at one transfer a bit.

The sender has two pads m0 and m1; the chooser has a random bit r and the pad m_r. At the same time
the chooser sends its bit XOR r, and the sender its vector minus (m1 - m0). Each message is masked
by something that the other party lacks, so neither learns anything.
"""

import numpy as np

from colonnade.arrays import Octets, Words
from colonnade.crypto.packing import bytes_for
from colonnade.crypto.pads import Pads
from colonnade.intrinsics import load_word
from colonnade.kernels import kernel


@kernel("(u1[::1], i8, i8, u8[:, ::1], u8[:, ::1])")
def _read_both(pads: Octets, stride: int, size: int, zero: Words, difference: Words) -> None:
    for lane in range(zero.shape[1]):
        for i in range(len(zero)):
            at = 2 * i * stride + lane * size
            zero[i, lane] = load_word(pads, at)
            difference[i, lane] = load_word(pads, at + stride) - load_word(pads, at)


@kernel("(u1[::1], i8, i8, u8[:, ::1], u1[::1], u1[::1], u8[:, ::1])")
def _read_chosen(
    pads: Octets, stride: int, size: int, blocks: Words, bits: Octets, flips: Octets, out: Words
) -> None:
    for i in range(len(out)):
        flips[i] = (bits[i] ^ np.uint8(blocks[i, 0])) & 1
    for lane in range(out.shape[1]):
        for i in range(len(out)):
            negate = -np.uint64(flips[i])
            out[i, lane] = (load_word(pads, i * stride + lane * size) ^ negate) - negate


@kernel("(u1[::1], u8[:, ::1], u8[:, ::1])")
def settle(flips: Octets, difference: Words, zero: Words) -> None:
    """Turn `zero` into the sender's share: m1 where the chooser flipped, else -m0."""
    for lane in range(zero.shape[1]):
        for i in range(len(zero)):
            pad = zero[i, lane]
            zero[i, lane] = ((difference[i, lane] + pad + pad) & -np.uint64(flips[i])) - pad


@kernel("(u1[::1], u8[:, ::1], u8[:, ::1])")
def add_where(bits: Octets, values: Words, out: Words) -> None:
    for lane in range(out.shape[1]):
        for i in range(len(out)):
            out[i, lane] += values[i, lane] & -np.uint64(bits[i])


def _span(lanes: int, width: int) -> int:
    return -(-lanes * bytes_for(width) // 16)


def offer(pads: Pads, count: int, lanes: int, width: int) -> tuple[Words, Words]:
    """The sender's m0 and m1 - m0, each (count, lanes)."""
    zero, difference = (np.empty((count, lanes), np.uint64) for _ in range(2))
    span = _span(lanes, width)
    for items, batch in pads.batches(pads.supply.take(count), (span,)):
        _read_both(batch.octets, 16 * span, bytes_for(width), zero[items], difference[items])
    return zero, difference


def choose(pads: Pads, bits: Octets, lanes: int, width: int) -> tuple[Octets, Words]:
    """The flips to send, and the chooser's share before it adds the sender's message."""
    flips, share = np.empty_like(bits), np.empty((len(bits), lanes), np.uint64)
    span, size, blocks = _span(lanes, width), bytes_for(width), pads.supply.take(len(bits))
    for at, batch in pads.batches(blocks, (span,)):
        _read_chosen(batch.octets, 16 * span, size, blocks[at], bits[at], flips[at], share[at])
    return flips, share
