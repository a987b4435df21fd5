"""Oblivious permutation of shared rows through a Benes network, at one transfer a switch.

After Mohassel and Sadeghian (Eurocrypt 2013). Side 1 draws the order and sets the switches; side 0
learns nothing of it. Both end with fresh shares, and neither learns a value.
"""

import numpy as np

from colonnade.arrays import Integers, Octets, Words
from colonnade.crypto import bit_product
from colonnade.crypto.transfers import Transfers
from colonnade.kernels import kernel


@kernel("(i8[::1], u1[:, ::1])")
def route(order: Integers, switches: Octets) -> None:
    """Set the switches, (2 log2(n) - 1, n / 2), so that output i is input order[i].

    Layer l and its mirror pair the wires that differ in bit l. Each pair of them is set by the
    looping algorithm, which gives the two wires of every switch opposite values of that bit.
    """
    size, last = len(order), len(switches) - 1
    source, inner = np.empty(size, np.int64), np.empty(size, np.int64)
    target, half = np.empty(size, np.int64), np.empty(size, np.int64)
    for wire in range(size):
        source[wire] = order[wire]
    for layer in range(last // 2 + 1):
        bit = 1 << layer
        for wire in range(size):
            target[source[wire]] = wire
            half[wire] = -1
        for start in range(size):
            wire = start
            while half[wire] < 0:
                half[wire], half[wire ^ bit] = 0, bit
                wire = source[target[wire ^ bit] ^ bit]
        for switch in range(size // 2):
            wire = switch + (switch & -bit)
            if layer == last - layer:
                switches[layer, switch] = source[wire] != wire
            else:
                switches[layer, switch] = half[wire] != 0
                switches[last - layer, switch] = half[source[wire]] != 0
        for wire in range(size):
            side = half[source[wire]]
            inner[(wire & ~bit) | side] = (source[wire] & ~bit) | side
        source, inner = inner, source


@kernel("(u8[:, :, ::1], u1[::1], u8[:, ::1], u8[:, ::1])")
def _traverse(values: Words, switches: Octets, shares: Words, gaps: Words) -> None:
    """Carry one party's shares, (lists, n, lanes), through every switch.

    A switch moves `setting * (upper - lower)` between its wires. `shares` is this party's part of
    that product from the transfer, and `gaps` gains this party's share of `upper - lower`.
    """
    lists, size, lanes = values.shape
    layers, at = len(switches) // (lists * (size // 2)), 0
    for one in range(lists):
        for layer in range(layers):
            bit = 1 << min(layer, layers - 1 - layer)
            for switch in range(size // 2):
                lower = switch + (switch & -bit)
                for lane in range(lanes):
                    gaps[at, lane] += values[one, lower + bit, lane] - values[one, lower, lane]
                    moved = shares[at, lane] + (gaps[at, lane] & -np.uint64(switches[at]))
                    values[one, lower, lane] += moved
                    values[one, lower + bit, lane] -= moved
                at += 1


def permute(pair: Transfers, values: Words, width: int) -> Integers | None:
    """Shuffle each list of shares, (lists, n, lanes), in place. n is a power of two above 1.

    Side 1 gets the orders, (lists, n): each entry's place before the shuffle.
    """
    lists, size, lanes = values.shape
    switches = np.zeros((lists, 2 * size.bit_length() - 3, size // 2), np.uint8)
    count = switches.size
    if pair.side == 0:
        pair.reserve(count, 0)
        shares, difference = bit_product.offer(pair.sending, count, lanes, width)
        bit_product.settle(pair.receive_masked(count)[0], difference, shares)
        gaps = np.negative(difference, out=difference)
        _traverse(values, switches.reshape(-1), shares, gaps)
        pair.send_masked(vectors=gaps, width=width)
        return None
    pair.reserve(0, count)
    orders = np.stack([pair.secrets.permutation(size) for _ in range(lists)])
    for order, settings in zip(orders, switches, strict=True):
        route(order, settings)
    flips, shares = bit_product.choose(pair.choosing, switches.reshape(-1), lanes, width)
    pair.send_masked(flips)
    _traverse(values, switches.reshape(-1), shares, pair.receive_masked(0, shares.shape, width)[1])
    return orders
