"""Noise for differential privacy, from the operating system's randomness.

Each draw starts from 52 random bits, so none exceeds TAIL times its scale.
"""

import math
import os

import numpy as np

from colonnade.arrays import Reals

TAIL = 37


def _exponential(shape: tuple[int, ...]) -> Reals:
    words = np.frombuffer(os.urandom(8 * math.prod(shape)), np.uint64).reshape(shape)
    draws: Reals = -np.log(((words >> np.uint64(12)) + 0.5) / 2.0**52)
    return draws


def laplace(scale: float, shape: tuple[int, ...], step: float = 1.0) -> Reals:
    """Discrete Laplace noise. Add it only to multiples of `step`: low bits would tell."""
    steps = np.floor(_exponential((2, *shape)) * (scale / step))
    noise: Reals = (steps[0] - steps[1]) * step
    return noise


def gumbel(scale: float, shape: tuple[int, ...]) -> Reals:
    """With this added, a utility u is the largest with a chance in proportion to e**(u / scale)."""
    noise: Reals = -scale * np.log(_exponential(shape))
    return noise
