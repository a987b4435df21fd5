"""A plaintext twin of a pair: the same operations give the same results, and it counts their cost.

It is side 0 of a pair whose other side holds only zeros, so its shares are the values themselves.
"""

import numpy as np
from sessions import run_sessions

from colonnade.crypto.packing import bytes_for
from colonnade.crypto.streams import Stream
from colonnade.mpc.shared import Shared, to_signed, to_words


class Twin:
    side = 0
    secrets = Stream()

    def __init__(self):
        self.transfers = 0
        self.bytes = 0  # Payloads alone: no headers, and not what making the transfers costs.
        self.steps = 0  # Each takes one delay, or two for a look-up that both sides share.

    def multiply(self, bits, vectors, width):
        count, lanes = len(bits) + len(vectors), vectors.shape[1]
        self._count(count, count * lanes * bytes_for(width))
        return np.zeros((len(bits), lanes), np.uint64), np.zeros_like(vectors)

    def evaluate(self, inputs, rows, form):
        self._count(len(inputs) * form.index_bits, len(inputs) * form.row_bytes)
        return rows[inputs, 0]

    def _count(self, transfers, payload):
        self.transfers += transfers
        self.bytes += payload + bytes_for(transfers)
        self.steps += 1


def number(values, width, scale=0, bound=None):
    """An input for `on_twin` and `on_shares`."""
    return Shared(to_words(values, scale), 0, width, scale, bound)


def _opened(*sides):
    words = sum(side.words for side in sides)
    first = sides[0]
    return words & 1 if first.width == 1 else to_signed(words, first.width) / 2.0**first.scale


def _as_list(result):
    return [result] if isinstance(result, Shared) else list(result)


def on_twin(operation, *inputs, twin=None):
    """The outputs of operation(pair, *inputs) in the clear."""
    return [_opened(each) for each in _as_list(operation(twin or Twin(), *inputs))]


def on_shares(operation, *inputs, seed=0):
    """The same, from two real parties. Some shares are drawn from the edges of the ring."""
    rng = np.random.default_rng(seed)
    masks = []
    for each in inputs:
        half = 1 << (each.width - 1)
        edges = np.array([0, 1, half - 1, half, 2 * half - 1], np.uint64)
        uniform = rng.integers(0, 2**64, each.shape, np.uint64)
        masks.append(np.where(rng.random(each.shape) < 0.2, rng.choice(edges, each.shape), uniform))

    def party(session):
        shares = [
            Shared(mask if session.me else x.words - mask, session.me, x.width, x.scale, x.bound)
            for x, mask in zip(inputs, masks, strict=True)
        ]
        return _as_list(operation(session.pair(), *shares))

    return [_opened(*sides) for sides in zip(*run_sessions(party), strict=True)]
