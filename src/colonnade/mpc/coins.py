"""Random choices that every party makes alike. They hide nothing."""

import numpy as np

from colonnade.arrays import Integers, Reals
from colonnade.crypto.streams import SEED_BYTES, Stream


class PublicCoins:
    """NumPy's generators may change between its releases, which would put parties out of step."""

    def __init__(self, seed: int) -> None:
        self._stream = Stream(seed.to_bytes(SEED_BYTES))

    def permutation(self, size: int) -> Integers:
        return self._stream.permutation(size)

    def fractions(self, *shape: int) -> Reals:
        return (self._stream.words(*shape) >> np.uint64(32)) / 2.0**32

    def bits(self, *shape: int) -> Integers:
        return self._stream.bits(*shape).astype(np.int64)
