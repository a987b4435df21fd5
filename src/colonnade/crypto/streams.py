"""Pseudorandom streams: AES-128 in counter mode, keyed by the operating system or a shared seed."""

import os

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from colonnade.arrays import Array, Integers, Octets, Words

SEED_BYTES = 16
_ZEROS = memoryview(bytes(1 << 17))  # Small enough to stay in cache.


class Stream:
    """An endless stream of random bytes. Equal seeds give equal streams; no seed, a secret one."""

    def __init__(self, seed: bytes | None = None) -> None:
        key = os.urandom(SEED_BYTES) if seed is None else seed
        self._aes = Cipher(algorithms.AES128(key), modes.CTR(bytes(16))).encryptor()

    def fill(self, out: Array) -> None:
        """Overwrite a contiguous array with the next bytes."""
        if not out.size:
            return
        target = out.data.cast("B")
        for start in range(0, len(target), len(_ZEROS)):
            piece = target[start : start + len(_ZEROS)]
            self._aes.update_into(_ZEROS[: len(piece)], piece)

    def words(self, *shape: int) -> Words:
        out = np.empty(shape, np.uint64)
        self.fill(out)
        return out

    def octets(self, *shape: int) -> Octets:
        out = np.empty(shape, np.uint8)
        self.fill(out)
        return out

    def bits(self, *shape: int) -> Octets:
        """Zeros and ones, a byte each."""
        return self.octets(*shape) & np.uint8(1)

    def permutation(self, size: int) -> Integers:
        """A uniform order of range(size)."""
        while True:
            keys = self.words(size)
            order = np.argsort(keys)
            ranked = keys[order]
            if (ranked[1:] != ranked[:-1]).all():  # A tie would favour the sort's own order.
                return order
