"""How often each person has been scored or trained on today, without keeping anyone's id.

A count is an appended tag: a keyed hash of the id. Each process mirrors today's tags in sorted
arrays, so that a request reads and writes only what is new, however many ids were counted before.
"""

import hashlib
import secrets
import sqlite3
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from colonnade.arrays import Flags, Integers, Words
from colonnade.errors import InputError
from colonnade.party.outputs import replace_private

if TYPE_CHECKING:
    import polars as pl

_SECRET_BYTES = 32
_STORED = np.dtype("<u8")
_BATCH = 1 << 18  # Tags hashed, stored or merged at a time. It bounds the pause for a merge.
_FEW = 256  # Up to here hashlib is quicker than handing the ids to a kernel.
_PURPOSE = b"quota/id"


@dataclass(frozen=True)
class Tagged:
    """Some ids, as one counter knows them on one day."""

    day: str
    scope: str
    tags: Words  # Sorted.
    order: Integers  # Where each was among the ids. Repeats keep their order.


class _Mirror:
    """The committed tags of one counter, in runs whose sizes fall by half or more."""

    def __init__(self) -> None:
        self._runs: list[Words] = []
        self._batch = 0

    def catch_up(self, db: sqlite3.Connection, day: str, scope: str) -> None:
        found = db.execute(
            "SELECT batch, tags FROM counted WHERE day = ? AND scope = ? AND batch > ? "
            "ORDER BY batch",
            (day, scope, self._batch),
        )
        for batch, stored in found:
            run, runs = np.frombuffer(stored, _STORED), list(self._runs)
            while runs and len(runs[-1]) < min(2 * len(run), _BATCH):
                run = np.sort(np.concatenate([runs.pop(), run]), kind="stable")
            self._runs, self._batch = [*runs, run], batch

    def counts(self, tags: Words) -> Integers:
        counts = np.zeros(len(tags), np.int64)
        # The runs of one large job cover separate ranges, so most can be passed over.
        starts = tags.searchsorted(np.array([run[0] for run in self._runs], np.uint64))
        stops = tags.searchsorted(np.array([run[-1] for run in self._runs], np.uint64), "right")
        for at in np.flatnonzero(starts < stops):
            run, part = self._runs[at], slice(starts[at], stops[at])
            counts[part] += run.searchsorted(tags[part], "right") - run.searchsorted(tags[part])
        return counts


class Counters:
    """Make it, and call every method but `tag`, inside a transaction on the ledger."""

    def __init__(self, secret_path: Path) -> None:
        if not secret_path.exists():
            replace_private(secret_path, secrets.token_bytes(_SECRET_BYTES))
        try:
            self._secret = secret_path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {secret_path}: {error.strerror}.") from None
        if len(self._secret) != _SECRET_BYTES:
            raise InputError(f"{secret_path} is damaged. Deleting it resets today's counts by id.")
        self._mirrors: dict[tuple[str, str], _Mirror] = {}

    def tag(self, keys: "pl.Series", day: date, scope: str) -> Tagged:
        # A key for each day and counter, so that tags cannot be matched between them.
        key = hashlib.blake2b(f"{day}/{scope}".encode(), key=self._secret, digest_size=16)
        tags = _hash(keys, key.hexdigest())
        order = np.argsort(tags, kind="stable")
        return Tagged(day.isoformat(), scope, tags[order], order)

    def take(
        self,
        db: sqlite3.Connection,
        ids: Tagged,
        limit: int | None,
        times: int,
        *,
        all_or_none: bool,
    ) -> Flags:
        """Count the ids that are still under the limit, and say which those are."""
        self.prune(db, ids.day)
        fits = np.ones(len(ids.tags), np.bool_)
        if limit is not None:
            mirror = self._mirrors.setdefault((ids.day, ids.scope), _Mirror())
            mirror.catch_up(db, ids.day, ids.scope)
            repeats = np.arange(len(ids.tags)) - ids.tags.searchsorted(ids.tags)
            fits = mirror.counts(ids.tags) + (repeats + 1) * times <= limit
        if all_or_none and not fits.all():
            return np.zeros_like(fits)
        # The mirror learns of these by reading them back, so a rollback cannot mislead it.
        taken = ids.tags[fits].repeat(times).astype(_STORED, copy=False)
        for start in range(0, len(taken), _BATCH):
            row = ids.day, ids.scope, taken[start : start + _BATCH].tobytes()
            db.execute("INSERT INTO counted (day, scope, tags) VALUES (?, ?, ?)", row)
        allowed = np.empty_like(fits)
        allowed[ids.order] = fits
        return allowed

    def prune(self, db: sqlite3.Connection, today: str) -> None:
        db.execute("DELETE FROM counted WHERE day < ?", (today,))
        self._mirrors = {key: mirror for key, mirror in self._mirrors.items() if key[0] >= today}


def _hash(keys: "pl.Series", secret: str) -> Words:
    """BLAKE2b of the secret and then the id. It has no length extension, so that keys it.

    Two ids with one tag would share a count, which errs on the side of refusing.
    """
    if len(keys) <= _FEW:
        messages = ((secret + key).encode() for key in keys.to_list())
        hashes = (hashlib.blake2b(text, digest_size=8, person=_PURPOSE) for text in messages)
        return np.frombuffer(b"".join(each.digest() for each in hashes), np.uint64)
    from colonnade.crypto.hashing import hash_messages  # Numba is slow to load for `ledger`.

    tags = np.empty(len(keys), np.uint64)
    for start in range(0, len(keys), _BATCH):
        chunk = keys.slice(start, _BATCH)
        joined = np.frombuffer((secret + chunk.str.join(secret).item()).encode(), np.uint8)
        lengths = chunk.str.len_bytes().to_numpy().astype(np.int64) + len(secret)
        tags[start : start + _BATCH] = hash_messages(joined, lengths, 1, purpose=_PURPOSE)[:, 0]
    return tags
