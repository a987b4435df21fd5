"""The one thing that parties tell each other about their columns: how many they have encoded."""

import numpy as np

from colonnade.errors import InputError
from colonnade.mpc.disclosure import Disclosure
from colonnade.mpc.session import Private, Session


def reveal_widths(session: Session, ours: int, most: int) -> list[int]:
    widths = []
    for party in range(len(session.names)):
        own = np.array([ours], np.int64) if party == session.me else None
        (count,) = session.reveal_to_all(Private(party, own, np.int64, (1,)), what=Disclosure.SIZES)
        session.expect(0 <= count <= most, party, "a number of columns")
        widths.append(int(count))
    if session.partners and not sum(widths):
        raise InputError("No party has a column to learn from.")
    return widths
