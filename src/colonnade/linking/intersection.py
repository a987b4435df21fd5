"""Private set intersection between one party that asks and any number that answer.

This is the protocol of Kolesnikov, Kumaresan, Rosulek and Trieu (KKRT, CCS 2016), for semi-honest
parties. The asker puts its ids in a cuckoo table and gets a tag for each bin from an OPRF. An
answerer sends the tag of each of its ids in each of the three bins where the asker might have it.

The asker learns which of its ids each answerer has. Other tags look random to it, and they come in
a fresh secret order. An answerer learns nothing. Every message's size follows from the set sizes.

Unlike in the paper there is no stash, and each hash has its own third of the bins.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from colonnade.arrays import Flags, Integers, Octets, Words
from colonnade.crypto import oprf
from colonnade.crypto.streams import Stream
from colonnade.linking import cuckoo
from colonnade.linking.cuckoo import EMPTY, HASHES, Indices
from colonnade.linking.digests import Digests
from colonnade.linking.lookup import ABSENT, Lookup
from colonnade.net.channel import Channel

_BATCH = 1 << 16  # Bins or tags in a message. A batch of bins takes 4 MiB.
_WINDOW = 32  # Batches that the asker may be ahead, which bounds what waits in an answerer's inbox.
_READY = np.empty(0, np.uint8)


def tag_bytes(asked: int, answered: int) -> int:
    """At least 80 bits, and enough to keep the chance of any false match under 2**-40."""
    return max(10, -(-(40 + (asked * answered).bit_length()) // 8))


def ask(channels: Sequence[Channel], sizes: Sequence[int], digests: Digests) -> list[Flags]:
    """For each answerer, whose set has the given size, say which of these ids it has."""
    receivers = [oprf.Receiver(channel) for channel in channels]
    tables = cuckoo.place(digests.bins, digests.table_size)
    batches = _batches(digests.table_size)
    own_tags = np.empty((len(channels), HASHES, digests.table_size, 2), np.uint64)
    found = np.zeros((len(channels), len(digests)), np.bool_)

    def query(table: int, bins: slice) -> None:
        rows = tables[table, bins]
        inputs = np.zeros((len(rows), 2), np.uint64)  # Empty bins ask too, or they would show.
        inputs[rows != EMPTY] = digests.inputs(rows[rows != EMPTY], table)
        for receiver, tags in zip(receivers, own_tags, strict=True):
            tags[table, bins] = receiver.query(inputs)

    def collect(number: int) -> None:
        table, bins = batches[number]
        for channel, size, tags, has in zip(channels, sizes, own_tags, found, strict=True):
            if bins.stop == digests.table_size:
                _match(channel, size, tables[table], tags[table], has)
            elif number + _WINDOW < len(batches):
                channel.receive("psi/ready", _READY.dtype, _READY.shape)

    for number in range(len(batches) + _WINDOW):
        if number >= _WINDOW:
            collect(number - _WINDOW)
        if number < len(batches):
            query(*batches[number])
    return list(found)


def answer(channel: Channel, asked: int, digests: Digests) -> None:
    """Let the asker, whose set has `asked` ids, learn which of them are among these."""
    sender = oprf.Sender(channel)
    # One order serves all three tables: the asker can recognise at most one of an id's tags.
    shuffled = Stream().permutation(len(digests))
    width = tag_bytes(asked, len(digests))

    tags = np.empty(len(digests), f"V{width}")  # A tag as one item moves faster.
    batches = _batches(digests.table_size)
    for number, ((table, bins), rows) in enumerate(zip(batches, _members(digests), strict=True)):
        sender.next_batch(bins.stop - bins.start)
        instances = digests.bins[rows, table].astype(np.int64) - bins.start
        outputs = sender.evaluate(instances, digests.inputs(rows, table))
        tags[shuffled[rows]] = outputs.view(np.uint8)[:, :width].view(tags.dtype)[:, 0]
        if bins.stop == digests.table_size:
            for piece in _pieces(len(tags)):
                channel.send("psi/tags", tags[piece].view(np.uint8).reshape(-1, width))
        elif number + _WINDOW < len(batches):
            channel.send("psi/ready", _READY)


def _batches(table_size: int) -> list[tuple[int, slice]]:
    return [(table, bins) for table in range(HASHES) for bins in _pieces(table_size)]


def _pieces(size: int) -> list[slice]:
    return [slice(start, min(start + _BATCH, size)) for start in range(0, size, _BATCH)]


def _members(digests: Digests) -> Iterator[Integers]:
    """For each batch of bins, the rows that hash into it."""
    for table in range(HASHES):
        batch_of = (digests.bins[:, table] // _BATCH).astype(np.uint16)
        rows = np.argsort(batch_of, kind="stable")  # A radix sort, at this width.
        counts = np.bincount(batch_of, minlength=len(_pieces(digests.table_size)))
        for start, stop in pairwise([0, *np.cumsum(counts)]):
            yield rows[start:stop]


def _match(channel: Channel, answered: int, rows: Indices, own_tags: Words, found: Flags) -> None:
    """Receive one table's tags, and mark as found the rows in the bins that they match."""
    width = tag_bytes(len(found), answered)
    filled = np.flatnonzero(rows != EMPTY)
    lookup = Lookup(_pad(own_tags.take(filled, axis=0).view(np.uint8)[:, :width]))
    for piece in _pieces(answered):
        tags = channel.receive("psi/tags", np.uint8, (piece.stop - piece.start, width))
        positions = lookup.find(_pad(tags))
        found[rows[filled[positions[positions != ABSENT]]]] = True


def _pad(tags: Octets) -> Words:
    blocks = np.zeros((len(tags), 16), np.uint8)
    blocks[:, : tags.shape[1]] = tags
    return blocks.view(np.uint64)
