import numpy as np
import pytest

from colonnade.linking.lookup import ABSENT, Lookup


@pytest.mark.parametrize("count", [0, 1, 255, 256])
def test_matches_a_dictionary(count):
    # Few distinct words, so that slots collide, wrap around and half-matches are common.
    pool = ~np.array(list(np.ndindex(20, 20)), np.uint64)
    blocks = np.random.default_rng(count).permutation(pool)[:count]
    known = {block.tobytes(): position for position, block in enumerate(blocks)}
    assert Lookup(blocks).find(pool).tolist() == [known.get(b.tobytes(), ABSENT) for b in pool]
