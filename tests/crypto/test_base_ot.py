import numpy as np
import pytest
from parties import run_networks

from colonnade.crypto import base_ot
from colonnade.errors import PeerError

CHOICES = np.random.default_rng(0).integers(0, 2, 16, np.uint8)
SMALL_ORDER_POINT = np.zeros(32, np.uint8)


def test_the_receiver_gets_the_key_it_chose_and_all_keys_differ():
    def play(network):
        if network.me == 0:
            return base_ot.send(network.channel(1), len(CHOICES))
        return base_ot.receive(network.channel(0), CHOICES)

    pairs, chosen = run_networks(play)
    assert chosen == [pair[choice] for pair, choice in zip(pairs, CHOICES, strict=True)]
    assert len({key for pair in pairs for key in pair}) == 2 * len(CHOICES)


def test_an_offer_outside_the_group_is_refused():
    def play(network):
        if network.me == 0:
            network.channel(1).send("base-ot/offer", SMALL_ORDER_POINT)
        else:
            base_ot.receive(network.channel(0), CHOICES)

    with pytest.raises(PeerError, match="bank sent a point"):
        run_networks(play)


def test_an_answer_outside_the_group_is_refused():
    def play(network):
        if network.me == 0:
            base_ot.send(network.channel(1), 1)
        else:
            network.channel(0).receive("base-ot/offer", np.uint8, (32,))
            network.channel(0).send("base-ot/answers", SMALL_ORDER_POINT[None])

    with pytest.raises(PeerError, match="telco sent a point"):
        run_networks(play)
