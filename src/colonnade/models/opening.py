"""Showing the label holder what describes each party's part of a model, by everyone's consent."""

from typing import TypeVar

import msgspec
import numpy as np

from colonnade.mpc.disclosure import Disclosure
from colonnade.mpc.session import LABEL_HOLDER, Private, Session

Record = TypeVar("Record", bound=msgspec.Struct)
_MOST_BYTES = 1 << 28


def open_records(session: Session, ours: Record) -> list[Record]:
    """Every party gives its own. The label holder gets them all, and the others none."""
    records, body = [ours], np.frombuffer(msgspec.msgpack.encode(ours), np.uint8)
    for partner in session.partners:
        own = session.me == partner
        size = Private(partner, np.array([len(body)]) if own else None, np.int64, (1,))
        told = session.reveal(size, to=LABEL_HOLDER, what=Disclosure.MODEL)
        count = len(body) if own else 0 if told is None else int(told[0])
        session.expect(0 <= count <= _MOST_BYTES, partner, "the size of its part")
        theirs = Private(partner, body if own else None, np.uint8, (count,))
        if (opened := session.reveal(theirs, to=LABEL_HOLDER, what=Disclosure.MODEL)) is not None:
            try:
                records.append(msgspec.msgpack.decode(opened.tobytes(), type=type(ours)))
            except (msgspec.DecodeError, RecursionError):
                session.expect(False, partner, "a description of its part")
    return records if session.me == LABEL_HOLDER else []
