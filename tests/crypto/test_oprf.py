import numpy as np
import pytest
from parties import run_networks

from colonnade.crypto import oprf


def run(batches, evaluate):
    """The receiver's outputs for each batch of inputs, and `evaluate(sender, inputs)` for each."""

    def play(network):
        if network.me == 0:
            receiver = oprf.Receiver(network.channel(1))
            return [receiver.query(inputs) for inputs in batches]
        sender, results = oprf.Sender(network.channel(0)), []
        for inputs in batches:
            sender.next_batch(len(inputs))
            results.append(evaluate(sender, inputs))
        return results

    return run_networks(play)


def random_blocks(count):
    return np.random.default_rng(count).integers(0, 2**64, (count, 2), np.uint64)


def test_both_sides_agree_at_the_receivers_inputs():
    batches = [random_blocks(count) for count in (1, 100, 0, 10_000)]
    received, evaluated = run(batches, lambda sender, x: sender.evaluate(np.arange(len(x)), x))
    np.testing.assert_array_equal(np.concatenate(received), np.concatenate(evaluated))


def test_another_input_or_instance_gives_an_unrelated_output():
    def elsewhere(sender, inputs):
        instances = np.arange(len(inputs))
        return [
            sender.evaluate(instances, inputs ^ np.array([1, 0], np.uint64)),
            sender.evaluate(instances, inputs ^ np.array([0, 2**63], np.uint64)),
            sender.evaluate(np.roll(instances, 1), inputs),
        ]

    (received,), (others,) = run([random_blocks(1000)], elsewhere)
    for other in others:
        assert abs(np.bitwise_count(received ^ other).mean() - 32) < 1  # Eleven deviations.


def test_equal_inputs_do_not_show_on_the_wire():
    def play(network):
        if network.me == 0:
            receiver = oprf.Receiver(network.channel(1))
            return [receiver.query(np.zeros((500, 2), np.uint64)) for _ in range(2)]
        channel = network.channel(0)
        oprf.Sender(channel)
        return [channel.receive("oprf/corrections", np.uint64, (500, 8)) for _ in range(2)]

    for words in map(np.concatenate, run_networks(play)):
        assert len(np.unique(words)) == words.size


@pytest.mark.parametrize("instance", [-1, 1])
def test_an_instance_outside_the_batch_is_refused(instance):
    with pytest.raises(ValueError, match="current batch"):
        run([random_blocks(1)], lambda sender, x: sender.evaluate(np.array([instance]), x))
