"""Whether enough rows linked, and the likely cause if few did."""

from collections.abc import Sequence

from colonnade.errors import InputError
from colonnade.linking.exact import Link
from colonnade.party.own_data import OwnData

LEAST_CHECKED_BATCH = 100  # A smaller batch's linked share says little.
_LOW = 0.5  # Of the smaller table.


def overlap_notes(names: Sequence[str], link: Link) -> list[str]:
    """A sentence for each partner that has few ids in common, or could share more."""
    notes = []
    for partner, count in link.overlaps.items():
        possible, hint = min(link.sizes[0], link.sizes[partner]), link.hints[partner]
        if count < _LOW * possible or (hint and count < 0.95 * possible):
            shared = f"only {count:,} of a possible {possible:,} ids" if count else "no id"
            advice = hint or "The ids look alike, so check that both tables cover the same people."
            notes.append(f"{names[0]} and {names[partner]} have {shared} in common. {advice}")
    return notes


def require_rows(own: OwnData, names: Sequence[str], link: Link, least: int) -> None:
    if (count := len(link.rows)) < least:
        cause = "no id is common to all parties."
        if count:
            cause = f"only {count} rows are linked, and training needs at least {least}."
        raise _refusal(own, cause, *overlap_notes(names, link))


def require_usual_share(own: OwnData, names: Sequence[str], link: Link, usual: float) -> None:
    """Refuse a batch that the fallback would mostly score, since broken ids are the usual cause."""
    share = len(link.rows) / own.table.height
    if own.table.height >= LEAST_CHECKED_BATCH and share < usual / 2:
        raise _refusal(
            own,
            f"only {len(link.rows):,} of {own.table.height:,} rows ({share:.1%}) are linked, "
            f"against {usual:.1%} in training, so nothing was scored.",
            *overlap_notes(names, link),
            f"To score the rest from {names[0]}'s columns alone, pass --allow-low-overlap.",
        )


def _refusal(own: OwnData, *sentences: str) -> InputError:
    return own.table.error(" ".join(sentences), column=" + ".join(own.ids.typed.columns))
