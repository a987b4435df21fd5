"""Link the rows whose ids are exactly equal at every party."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from colonnade.arrays import Integers
from colonnade.crypto.hashing import SALT_BYTES
from colonnade.crypto.streams import Stream
from colonnade.errors import InputError, PeerError
from colonnade.linking import cuckoo, intersection
from colonnade.linking.digests import Digests
from colonnade.linking.lookup import ABSENT, Lookup
from colonnade.mpc.disclosure import Disclosure
from colonnade.mpc.session import EVERYONE, Private, Session
from colonnade.net.network import LABEL_HOLDER
from colonnade.tables.ids import id_format, mismatch_hint

MAX_ROWS = 100_000_000


@dataclass(frozen=True)
class Link:
    """One party's side of a link. `overlaps` and `hints` are empty except at the label holder."""

    rows: Integers  # This party's rows. Entry i is the same id at every party.
    sizes: tuple[int, ...]  # Each party's number of rows.
    overlaps: dict[int, int] = field(default_factory=dict)  # Ids in common with each partner.
    hints: dict[int, str | None] = field(default_factory=dict)  # How each one's ids look different.


def link_exact(
    session: Session, keys: pl.Series, admit: Callable[[int], None] = lambda _: None
) -> Link:
    """Find the ids that all parties have. Each party calls this with its own unique keys.

    `admit` gets the label holder's number of ids, and may refuse before a partner answers.

    Everyone learns each table's size and the common ids, in one fresh random order. The label
    holder also learns which of its ids each single partner has, and a few fixed flags on the format
    of each partner's ids. Nobody learns the order of another's rows.

    The label holder runs KKRT's intersection with each partner, and then names the common ids by
    their digests. It does not name them by their tags: a tag would tell a partner which cuckoo
    table holds the id, and that depends on the label holder's other ids.
    """
    _require_linkable(session.names[session.me], keys)
    sizes = _reveal_sizes(session, len(keys), admit)
    hints = _compare_formats(session, keys)
    session.disclosed(Disclosure.LINK, to=EVERYONE)
    if session.me != LABEL_HOLDER:
        return Link(_follow(session, keys, sizes), sizes)
    rows, overlaps = _lead(session, keys, sizes)
    return Link(rows, sizes, overlaps, hints)


def _require_linkable(name: str, keys: pl.Series) -> None:
    if len(keys) > MAX_ROWS:
        raise InputError(
            f"{name} has {len(keys):,} rows, and a link takes at most {MAX_ROWS:,}. "
            "Split the table and link each part."
        )
    if keys.dtype != pl.String or keys.has_nulls():
        raise InputError(f"{name}'s ids must be text, and none may be missing.")
    # Hashes sort much faster than strings, so the strings are compared only after a tie.
    if not np.diff(np.sort(keys.hash().to_numpy())).all() and keys.is_duplicated().any():
        raise InputError(f"{name} has duplicate ids. Keep one row for each id.")


def _reveal_sizes(session: Session, own_size: int, admit: Callable[[int], None]) -> tuple[int, ...]:
    sizes, own = [], np.array([own_size], np.int64)
    for party, opened in enumerate(session.reveal_from_each(own, what=Disclosure.SIZES)):
        name, size = session.names[party], int(opened[0])
        if not 0 <= size <= MAX_ROWS:
            raise PeerError(name, f"announced {size:,} rows. A link takes 0 to {MAX_ROWS:,}.")
        if party == LABEL_HOLDER:
            admit(size)
        sizes.append(size)
    return tuple(sizes)


def _compare_formats(session: Session, keys: pl.Series) -> dict[int, str | None]:
    own_flags, hints = id_format(keys), {}
    for partner in session.partners:
        value = own_flags if partner == session.me else None
        flags = session.reveal(
            Private(partner, value, own_flags.dtype, own_flags.shape),
            to=LABEL_HOLDER,
            what=Disclosure.ID_FORMAT,
        )
        if flags is not None:
            hints[partner] = mismatch_hint(
                session.names[LABEL_HOLDER], own_flags, session.names[partner], flags
            )
    return hints


def _lead(
    session: Session, keys: pl.Series, sizes: tuple[int, ...]
) -> tuple[Integers, dict[int, int]]:
    partners = session.partners
    channels = [session.network.channel(partner) for partner in partners]
    salt = Stream().octets(SALT_BYTES)
    for channel in channels:
        channel.send("link/salt", salt)
    digests = Digests.of(keys, salt.tobytes(), cuckoo.table_size(len(keys)))
    found = intersection.ask(channels, [sizes[partner] for partner in partners], digests)

    common = np.flatnonzero(np.logical_and.reduce([np.ones(len(keys), np.bool_), *found]))
    rows = common[Stream().permutation(len(common))]
    blocks = digests.blocks.take(rows, axis=0)
    for channel in channels:
        channel.send("link/count", np.array([len(rows)], np.int64))
        channel.send("link/common", blocks)
    return rows, {partner: int(has.sum()) for partner, has in zip(partners, found, strict=True)}


def _follow(session: Session, keys: pl.Series, sizes: tuple[int, ...]) -> Integers:
    channel = session.network.channel(LABEL_HOLDER)
    salt = channel.receive("link/salt", np.uint8, (SALT_BYTES,))
    digests = Digests.of(keys, salt.tobytes(), cuckoo.table_size(sizes[LABEL_HOLDER]))
    intersection.answer(channel, sizes[LABEL_HOLDER], digests)

    lookup = Lookup(digests.blocks)
    count = int(channel.receive("link/count", np.int64, (1,))[0])
    if not 0 <= count <= min(sizes):
        raise PeerError(channel.peer, f"announced {count:,} common rows, which cannot be right.")
    rows = lookup.find(channel.receive("link/common", np.uint64, (count, 2)))
    # This also catches a false match of tags, so that even that cannot misalign the rows.
    if (rows == ABSENT).any() or np.bincount(rows).max(initial=0) > 1:
        raise PeerError(channel.peer, "linked an id twice, or one that this party does not have.")
    return rows
