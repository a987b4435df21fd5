import numpy as np
import pytest

from colonnade.crypto.transpose import transpose_bits


def unpack(words):
    return np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")


@pytest.mark.parametrize("shape", [(64, 1), (128, 32), (128, 77), (512, 33)])
def test_matches_the_transpose_of_unpacked_bits(shape):
    rows = np.random.default_rng(0).integers(0, 2**64, shape, np.uint64)
    np.testing.assert_array_equal(unpack(transpose_bits(rows)), unpack(rows).T)
