"""Ferret: correlated oblivious transfers at 2.4 bits of traffic each.

Yang, Weng, Lan, Zhang and Wang (CCS 2020), semi-honest, with regular noise. Its trees are the
correlated ones of Half-Tree (Guo et al., Eurocrypt 2023), and its parameters are those that emp-ot
rates at 144 bits: noise of weight 2400, a secret of 2^16 bits, and 2400 * 2^9 samples.

Four instances with their own secrets and noise share the public matrix, so that one cache line
serves all four. Each call of `extend` makes a quarter of the samples of every instance.

The sender learns a secret `delta` and a block for each transfer. The receiver learns a random
choice bit and that block XOR (choice * delta). Neither learns the other's secret. The lowest bit is
1 in delta and 0 in the sender's blocks, so in the receiver's it is the choice.
"""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np
from numpy.typing import NDArray

from colonnade.arrays import Integers, Words, aligned_words
from colonnade.crypto import softspoken
from colonnade.crypto.fixed_key import FixedKey, Scratch
from colonnade.crypto.streams import SEED_BYTES, Stream
from colonnade.intrinsics import xor_ten_rows
from colonnade.kernels import kernel
from colonnade.net.channel import Channel

TREES = 2400  # The weight of the noise: one position in each tree.
DEPTH = 9
SECRET = 1 << 16  # The dimension of the LPN secret.
INSTANCES = 4
TAPS = 10  # Positions of the secret that each output sums.
OUTPUTS = TREES << DEPTH
RESERVED = (
    SECRET + TREES * DEPTH
)  # Of each extension: they seed the next instances, and serve nothing else.
YIELD = OUTPUTS - RESERVED
_MOMENT = 1 << 14  # Outputs encoded between two looks for a message.
_LEAVES = 1 << DEPTH
_GROUP = INSTANCES * _LEAVES  # One tree of each instance, all for the same rows of the matrix.
_GROVE = 32  # Trees expanded together; it divides TREES.


@cache
def _code() -> NDArray[np.uint16]:
    """The public LPN matrix, as TAPS positions an output. Its seed hides no choice."""
    taps = np.empty(OUTPUTS * TAPS, np.uint16)
    Stream(b"colonnade ferret").fill(taps)
    return taps


@kernel("(u8[::1], u8[::1], u8[::1], i8, u8[:, ::1])")
def _branch(parents: Words, permuted: Words, children: Words, width: int, sums: Words) -> None:
    """Give each of a tree's `width` nodes two children that XOR to it, and sum the left ones.

    The left child of y is sigma(pi(y) ^ y), where sigma(a, b) = (a ^ b, a). That is Half-Tree's
    hash pi(sigma(x)) ^ sigma(x) with every node x stored as y = sigma(x).
    """
    for tree in range(len(sums)):
        low = high = np.uint64(0)
        above = parents[2 * tree * width :]
        hashed = permuted[2 * tree * width :]
        below = children[4 * tree * width :]
        for i in range(width):
            first, second = above[2 * i], above[2 * i + 1]
            a = hashed[2 * i] ^ first
            b = hashed[2 * i + 1] ^ second
            below[4 * i] = a ^ b
            below[4 * i + 1] = a
            below[4 * i + 2] = a ^ b ^ first
            below[4 * i + 3] = a ^ second
            low ^= a ^ b
            high ^= a
        sums[tree, 0] = low
        sums[tree, 1] = high


@kernel("(u8[::1], i8, u8[:, ::1], u8[:, ::1], i8[::1])")
def _mend(children: Words, width: int, sums: Words, wanted: Words, parents: Integers) -> None:
    """Correct the children of each tree's unknown node, so that the left ones sum to `wanted`.

    One of the two becomes the sender's node, and the other that node XOR delta.
    """
    for tree in range(len(sums)):
        at = 4 * (tree * width + parents[tree])
        for word in range(4):
            children[at + word] ^= sums[tree, word & 1] ^ wanted[tree, word & 1]


