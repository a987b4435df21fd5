"""AES under a public key, used as a random permutation of 128-bit blocks."""

import hashlib

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from colonnade.arrays import Words


class Scratch:
    """Room for `count` blocks, seen both as words (two a block) and as bytes."""

    def __init__(self, count: int) -> None:
        self.words: Words = np.zeros(2 * count + 2, np.uint64)  # The cipher wants a spare block.
        self.octets = self.words.view(np.uint8)
        self.memory = self.octets.data


class FixedKey:
    def __init__(self, key: bytes) -> None:
        self._seed, self._epoch = key, -1
        self.enter(0)

    def enter(self, epoch: int) -> None:
        """Move to another key. A search gains from every output made under the same one."""
        if epoch != self._epoch:
            key = hashlib.blake2b(epoch.to_bytes(8), key=self._seed, digest_size=16).digest()
            self._aes = Cipher(algorithms.AES128(key), modes.ECB()).encryptor()
            self._epoch = epoch

    def permute(self, source: Scratch, target: Scratch, count: int) -> None:
        self._aes.update_into(source.memory[: 16 * count], target.memory)
