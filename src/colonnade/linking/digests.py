"""From ids of any length to the fixed-size values that the intersection works on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from colonnade.arrays import Integers, Words
from colonnade.crypto.hashing import hash_messages
from colonnade.linking.cuckoo import HASHES, Indices

_CHUNK = 1 << 16


@dataclass(frozen=True)
class Digests:
    """Parts of the salted BLAKE2b hash of each id's UTF-8 bytes.

    The salt is drawn after the ids are fixed, so two ids share a block with probability 2**-128.
    Every party knows the salt: a digest hides nothing from one who can guess the id.
    """

    blocks: Words  # (n, 2)
    bins: Indices  # (n, 3): a bin in each cuckoo table.
    table_size: int

    @classmethod
    def of(cls, keys: pl.Series, salt: bytes, table_size: int) -> Self:
        blocks = np.empty((len(keys), 2), np.uint64)
        bins = np.empty((len(keys), HASHES), np.int32)
        for start in range(0, len(keys), _CHUNK):
            chunk = keys.slice(start, _CHUNK)
            joined = np.frombuffer(chunk.str.join("").cast(pl.Binary).item(), np.uint8)
            lengths = chunk.str.len_bytes().to_numpy().astype(np.int64)
            words = hash_messages(joined, lengths, 2 + HASHES, purpose=b"link/id", salt=salt)
            blocks[start : start + _CHUNK] = words[:, :2]
            bins[start : start + _CHUNK] = words[:, 2:] % np.uint64(table_size)
        return cls(blocks, bins, table_size)

    def __len__(self) -> int:
        return len(self.blocks)

    def inputs(self, rows: Integers | Indices, table: int) -> Words:
        """These rows' OPRF inputs for one table: the hash's index is part of each."""
        inputs = self.blocks.take(rows, axis=0)
        inputs[:, 1] ^= np.uint64(table)
        return inputs
