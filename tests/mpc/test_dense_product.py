import numpy as np
import pytest
from sessions import run_sessions

from colonnade.crypto.lattice import Lattice
from colonnade.crypto.tiles import MAX_NORM, TiledMatrix
from colonnade.mpc.dense_product import DenseProduct, Tiling
from colonnade.mpc.shared import Shared, low_bits


def product(matrices, vectors, norm, summed, tallest=4096):
    mask = np.random.default_rng(1).integers(0, 2**64, vectors.shape, np.uint64)
    tilings = [Tiling.cheapest(*each.shape, tallest) for each in matrices]

    def party(session):
        dense = DenseProduct(session, matrices[session.me], tilings, norm, summed=summed)
        words = mask if session.me else vectors - mask
        shares = (
            Shared(words, session.me, 64) if session.computes else Shared.absent(mask.shape, 64)
        )
        return dense.times(shares), dense.times(shares)

    (first, again), (second, _), *others = run_sessions(party, len(matrices))
    assert all(each.shape == first.shape for each, _ in others)
    assert (first.words != again.words).all()  # Fresh masks.
    return low_bits(first.words + second.words, first.width), first.width


@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize(
    ("rows", "columns", "lanes"),
    [(1, [1, 1], 1), (9000, [3, 0, 7], 2), (300, [0, 70, 5, 1], 17), (4097, [2, 33], 1)],
)
def test_the_shares_add_up_to_the_exact_product(rows, columns, lanes, summed):
    rng = np.random.default_rng(rows)
    matrices = [rng.integers(-900, 900, (rows, count)) for count in columns]
    whole = np.hstack(matrices)
    if not summed:
        matrices, whole = [each.T for each in matrices], whole.T
    vectors = rng.integers(0, 2**64, (lanes, whole.shape[1]), np.uint64)
    found, width = product(matrices, vectors, np.linalg.norm(whole) + 1, summed)
    assert (found == low_bits(vectors @ whole.T.astype(np.uint64), width)).all()


@pytest.mark.parametrize("kind", ["constant", "random", "spike"])
def test_it_is_exact_at_the_largest_norm(kind):
    rng, size = np.random.default_rng(2), 300_000
    row = {"constant": np.ones(size), "random": rng.normal(size=size), "spike": np.eye(1, size)[0]}
    matrix = np.trunc(row[kind] * MAX_NORM / np.linalg.norm(row[kind])).astype(np.int64)[None]
    vectors = rng.integers(0, 2**64, (3, size), np.uint64)
    found, width = product([matrix, -matrix], vectors, MAX_NORM, False, tallest=1)
    expected = vectors @ np.vstack([matrix, -matrix]).T.astype(np.uint64)
    assert (found == low_bits(expected, width)).all()


def test_a_matrix_beyond_its_bound_is_never_digested():
    with pytest.raises(OverflowError):
        TiledMatrix(Lattice(bytes(16), 4096), Tiling(2, 2, 2), np.full((2, 2), 5.0), 9.9)
