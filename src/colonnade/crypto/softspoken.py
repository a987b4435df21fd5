"""Random correlated oblivious transfers from 128 base ones.

This is the semi-honest SoftSpokenOT (Roy, CRYPTO 2022) with k = 4 and the repetition code, at 31
bits a transfer and three flights in all. The sender gets a secret `delta` and random blocks. The
receiver gets random choice bits, and the sender's blocks XOR `choice * delta`. The sender learns
nothing of the choices, and the receiver nothing of `delta`. Blocks are correlated: hash them before
using them as keys.

Unlike in the paper, a block's lowest bit carries the choice. That bit is 1 in `delta`, which leaves
it 127 secret bits, and 0 in the sender's blocks.
"""

import hashlib
import os
from functools import reduce
from operator import xor

import numpy as np

from colonnade.arrays import Octets, Words
from colonnade.crypto import base_ot
from colonnade.crypto.streams import SEED_BYTES, Stream
from colonnade.crypto.transpose import transpose_bits
from colonnade.net.channel import Channel

_DEPTH = 4  # The paper's k: each tree of seeds serves this many bits of delta.
_LEAVES = 1 << _DEPTH
_TREES = 128 // _DEPTH
_SUMS_SHAPE = (_TREES, _DEPTH, 2, SEED_BYTES)


def send(channel: Channel, count: int) -> tuple[Words, Words]:
    """Return delta, (2,), and the blocks for a choice of zero, (count, 2)."""
    width = -(-count // 64)
    delta_bits = Stream().bits(_TREES, _DEPTH)
    delta_bits[0, 0] = 1
    keys = base_ot.receive(channel, 1 - delta_bits.ravel())
    sums = channel.receive("softspoken/trees", np.uint8, _SUMS_SHAPE)

    rows = np.empty((_TREES, _DEPTH, width), np.uint64)
    streams = np.empty((_LEAVES, width), np.uint64)
    for tree in range(_TREES):
        own_keys = keys[tree * _DEPTH : (tree + 1) * _DEPTH]
        leaves = _regrow_tree(delta_bits[tree].tolist(), own_keys, sums[tree])
        _fold_leaves(leaves, streams, rows[tree])

    corrections = channel.receive("softspoken/corrections", np.uint64, (_TREES - 1, width))
    for tree, correction in enumerate(corrections, start=1):
        rows[tree] ^= delta_bits[tree, :, None] * correction
    rows[0, 0] = 0
    delta = np.packbits(delta_bits, bitorder="little").view(np.uint64)
    return delta, transpose_bits(rows.reshape(128, width))[:count]


def receive(channel: Channel, count: int) -> Words:
    """Return the chosen blocks, (count, 2). The lowest bit of each is its choice."""
    width = -(-count // 64)
    keys = base_ot.send(channel, _TREES * _DEPTH)
    sums = np.empty(_SUMS_SHAPE, np.uint8)
    forest = [
        _grow_tree(keys[tree * _DEPTH : (tree + 1) * _DEPTH], sums[tree]) for tree in range(_TREES)
    ]
    channel.send("softspoken/trees", sums)

    rows = np.empty((_TREES, _DEPTH, width), np.uint64)
    streams = np.empty((_LEAVES, width), np.uint64)
    choices = np.empty((_TREES, width), np.uint64)
    for tree, leaves in enumerate(forest):
        choices[tree] = _fold_leaves(leaves, streams, rows[tree])

    # Each tree drew choices of its own. The corrections move them all to the first tree's.
    channel.send("softspoken/corrections", choices[1:] ^ choices[0])
    rows[0, 0] = choices[0]
    return transpose_bits(rows.reshape(128, width))[:count]


def _grow_tree(keys: list[tuple[bytes, bytes]], sums: Octets) -> list[int]:
    """Return a fresh tree's leaves. Write each level's left and right sum, encrypted, to `sums`."""
    nodes = [_number(os.urandom(SEED_BYTES))]
    for level, pair in enumerate(keys):
        sides = _children(nodes)
        for side in (0, 1):
            masked = reduce(xor, sides[side], _number(pair[side]))
            sums[level, side] = np.frombuffer(_seed(masked), np.uint8)
        nodes = sides[0] + sides[1]
    return nodes


def _regrow_tree(path: list[int], keys: list[bytes], sums: Octets) -> list[int]:
    """Recover every leaf but the one at `path`, from the keys to the sums beside that path.

    Leaf x is returned at index x XOR path, so the first is the missing one, and is meaningless.
    """
    nodes = [0]
    for level, (turn, key) in enumerate(zip(path, keys, strict=True)):
        sides = _children(nodes)
        along, beside = sides[turn], sides[1 - turn]
        total = _number(sums[level, 1 - turn].tobytes()) ^ _number(key)
        beside[0] = reduce(xor, beside[1:], total)
        nodes = along + beside
    return nodes


def _children(nodes: list[int]) -> tuple[list[int], list[int]]:
    pairs = [
        hashlib.blake2b(_seed(node), digest_size=2 * SEED_BYTES, person=b"softspoken").digest()
        for node in nodes
    ]
    return [_number(p[:SEED_BYTES]) for p in pairs], [_number(p[SEED_BYTES:]) for p in pairs]


def _fold_leaves(leaves: list[int], streams: Words, rows: Words) -> Words:
    """Set rows[b] to the XOR of the streams whose leaf's index has bit b. Return the XOR of all.

    The first leaf enters no row, which is why the sender can do without it.
    """
    for leaf, stream in zip(leaves, streams, strict=True):
        Stream(_seed(leaf)).fill(stream)
    for bit in reversed(range(_DEPTH)):
        without, having = streams[: 1 << bit], streams[1 << bit : 2 << bit]
        np.bitwise_xor.reduce(having, axis=0, out=rows[bit])
        without ^= having
    total: Words = streams[0]
    return total


def _number(seed: bytes) -> int:
    return int.from_bytes(seed, "little")


def _seed(number: int) -> bytes:
    return number.to_bytes(SEED_BYTES, "little")
