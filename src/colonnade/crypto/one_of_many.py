"""The local halves of fetching one entry of the other party's row of 2**k, at k transfers.

After Naor and Pinkas (STOC 1999), with shorter pads. The transfer for bit i of the index has two
pads of 2**i entries, and entry j is masked, for every i, by place j mod 2**i of the pad that bit i
of j names. An entry that was not chosen first differs from the chosen one, from the top, at some
bit; among the entries that do so it has a place of its own in a pad that the chooser lacks.
Only entries that first differ at a higher bit reuse that place, so the masks are independent, by
induction from the lowest bit.

The sender subtracts a random share from the whole row first, so the two end with shares of the
entry, and neither learns anything.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from colonnade.arrays import Integers, Octets, Words
from colonnade.crypto.packing import SLACK, bytes_for
from colonnade.crypto.pads import Indices, Pads
from colonnade.intrinsics import store_word
from colonnade.kernels import kernel


@dataclass(frozen=True)
class RowFormat:
    """A row has 2**index_bits entries. An entry is a few fields, each shared in its own ring."""

    index_bits: int
    field_widths: tuple[int, ...]

    @cached_property
    def entry_bits(self) -> int:
        return 1 << (sum(self.field_widths) - 1).bit_length()

    @cached_property
    def row_bytes(self) -> int:
        return bytes_for(self.entry_bits << self.index_bits)

    @cached_property
    def field_tops(self) -> np.uint64:
        """The top bit of every field in a word of entries. Spare bits are fields of their own."""
        used = sum(self.field_widths)
        tops = sum(1 << (int(end) - 1) for end in np.cumsum(self.field_widths))
        tops += (1 << self.entry_bits) - (1 << used)
        return np.uint64(sum(tops << at for at in range(0, 64, self.entry_bits)))

    @cached_property
    def spans(self) -> tuple[int, ...]:
        return tuple(-(-(self.entry_bits << i) // 128) for i in range(self.index_bits))

    def pack(self, entries: Words) -> Words:
        """Rows of whole words from (rows, 2**index_bits) entries."""
        together = min(entries.shape[1], 64 // self.entry_bits)
        shifts = np.arange(together, dtype=np.uint64) * np.uint64(self.entry_bits)
        rows: Words = (entries.reshape(len(entries), -1, together) << shifts).sum(axis=2)
        return rows


@kernel("(i8[::1], i8, i8, u8[:, ::1], u1[::1], u4[::1])")
def _address(
    picks: Integers, index_bits: int, entry_bits: int, blocks: Words, flips: Octets, parts: Indices
) -> None:
    for i in range(len(picks)):
        for bit in range(index_bits):
            at = i * index_bits + bit
            flips[at] = ((picks[i] >> bit) ^ np.int64(blocks[at, 0])) & 1
            parts[at] = ((picks[i] & ((1 << bit) - 1)) * entry_bits) >> 7


@kernel("(u8[::1], i8[::1], i8, i8, u8[::1])")
def _chosen_pad(pads: Words, picks: Integers, index_bits: int, entry_bits: int, out: Words) -> None:
    for i in range(len(picks)):
        pad = np.uint64(0)
        for bit in range(index_bits):
            place = ((picks[i] & ((1 << bit) - 1)) * entry_bits) & 127
            pad ^= pads[2 * (i * index_bits + bit) + (place >> 6)] >> np.uint64(place & 63)
        out[i] = pad


@kernel("(u8[::1], u1[::1], i8, i8, i8, u8, u8[:, ::1], i8[::1], u8[::1], u1[::1])")
def _mask_rows(
    pads: Words,
    flips: Octets,
    index_bits: int,
    entry_bits: int,
    side_words: int,
    tops: np.uint64,
    rows: Words,
    which: Integers,
    shares: Words,
    out: Octets,
) -> None:
    words, row_bits = rows.shape[1], entry_bits << index_bits
    entry_mask = ~np.uint64(0) >> np.uint64(64 - entry_bits)
    row_mask = ~np.uint64(0) >> np.uint64(64 - min(64, row_bits))
    repeat, row_bytes = ~np.uint64(0) // entry_mask, (row_bits + 7) >> 3
    mask = np.empty(words, np.uint64)
    for i in range(len(which)):
        at, size, bit, word = 2 * i * side_words, entry_bits, 0, np.uint64(0)
        while bit < index_bits and size < 64:  # The mask doubles with each bit: within a word,
            flip = np.int64(flips[i * index_bits + bit]) * side_words
            low = (word ^ pads[at + flip]) & ~(~np.uint64(0) << np.uint64(size))
            word = low | ((word ^ pads[at + side_words - flip]) << np.uint64(size))
            at, size, bit = at + 2, 2 * size, bit + 1
        mask[0], size = word, 1
        while bit < index_bits:  # and then across words.
            flip = np.int64(flips[i * index_bits + bit]) * side_words
            for w in range(size):
                mask[size + w] = mask[w] ^ pads[at + side_words - flip + w]
                mask[w] ^= pads[at + flip + w]
            at, size, bit = at + max(2, size), 2 * size, bit + 1
        share = (shares[i] & entry_mask) * repeat
        filler = shares[i] >> np.uint64(56) & ~row_mask  # Unused randomness completes a byte.
        for w in range(words):
            row = rows[which[i], w]
            # Subtract in every field at once, letting no borrow cross a field's top bit.
            rest = ((row | tops) - (share & ~tops)) ^ ((row ^ ~share) & tops)
            store_word(out, i * row_bytes + 8 * w, (rest ^ mask[w]) & row_mask | filler)


@kernel("(u1[::1], i8, i8[::1], i8, u8[::1])")
def _open_entries(
    message: Octets, row_bytes: int, picks: Integers, entry_bits: int, pads: Words
) -> None:
    for i in range(len(picks)):
        place, entry = picks[i] * entry_bits, np.uint64(0)
        for j in range((entry_bits + 7) >> 3):
            entry |= np.uint64(message[i * row_bytes + (place >> 3) + j]) << np.uint64(8 * j)
        pads[i] ^= entry >> np.uint64(place & 7)


def ask(pads: Pads, picks: Integers, form: RowFormat) -> tuple[Octets, Words, Indices]:
    """The flips to send, and what `chosen_pads` needs. Picks lie in range(2**index_bits)."""
    blocks = pads.supply.take(len(picks) * form.index_bits)
    flips, parts = np.empty(len(blocks), np.uint8), np.empty(len(blocks), np.uint32)
    _address(picks, form.index_bits, form.entry_bits, blocks, flips, parts)
    return flips, blocks, parts


def chosen_pads(
    pads: Pads, blocks: Words, parts: Indices, picks: Integers, form: RowFormat
) -> Words:
    out = np.empty(len(picks), np.uint64)
    for items, batch in pads.batches(blocks, (1,) * form.index_bits, parts):
        _chosen_pad(batch.words, picks[items], form.index_bits, form.entry_bits, out[items])
    return out


def answer(
    pads: Pads, flips: Octets, rows: Words, which: Integers, shares: Words, form: RowFormat
) -> Octets:
    """Each of rows[which], less its share, under its mask."""
    message = np.empty(len(which) * form.row_bytes + SLACK, np.uint8)
    bits, side_words = form.index_bits, 2 * sum(form.spans)
    for items, batch in pads.batches(pads.supply.take(len(which) * bits), form.spans):
        _mask_rows(
            batch.words,
            flips[items.start * bits :],
            bits,
            form.entry_bits,
            side_words,
            form.field_tops,
            rows,
            which[items],
            shares[items],
            message[items.start * form.row_bytes :],
        )
    return message[:-SLACK]


def collect(message: Octets, picks: Integers, chosen: Words, form: RowFormat) -> Words:
    """The chooser's share of each entry, in the low bits of a word."""
    _open_entries(message, form.row_bytes, picks, form.entry_bits, chosen)
    return chosen
