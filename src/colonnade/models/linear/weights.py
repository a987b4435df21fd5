"""One party's part of a linear model."""

import msgspec

STORED_SCALE = 12  # Fraction bits of the shares.


class Weights(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="linear"):
    """A margin is offset + unit * (base + the weights times every party's encoded terms)."""

    outputs: int
    widths: list[int]  # Each party's number of terms.
    records: int  # That it was trained on.
    shares: list[list[int]] = []  # At the computing pair: (outputs, 1 + all terms).
    # For this party's own terms, if it knows them: those of a fallback, or of a scorecard.
    values: list[list[float]] | None = None
    base: list[float] = []  # This and the rest are the label holder's alone.
    offset: float = 0.0
    unit: float = 1.0
