"""Each operation on real shares and on the twin, against NumPy, at the edges of its range too."""

import copy

import numpy as np
import pytest
from scipy.special import expit, logsumexp
from twin import number, on_shares, on_twin

from colonnade.mpc import comparison, logarithms, logistic, products
from colonnade.mpc.lookup import Field, Table, look_up

pytestmark = pytest.mark.parametrize("run", [on_twin, on_shares])


def whole(seed, limit, count=2000):
    """Whole numbers of every size up to the limit, with the extremes and those around zero."""
    rng = np.random.default_rng(seed)
    sizes = np.floor(2 ** rng.uniform(0, np.log2(limit + 1), count)).clip(0, limit)
    return np.concatenate([[-limit, -1, 0, 1, limit] * 20, sizes * rng.choice([-1, 1], count)])


def bits(seed, count):
    return np.random.default_rng(seed).integers(0, 2, count)


def test_and(run):
    first, second = bits(0, 500), bits(1, 500)
    (result,) = run(products.both, number(first, 1), number(second, 1))
    assert np.array_equal(result, first & second)


@pytest.mark.parametrize("width", [2, 8, 13, 40, 53])
def test_select(run, width):
    limit = 2 ** (width - 1) - 1
    ones, zeros = whole(0, limit).reshape(-1, 3), whole(1, limit).reshape(-1, 3)[::-1]
    bit = bits(2, len(ones))
    inputs = number(bit, 1), number(ones, width, 0, limit), number(zeros, width, 0, limit)
    assert np.array_equal(run(products.select, *inputs)[0], np.where(bit[:, None], ones, zeros))


@pytest.mark.parametrize("width", [2, 7, 8, 9, 14, 16, 25, 26, 33, 53])
def test_is_negative(run, width):
    limit = 2 ** (width - 1) - 1
    values = whole(width, limit)
    (result,) = run(comparison.is_negative, number(values, width, 0, limit))
    assert np.array_equal(result, values < 0)


def test_a_bit_becomes_a_number(run):
    bit = bits(0, 501)
    (result,) = run(lambda pair, x: products.to_number(pair, x, 37), number(bit, 1))
    assert np.array_equal(result, bit)


@pytest.mark.parametrize(("width", "wider"), [(3, 4), (16, 40), (24, 64)])
def test_widen(run, width, wider):
    limit = 2 ** (width - 2) - 1
    values = whole(0, limit)
    (result,) = run(lambda p, x: products.widen(p, x, wider), number(values, width, 0, limit))
    assert np.array_equal(result, values)
    sizes = number(abs(values) * 2 + 1, width, 0, 2 * limit + 1)
    (result,) = run(lambda p, x: products.widen(p, x, wider, signed=False), sizes)
    assert np.array_equal(result, abs(values) * 2 + 1)


@pytest.mark.parametrize("dropped", [1, 6, 7, 8, 20, 30])
def test_exact_rounding(run, dropped):
    values = whole(dropped, 2**39 - 2**30) / 2**dropped
    values = np.concatenate([values, np.arange(-9, 9) + 0.5])
    shared = number(values, 40, dropped, abs(values).max())
    (result,) = run(lambda pair, x: comparison.round_exactly(pair, x, 0), shared)
    assert np.array_equal(result, np.floor(values + 0.5))


def test_rescaling_is_off_by_less_than_a_step_even_in_a_full_ring(run):
    values = whole(0, 2**15 - 2**6) / 64
    (result,) = run(lambda _, x: x.rescale(0), number(values, 16, 6, abs(values).max()))
    assert abs(result - values).max() < 1


def test_secret_numbers_are_uniform_whatever_one_side_drew(run):
    def draw(pair, x):
        own = copy.copy(pair)  # Side 0 draws only its largest number.
        own.secrets = pair.secrets if pair.side else Largest()
        return x.like(comparison.secret_numbers(own, x.shape, 12, 16))

    class Largest:
        def words(self, *shape):
            return np.full(shape, 2**64 - 1, np.uint64)

    (numbers,) = run(draw, number(np.zeros(8000), 16))
    counts = np.bincount(numbers.astype(int) >> 10)
    assert counts == pytest.approx([0, 0, 0, 8000] if run is on_twin else [2000] * 4, abs=300)


@pytest.mark.parametrize("rows", [119, 324, 880, 2390])
def test_exp_at_its_cap(run, rows):
    most = 1.5 * rows**0.5
    shared = number(np.full(3000, 20), 16, 8, 30)
    (result,) = run(lambda pair, x: logarithms.exp(pair, x, most, 12, 32), shared)
    assert result == pytest.approx(most, rel=0.01)


def test_clip(run):
    values = whole(0, 10_000) / 256
    (result,) = run(lambda p, x: comparison.clip(p, x, -3, 1.5), number(values, 16, 8, 40))
    assert np.array_equal(result, values.clip(-3, 1.5))


@pytest.mark.parametrize("index_bits", [1, 3, 6, 8])
@pytest.mark.parametrize("widths", [(1,), (1, 1), (3, 4), (16,), (5, 1, 20), (53,)])
def test_look_up(run, index_bits, widths):
    rng = np.random.default_rng(index_bits)
    columns = [rng.integers(0, 2**width, 2**index_bits) for width in widths]
    table = Table([index_bits], [Field(w) for w in widths], lambda i: [c[i] for c in columns])
    index = np.arange(700) % 2**index_bits
    results = run(lambda pair, x: look_up(pair, table, x), number(index, index_bits))
    for result, column, width in zip(results, columns, widths, strict=True):
        assert np.array_equal(result % 2**width, column[index])


