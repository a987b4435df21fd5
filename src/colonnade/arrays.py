"""The array types that the layers pass to each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Words = NDArray[np.uint64]  # Integers modulo 2**64. A 128-bit block is two of them.
Octets = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]
Reals = NDArray[np.float64]


def aligned_words(count: int) -> Words:
    """Zeros that start on a cache line, so that a vector of eight lies in one."""
    words = np.zeros(count + 8, np.uint64)
    return words[-words.ctypes.data // 8 % 8 :][:count]


def spans(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
