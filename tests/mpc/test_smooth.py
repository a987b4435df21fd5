import numpy as np
import pytest
from scipy.special import expit
from twin import number, on_shares, on_twin

from colonnade.mpc.exponential import exponential
from colonnade.mpc.logistic import fine_sigmoid
from colonnade.mpc.products import multiply, times_public

RUNS = pytest.mark.parametrize("run", [on_twin, on_shares])


@RUNS
@pytest.mark.parametrize("bound", [1, 31, 2**20])
def test_multiply_is_exact_up_to_the_bound(run, bound):
    rng = np.random.default_rng(bound)
    left = np.append(rng.integers(-bound, bound + 1, 500), [bound, -bound, 0])
    right = rng.integers(-(2**20), 2**20, (len(left), 3))
    (found,) = run(multiply, number(left, 24, 0, bound), number(right, 48))
    assert (found == left[:, None] * right).all()


@RUNS
@pytest.mark.parametrize("factor", [0, 1e-4, -0.3, 1.442695, 16, 1e5])
def test_times_public(run, factor):
    x = np.append(np.random.default_rng(0).uniform(-100, 100, 300), [100, -100])
    (found,) = run(lambda pair, x: times_public(pair, x, factor), number(x, 22, 12, 100))
    assert found == pytest.approx(x * factor, rel=1e-4, abs=2**-11 * max(1, factor))


@RUNS
@pytest.mark.parametrize(("top", "bound"), [(2, 50), (15, 3000), (20, 40_000)])
def test_exponential_is_close_in_range_and_saturates_outside(run, top, bound):
    inside = np.linspace(top - 28, top, 4000) * np.log(2)
    above, below = np.linspace(top * np.log(2), bound, 200), np.linspace(-bound, -25, 200)
    values = number(np.concatenate([inside, above, below]), 31, 12, bound)
    (found,) = run(lambda pair, x: exponential(pair, x, top, 40 - top), values)
    ratios = found[:4000] / np.exp(inside)
    assert ratios == pytest.approx(1, abs=0.003)
    assert ratios.mean() == pytest.approx(1, abs=1e-4 if run is on_shares else 2e-3)
    assert (abs(np.log2(found[4000:4200]) - top - 1) < 1.01).all()
    assert not found[4200:].any()


def test_fine_sigmoid_has_no_bias():
    x = np.repeat([-2000, -15, -3.1, -1.3, -0.01, 0.12, 1.37, 5, 14.9, 2000], 4000)
    x = x + np.random.default_rng(0).uniform(-0.01, 0.01, len(x))
    chances, slopes = on_shares(fine_sigmoid, number(x, 26, 12, 2047))
    errors = (chances - expit(x)).reshape(10, -1)
    assert abs(errors).max() < 0.005
    assert errors.std() < 0.001
    assert abs(errors.mean(axis=1)).max() < 6e-4
    assert slopes == pytest.approx(expit(x) * expit(-x), abs=0.03)
