"""A batch of oblivious pseudorandom functions (OPRFs) with related keys.

This is the protocol of Kolesnikov, Kumaresan, Rosulek and Trieu (KKRT, CCS 2016), for semi-honest
parties. Instance j is the function

    F_j(x) = H(j, q_j XOR (C(x) AND s))

of a 128-bit block x. The receiver gives one input to each instance, and learns its output there and
nothing of the others. The sender learns nothing, and can evaluate any instance anywhere.

The code C is AES under four fresh keys. Its 512 bits keep two codewords 128 bits apart, except with
probability 2**-102 a pair, so any other output hides at least 128 bits of the sender's secret s.
H must be correlation robust however those bits are spread over the word, which a sum of hashes of
its 128-bit quarters is not. It is BLAKE2b of the whole word and j, taken as a random oracle.

Unlike in the paper, the 512 base transfers are hashed SoftSpoken ones, and the receiver's matrix is
sent by rows, a batch of instances at a time.
"""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from colonnade.arrays import Integers, Octets, Words
from colonnade.crypto import softspoken
from colonnade.crypto.hashing import hash_rows
from colonnade.crypto.streams import SEED_BYTES, Stream
from colonnade.crypto.transpose import transpose_bits
from colonnade.kernels import kernel
from colonnade.net.channel import Channel

_CODE_BITS = 512
_CODE_WORDS = _CODE_BITS // 64
_CODE_KEYS_SHAPE = (_CODE_BITS // 128, SEED_BYTES)
_PIECE = 1 << 13  # Inputs encoded and hashed at once, few enough to stay in cache.


class Receiver:
    """The side that chooses one input for each instance."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        delta, blocks = softspoken.send(channel, _CODE_BITS)
        self._if_zero, self._if_one = _streams(blocks), _streams(blocks ^ delta)
        self._code = _Code(channel.receive("oprf/code", np.uint8, _CODE_KEYS_SHAPE))
        self._used = 0

    def query(self, inputs: Words) -> Words:
        """Give inputs, (count, 2), to the next `count` instances. Return outputs, (count, 2)."""
        count = len(inputs)
        columns = _draw(self._if_zero, count)
        masks = transpose_bits(columns ^ _draw(self._if_one, count))
        corrections = np.empty((count, _CODE_WORDS), np.uint64)
        every_bit = np.full(_CODE_WORDS, 2**64 - 1, np.uint64)
        _add_codes(masks, np.arange(count), self._code.encode(inputs), every_bit, corrections)
        self._channel.send("oprf/corrections", corrections)

        outputs = _hash_numbered(transpose_bits(columns)[:count], self._used, b"oprf/output")
        self._used += count
        return outputs


class Sender:
    """The side that holds the keys, of one batch of instances at a time."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        blocks = softspoken.receive(channel, _CODE_BITS)
        choices = (blocks[:, 0] & np.uint64(1)).astype(np.uint8)
        self._secret = np.packbits(choices, bitorder="little").view(np.uint64)
        self._chosen = _streams(blocks)
        code_keys = Stream().octets(*_CODE_KEYS_SHAPE)
        channel.send("oprf/code", code_keys)
        self._code = _Code(code_keys)
        self._keys = np.empty((0, _CODE_WORDS), np.uint64)
        self._first = 0

    def next_batch(self, count: int) -> None:
        """Take the keys to the receiver's next query, of `count` inputs, and drop the last ones."""
        self._first += len(self._keys)
        self._keys = transpose_bits(_draw(self._chosen, count))[:count]
        corrections = self._channel.receive("oprf/corrections", np.uint64, (count, _CODE_WORDS))
        self._keys ^= corrections & self._secret

    def evaluate(self, instances: Integers, inputs: Words) -> Words:
        """Evaluate at inputs, (n, 2). Each has its instance, counted from the batch's first."""
        if (
            len(instances) != len(inputs)
            or ((instances < 0) | (instances >= len(self._keys))).any()
        ):
            raise ValueError("Each input needs an instance of the current batch.")
        outputs = np.empty((len(inputs), 2), np.uint64)
        for start in range(0, len(inputs), _PIECE):
            piece = slice(start, start + _PIECE)
            codes = self._code.encode(inputs[piece])
            rows = np.empty((codes.shape[1], _CODE_WORDS + 1), np.uint64)
            _add_codes(self._keys, instances[piece], codes, self._secret, rows)
            rows[:, -1] = self._first + instances[piece]
            outputs[piece] = hash_rows(rows, 2, purpose=b"oprf/output")
        return outputs


class _Code:
    """The pseudorandom code: one encryption of the input under each key."""

    def __init__(self, keys: Octets) -> None:
        self._ciphers = [
            Cipher(algorithms.AES128(key.tobytes()), modes.ECB()).encryptor() for key in keys
        ]

    def encode(self, inputs: Words) -> Words:
        """Turn (n, 2) into the four quarters of each codeword, (4, n, 2)."""
        plain = inputs.tobytes()
        quarters = b"".join(cipher.update(plain) for cipher in self._ciphers)
        return np.frombuffer(quarters, np.uint64).reshape(len(self._ciphers), len(inputs), 2)


def _streams(blocks: Words) -> list[Stream]:
    return [Stream(seed.tobytes()) for seed in _hash_numbered(blocks, 0, b"oprf/seed")]


def _draw(streams: list[Stream], count: int) -> Words:
    """The next `count` bits of each stream, rounded up to whole words."""
    columns = np.empty((len(streams), -(-count // 64)), np.uint64)
    for stream, column in zip(streams, columns, strict=True):
        stream.fill(column)
    return columns


def _hash_numbered(rows: Words, first: int, purpose: bytes) -> Words:
    numbers = np.arange(first, first + len(rows), dtype=np.uint64)
    return hash_rows(np.column_stack((rows, numbers)), 2, purpose=purpose)


@kernel(
    "void(uint64[:, ::1], int64[:], Array(uint64, 3, 'C', readonly=True), uint64[::1],"
    " uint64[:, ::1])"
)
def _add_codes(rows: Words, picks: Integers, codes: Words, mask: Words, out: Words) -> None:
    """Set the first words of out[i] to rows[picks[i]] XOR (codeword i AND mask)."""
    for index in range(len(picks)):
        pick = picks[index]
        for word in range(_CODE_WORDS):
            out[index, word] = rows[pick, word] ^ (codes[word >> 1, index, word & 1] & mask[word])
