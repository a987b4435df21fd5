"""Numbers as people spell them: 1,234.50 or 1.234,50 €, (12), 5%."""

import polars as pl

from colonnade.arrays import Reals

POINT, COMMA = ".", ","
_CURRENCY = r"(?:(?:us|r|a|c|s|hk|nz)?\p{Sc}|eur|usd|gbp|chf)"


def bare(text: pl.Series) -> pl.Series:
    """Lower-case text with any sign in front, and without currency or spaces."""
    cell = (
        pl.first()
        .str.normalize("NFKC")  # Full-width digits and no-break spaces.
        .str.replace("\N{MINUS SIGN}", "-", literal=True)
        .str.replace(rf"^([-+(]*)\s*{_CURRENCY}\s*", "${1}")
        .str.replace(rf"\s*{_CURRENCY}(\)?)$", "${1}")
        .str.replace(r"^\((.*)\)$|^([0-9.,]+)-$", "-${1}${2}")  # Accountants' negatives.
        .str.replace(r"\s+%$", "%")
        .str.replace("∞", "inf", literal=True)
        .str.replace_all("\N{RIGHT SINGLE QUOTATION MARK}", "'", literal=True)
    )
    return text.to_frame().select(cell).to_series()


def read_as(text: pl.Series, mark: str) -> Reals:
    """Bare text as numbers with this decimal mark, and NaN where it does not fit."""
    point, group = (r"\.", "[, ']") if mark == POINT else (",", "[. ']")
    # Groups of two are Indian: 12,34,567.
    grouped = rf"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    digits = rf"(?:[0-9]+|{grouped})(?:{point}[0-9]*)?|{point}[0-9]+"
    cell = pl.first()
    fits = cell.str.contains(rf"^[-+]?(?:(?:{digits})(?:e[-+]?[0-9]+)?%?|inf|infinity)$")
    # An exponent, where dividing by 100 would make 7% differ from 0.07 in the last bit.
    figure = cell.str.replace_all(group, "").str.replace(",", ".").str.replace("%", "e-2")
    number = pl.when(fits).then(figure.cast(pl.Float64, strict=False))
    return text.to_frame().select(number).to_series().to_numpy()
