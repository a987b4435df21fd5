"""The one thing that parties tell each other about their columns: how many they have encoded."""

import numpy as np

from colonnade.errors import InputError
from colonnade.mpc.disclosure import Disclosure
from colonnade.mpc.session import Session


def reveal_widths(session: Session, ours: int, most: int) -> list[int]:
    widths, own = [], np.array([ours], np.int64)
    for party, (count,) in enumerate(session.reveal_from_each(own, what=Disclosure.SIZES)):
        session.expect(0 <= count <= most, party, "a number of columns")
        widths.append(int(count))
    if session.partners and not sum(widths):
        raise InputError("No party has a column to learn from.")
    return widths
