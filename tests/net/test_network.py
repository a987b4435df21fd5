import itertools
import subprocess
import sys

import numpy as np
import pytest
from parties import run_networks

from colonnade.errors import InputError, PeerError
from colonnade.net import relay
from colonnade.net.meter import Meter

SECRET = np.frombuffer(b"a value for partners' eyes only", np.uint8)


def test_rounds_follow_the_critical_path():
    def play(network):
        channel, word = network.channel(1 - network.me), np.zeros(1, np.uint64)
        with network.meter.phase("exchanges"):
            for _ in range(6):
                channel.exchange("x", word)
        with network.meter.phase("turns"):
            for sender in [0] * 5 + [1] * 5 + [0, 1]:
                network.pass_on("x", sender, 1 - sender, word, np.uint64, (1,))
        return network.meter.report()

    bank, telco = run_networks(play)
    assert bank["rounds"] == {"exchanges": 3, "turns": 2, "total": 5}
    assert bank["bytes"] == telco["bytes"]
    assert bank["bytes"]["exchanges"] == 12 * (7 + len("x <u8 (1,)") + 8)


def test_phases_add_up_without_overlap():
    meter = Meter()
    for _ in range(2):
        with meter.phase("train"):
            meter.bytes += 1
            with meter.phase("link"):
                meter.bytes += 10
    meter.bytes += 100
    assert meter.report()["bytes"] == {"train": 2, "link": 20, "total": 122}


@pytest.mark.parametrize("shape", [(), (0, 2), (1 << 17,), (150_000, 2)])
def test_any_party_can_pass_an_array_to_any_other(shape):
    def play(network):
        for sender, receiver in itertools.product(range(4), repeat=2):
            array = np.asarray(np.random.default_rng([sender, receiver]).random(shape))
            given = array if network.me == sender else None
            result = network.pass_on("step", sender, receiver, given, np.float64, shape)
            if network.me == receiver:
                np.testing.assert_array_equal(result, array, strict=True)
            else:
                assert result is None

    run_networks(play, parties=4)


def pass_secret(network):
    return network.pass_on("step", 1, 2, SECRET, np.uint8, SECRET.shape)


def test_the_label_holder_forwards_only_ciphertext_that_never_repeats():
    seen = []

    def play(network):
        if network.me == 0:
            network.observe(lambda _, peer, step, array: seen.append((peer, step, array.tobytes())))
        pass_secret(network)
        pass_secret(network)

    run_networks(play, parties=3)
    assert not any(SECRET.tobytes()[:8] in payload for *_, payload in seen)
    assert len({payload for peer, step, payload in seen if (peer, step) == ("shop", "step")}) == 2


@pytest.mark.parametrize("altered", ["relay-offer", "step"])
def test_an_alteration_on_the_way_is_noticed(altered):
    def flip_a_bit(direction, _, step, array):
        if (direction, step) == ("receive", altered):
            array[0] ^= 1

    def play(network):
        network.observe(flip_a_bit if network.me == 0 else None)
        pass_secret(network)

    with pytest.raises(PeerError, match="bank forwarded 'step', but it is not authentic"):
        run_networks(play, parties=3)


def tunnels(secrets, pinned):
    ours, theirs = relay.new_secret(), relay.new_secret()
    a, b = (relay.RelayKeys(secrets[name], pinned) for name in "ab")
    return (
        relay.Tunnel(a, "a", "b", ours, relay.public_key(theirs)),
        relay.Tunnel(b, "b", "a", theirs, relay.public_key(ours)),
    )


@pytest.mark.parametrize(
    "fault", ["replay", "reflection", "reordering", "other step", "other job", "unpinned key"]
)
def test_a_tunnel_opens_only_the_next_message_of_its_own_job(fault):
    secrets = {name: relay.new_secret() for name in "ab"}
    pinned = {name: relay.public_key(secret) for name, secret in secrets.items()}
    if fault == "unpinned key":
        secrets["a"] = relay.new_secret()
    sender, receiver = tunnels(secrets, pinned)
    sealed, label, out = sender.seal(b"step", SECRET.data), b"step", np.empty_like(SECRET)
    if fault == "replay":
        receiver.open(label, sealed, out.data)
    elif fault == "reflection":
        receiver = sender
    elif fault == "reordering":
        sealed = sender.seal(label, SECRET.data)
    elif fault == "other step":
        label = b"other"
    elif fault == "other job":
        _, receiver = tunnels(secrets, pinned)
    with pytest.raises(ValueError, match="not authentic"):
        receiver.open(label, sealed, out.data)


def test_partners_that_were_told_of_different_jobs_cannot_hear_each_other():
    secrets, offers = ({name: relay.new_secret() for name in "ab"} for _ in range(2))
    pinned = {name: relay.public_key(secret) for name, secret in secrets.items()}

    def end(me, peer, job):
        keys = relay.RelayKeys(secrets[me], pinned, job)
        return relay.Tunnel(keys, me, peer, offers[me], relay.public_key(offers[peer]))

    sealed, out = end("a", "b", b"sealed").seal(b"step", SECRET.data), np.empty_like(SECRET)
    end("b", "a", b"sealed").open(b"step", sealed, out.data)
    with pytest.raises(ValueError, match="not authentic"):
        end("b", "a", b"opened").open(b"step", sealed, out.data)


@pytest.mark.parametrize(
    ("error", "wording"),
    [
        (KeyError("private"), "stopped with an error of its own."),
        (InputError("private"), "stopped because its input or policy does not allow the job."),
        (KeyboardInterrupt(), "was interrupted."),
    ],
)
def test_everyone_stops_and_names_the_party_at_fault(error, wording):
    heard = {}

    def play(network):
        if network.me == 2:
            raise error
        try:
            with network:
                network.channel(1 - network.me).receive("never sent", np.uint8, ())
        except PeerError as consequence:
            heard[network.me] = str(consequence)

    with pytest.raises(type(error)):
        run_networks(play, parties=3, timeout=20)
    assert heard == {0: f"shop {wording}", 1: f"shop {wording}"}


def test_waiting_for_a_party_that_has_finished_is_an_error():
    with pytest.raises(PeerError, match="telco finished its part of the job too early"):
        run_networks(lambda network: network.me or network.channel(1).receive("x", bool, ()))


def test_the_in_process_network_does_not_load_grpc():
    check = "import sys, colonnade.net.memory; assert 'grpc' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
