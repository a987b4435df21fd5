"""AES under a public key, used as a random permutation of 128-bit blocks."""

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
        self._aes = Cipher(algorithms.AES128(key), modes.ECB()).encryptor()

    def permute(self, source: Scratch, target: Scratch, count: int) -> None:
        self._aes.update_into(source.memory[: 16 * count], target.memory)
