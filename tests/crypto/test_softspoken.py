import numpy as np
import pytest
from parties import run_networks

from colonnade.crypto import softspoken


def transfer(count):
    def play(network):
        if network.me == 0:
            return softspoken.send(network.channel(1), count)
        return softspoken.receive(network.channel(0), count), network.meter.bytes

    (delta, sent), (received, traffic) = run_networks(play)
    return delta, sent, received, traffic


@pytest.mark.parametrize("count", [0, 1, 64, 5001])
def test_blocks_differ_by_delta_where_the_choice_is_one(count):
    delta, sent, received, _ = transfer(count)
    assert sent.shape == received.shape == (count, 2)
    assert delta[0] & 1 == 1
    assert not (sent[:, 0] & 1).any()
    np.testing.assert_array_equal(received, sent ^ (received[:, :1] & 1) * delta)


def test_every_bit_is_balanced_and_a_transfer_costs_31_bits():
    count = 40_000
    _, _, received, traffic = transfer(count)
    ones = np.unpackbits(received.view(np.uint8), axis=1).mean(axis=0)
    assert np.abs(ones - 0.5).max() < 0.02  # Eight deviations.
    assert len(np.unique(received[:, 1])) == count
    assert 0 < traffic - count * 31 / 8 < 10_000


def test_each_run_draws_its_own_secrets():
    first, second = transfer(128), transfer(128)
    assert (first[0] != second[0]).all()
    assert ((first[2][:, 0] ^ second[2][:, 0]) & 1).any()