@kernel("(u8[::1], u8[::1], u2[::1], u8[::1])")
def _encode(leaves: Words, secrets: Words, taps: NDArray[np.uint16], tile: Words) -> None:
    """Clear each leaf's choice bit, and add its positions of its instance's secret."""
    for group in range(len(leaves) // (2 * _GROUP)):
        for i in range(_LEAVES):
            xor_ten_rows(tile, 8 * i, secrets, taps, TAPS * (group * _LEAVES + i))
        for instance in range(INSTANCES):
            tree, sums = leaves[2 * (group * _GROUP + instance * _LEAVES) :], tile[2 * instance :]
            for i in range(_LEAVES):
                tree[2 * i] = tree[2 * i] & ~np.uint64(1) ^ sums[8 * i]
                tree[2 * i + 1] ^= sums[8 * i + 1]


class Supply(ABC):
    """One end of an endless supply. Both ends make the same calls in the same order."""

    def __init__(self, channel: Channel, key: bytes, base: Words) -> None:
        self._channel = channel
        self._permutation = FixedKey(key)
        self._base = aligned_words(base.size).reshape(-1, 2)  # Secrets, interleaved; then trees'.
        self._next_base = np.array(base).reshape(INSTANCES, RESERVED, 2)
        self._tile = aligned_words(8 * _LEAVES)
        self._extensions = self._quarter = 0
        self._scratch = [Scratch(_GROVE << (DEPTH - 1)) for _ in range(3)]
        self._blocks: Words = np.empty((0, 2), np.uint64)
        self._start = self._end = 0
        # The last extension's trees that await their encoding, and its noise in them.
        self._waiting: Words = self._blocks
        self._noise: Integers = np.empty(0, np.int64)
        self.taken = 0

    @property
    def stock(self) -> int:
        return self._end - self._start

    def take(self, count: int) -> Words:
        """The next blocks, (count, 2), from the stock. They are valid until `make_room`."""
        if count > self.stock:
            raise RuntimeError("More transfers were taken than had been reserved.")
        self._start += count
        self._encode_all_but(self.stock + RESERVED)
        self.taken += count
        return self._blocks[self._start - count : self._start]

    def make_room(self, iterations: int) -> None:
        """Prepare for this many calls of `extend`."""
        room = iterations * YIELD + RESERVED
        if self._end + room > len(self._blocks):
            self._encode_all_but(0)
            left = self._blocks[self._start : self._end]
            if len(left) + room > len(self._blocks):
                self._blocks = np.empty((len(left) + room + YIELD, 2), np.uint64)
            self._blocks[: len(left)] = left
            self._start, self._end = 0, len(left)

    def extend(self) -> None:
        """Add YIELD transfers to the stock, for one message from the sender."""
        self._encode_all_but(0)
        self._quarter = self._extensions % INSTANCES
        if self._quarter == 0:
            self._base[:] = self._next_base.reshape(-1, 2)
        self._permutation.enter(self._extensions)
        self._extensions += 1
        leaves = self._blocks[self._end : self._end + OUTPUTS]
        for_trees = self._base[INSTANCES * SECRET :].reshape(INSTANCES, DEPTH, TREES, 2)
        self._noise = self._plant(leaves, for_trees[self._quarter])
        self._waiting = leaves
        self._end += YIELD

    def work_ahead(self) -> bool:
        """Do a moment's encoding, which needs no message. False if there is none to do."""
        waiting = len(self._waiting)
        self._encode_all_but(max(0, waiting - _MOMENT))
        return waiting > 0

    def _encode_all_but(self, spared: int) -> None:
        waiting, done = self._waiting, OUTPUTS - len(self._waiting)
        count = len(waiting) - spared // _GROUP * _GROUP
        if count > 0:
            taps = _code()[TAPS * (self._quarter * OUTPUTS + done) // INSTANCES :]
            _encode(waiting[:count].reshape(-1), self._base.reshape(-1), taps, self._tile)
            waiting[self._noise[done >> DEPTH : (done + count) >> DEPTH] - done, 0] ^= np.uint64(1)
            self._waiting = waiting[count:]
            if done + count == OUTPUTS:
                self._next_base[self._quarter] = self._blocks[self._end : self._end + RESERVED]

    @abstractmethod
    def _plant(self, leaves: Words, base: Words) -> Integers:
        """Fill in the leaves of all trees, and return those that differ from the sender's."""

    def _expand(self, tops: Words, leaves: Words, sums: Words, paths: Integers | None) -> None:
        """Grow trees from their first two nodes, (TREES, 2, 2).

        The sender gives no paths, and gets each level's sum of left nodes in `sums`. The receiver
        gives those sums as it knows them, and the position of its unknown node at each level.
        """
        found = np.empty((_GROVE, 2), np.uint64)
        for first in range(0, TREES, _GROVE):
            grove = slice(first, first + _GROVE)
            parents, children, permuted = self._scratch
            parents.words[: 4 * _GROVE] = tops[grove].reshape(-1)
            for level in range(1, DEPTH):
                below = children.words if level < DEPTH - 1 else leaves[first << DEPTH :].ravel()
                self._permutation.permute(parents, permuted, _GROVE << level)
                if paths is None:
                    _branch(parents.words, permuted.words, below, 1 << level, sums[level, grove])
                else:
                    _branch(parents.words, permuted.words, below, 1 << level, found)
                    _mend(below, 1 << level, found, sums[level, grove], paths[level - 1, grove])
                parents, children = children, parents


class Sender(Supply):
    def __init__(self, channel: Channel) -> None:
        self._secrets = Stream()
        keys = self._secrets.octets(2, SEED_BYTES)
        channel.send("ot-keys", keys)
        self.hash_key = keys[1].tobytes()
        self.delta, base = softspoken.send(channel, INSTANCES * RESERVED)
        super().__init__(channel, keys[0].tobytes(), base)

    def _plant(self, leaves: Words, base: Words) -> Integers:
        sums = np.empty((DEPTH, TREES, 2), np.uint64)
        sums[0] = self._secrets.words(TREES, 2)
        self._expand(np.stack([sums[0], sums[0] ^ self.delta], axis=1), leaves, sums, None)
        self._channel.send("ferret", sums ^ base)
        return np.empty(0, np.int64)


class Receiver(Supply):
    def __init__(self, channel: Channel) -> None:
        keys = channel.receive("ot-keys", np.uint8, (2, SEED_BYTES))
        self.hash_key = keys[1].tobytes()
        base = softspoken.receive(channel, INSTANCES * RESERVED)
        super().__init__(channel, keys[0].tobytes(), base)

    def _plant(self, leaves: Words, base: Words) -> Integers:
        sums = self._channel.receive("ferret", np.uint64, (DEPTH, TREES, 2)) ^ base
        # Each choice bit names the side whose sum is learnt; the unknown node is on the other.
        paths = 1 - (base[..., 0] & np.uint64(1)).astype(np.int64)
        for level in range(1, DEPTH):
            paths[level] += 2 * paths[level - 1]
        self._expand(np.stack([sums[0], sums[0]], axis=1), leaves, sums, paths)
        noise: Integers = (np.arange(TREES) << DEPTH) + paths[-1]
        return noise