def test_a_large_look_up_is_split_between_the_sides(run):
    table = Table([4, 3], [Field(9)], lambda a, b: [a * b])
    first, second = np.arange(30_001) % 16, np.arange(30_001) % 7
    (result,) = run(lambda p, *x: look_up(p, table, *x), number(first, 4), number(second, 3))
    assert np.array_equal(result, first * second)


def test_private_factors(run):
    values = whole(0, 2**20)
    factors = np.random.default_rng(1).integers(0, 2**12, len(values)).astype(np.uint64)
    factors[:2] = 0, 2**12 - 1

    def operation(pair, x):
        private = None if pair.side else factors
        return products.times_private(pair, x, private, 12)

    (scaled,) = run(operation, number(values, 44, 0, 2**20))
    assert np.array_equal(scaled, values * factors)


@pytest.mark.parametrize(("lists", "length"), [(3, 1), (5, 2), (1, 9), (7, 128), (700, 50)])
def test_arg_max_takes_the_first_of_equals(run, lists, length):
    scores = np.random.default_rng(length).integers(-8, 9, (lists, length)) * 2047
    places = np.broadcast_to(np.arange(length)[:, None] * [1, -3], (lists, length, 2))
    inputs = number(scores, 16, 0, 16376), number(places, 30)
    best, cargo = run(lambda pair, x, y: comparison.arg_max(pair, x, [y]), *inputs)
    assert np.array_equal(best, scores.max(axis=1))
    assert np.array_equal(cargo, scores.argmax(axis=1)[:, None] * [1, -3])


@pytest.mark.parametrize(("limit", "least"), [(50, 2**-7), (30 * 2**12, 2**-7), (4e7, 2**-16)])
def test_logarithm(run, limit, least):
    powers = 2.0 ** np.arange(-7, np.log2(limit) - 1)
    near = np.outer(powers, [1, -1, 1.001, -0.999, 1.999, 1.5]).ravel()
    values = np.concatenate([whole(0, int(limit * 2**16), 20_000), np.rint(near * 2**16)]) / 2**16
    shared = number(values, int(np.log2(limit)) + 19, 16, limit)
    logs, negative = run(lambda pair, x: logarithms.log_abs(pair, x, least), shared)
    large = abs(values) >= least
    errors = logs[large] - np.log(abs(values[large]))
    assert abs(errors).max() < 0.035
    assert errors.std() < 0.008
    assert np.array_equal(negative[large], values[large] < 0)
    assert logs[~large].max() < np.log(least) + 0.035


def test_divide(run):
    numerators = whole(0, 10**5 * 2**16) / 2**16
    denominators = 1 + abs(np.random.default_rng(1).permutation(numerators))

    def operation(pair, *inputs):
        return logarithms.divide(pair, *inputs, least=1, factor=-0.3, most=512, scale=12, width=32)

    (result,) = run(operation, *(number(x, 36, 16, 1.1e5) for x in (numerators, denominators)))
    truth = (-0.3 * numerators / denominators).clip(-512, 512)
    assert (abs(result - truth) <= 0.06 * abs(truth) + 2**-11).all()
    large = abs(truth) > 0.1
    assert np.median(abs(result[large] / truth[large] - 1)) < 0.006


@pytest.mark.parametrize("limit", [40, 274, 80_000])
def test_sigmoid_is_exact_on_its_grid(run, limit):
    logits = np.concatenate([np.arange(-160, 161), whole(0, 4 * limit, 20_000)]) / 4
    chances, slopes = run(lambda p, x: logistic.sigmoid(p, x, 40), number(logits, 31, 12, limit))
    assert abs(chances - expit(logits)).max() <= 2**-16
    assert abs(slopes - expit(logits) * expit(-logits)).max() <= 2**-16


@pytest.mark.parametrize(("precise", "error"), [(False, 0.0025), (True, 2**-14)])
def test_softplus(run, precise, error):
    values = np.concatenate([np.arange(-300, 300) / 16, [-100, 100]])
    shared = number(values, 24, 15, 100)
    (result,) = run(lambda pair, x: logistic.softplus(pair, x, precise=precise), shared)
    assert abs(result - np.logaddexp(0, values)).max() <= error


@pytest.mark.parametrize("precise", [False, True])
def test_softplus_and_sigmoid_between_their_steps(run, precise):
    values = np.arange(-20 * 2**10, 20 * 2**10) / 2**10
    shared = number(values, 24, 15, 100)
    (result,) = run(lambda pair, x: logistic.softplus(pair, x, precise=precise), shared)
    assert abs(result - np.logaddexp(0, values)).max() < 0.05
    chances, _ = run(lambda pair, x: logistic.sigmoid(pair, x, 40), shared)
    assert (expit(values - 0.25) - 2**-16 <= chances).all()
    assert (chances <= expit(values + 0.25) + 2**-16).all()


@pytest.mark.parametrize("classes", [2, 3, 7, 26])
def test_log_sum_exp_of_others(run, classes):
    values = np.random.default_rng(classes).normal(0, 5, (classes, 200)).clip(-20, 20)
    (result,) = run(logistic.log_sum_exp_of_others, number(values, 17, 8, 20))
    truth = [logsumexp(np.delete(values, one, axis=0), axis=0) for one in range(classes)]
    assert abs(result - truth).max() < 0.1
    assert abs(result - truth).mean() < 0.02
