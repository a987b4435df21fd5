"""Dates and times as people spell them, as seconds since 1970 in UTC."""

import re

import polars as pl

from colonnade.arrays import Reals

DAY_FIRST, MONTH_FIRST = "day first", "month first"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z?))?")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NUMBERS = {
    **{name: number for number, name in enumerate(_MONTHS, 1)},
    **{f"{number:{width}}": number for number in range(1, 13) for width in ("d", "02d")},
}
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DAY, _MONTH = "(?P<day>[0-9]{1,2})", "(?P<month>[0-9]{1,2})"
_YEAR, _LONG_YEAR = "(?P<year>[0-9]{4}|[0-9]{2})", "(?P<year>[0-9]{4})"
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s?(?P<half>am|pm)?\s?(?:z|utc|gmt)?(?:(?P<east>[-+][0-9]{2}):?(?P<more>[0-9]{2})?)?"
)
_SHAPES = [
    rf"{_LONG_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}\. ?{_MONTH}\. ?{_LONG_YEAR}",  # Nobody who writes dots puts the month first.
    r"(?P<day>[0-9]{2})\.(?P<month>[0-9]{2})\.(?P<year>[0-9]{2})",  # But 1.2.10 is a version.
    rf"{_WEEKDAY}{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_NAME}[-/, ]*{_YEAR}",
    rf"{_WEEKDAY}{_NAME}[- ]{_DAY}(?:st|nd|rd|th)?[-, ]+{_LONG_YEAR}",
    rf"{_LONG_YEAR}[-/](?P<month>[0-9]{{2}})",
    rf"{_NAME}[- ]{_LONG_YEAR}",
]
_ORDERED = {
    DAY_FIRST: rf"{_DAY}[-/]{_MONTH}[-/]{_YEAR}",
    MONTH_FIRST: rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}",
}


def read_as(text: pl.Series, order: str) -> Reals:
    """Lower-case text as seconds, with 01/02/2024 in this order, and NaN where it does not fit."""
    seconds = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    patterns = [rf"^{shape}(?:(?:t|,? +){_CLOCK})?$" for shape in (*_SHAPES, _ORDERED[order])]
    for pattern in (*patterns, f"^{_CLOCK}$"):
        if text.str.contains(pattern).any():
            parts = text.str.extract_groups(pattern).struct.unnest()
            found = parts.select(_midnight(parts.columns) + _since_midnight()).to_series()
            seconds = seconds.fill_null(found)
            if seconds.null_count() == text.null_count():
                break
    return seconds.to_numpy()


def _midnight(parts: list[str]) -> pl.Expr:
    if "year" not in parts:  # A time of day alone.
        return pl.when(pl.col("hour").is_not_null()).then(0.0)
    year = pl.col("year").cast(pl.Int32)
    year += pl.when(year < 50).then(2000).when(year < 100).then(1900).otherwise(0)
    month = pl.col("month").replace_strict(_MONTH_NUMBERS, default=None)
    day = pl.col("day") if "day" in parts else pl.lit("1")
    date = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
    return date.cast(pl.Float64) * 86400


def _since_midnight() -> pl.Expr:
    hour, minute, second, east, more = (
        pl.col(part).cast(pl.Float64).fill_null(0)
        for part in ("hour", "minute", "second", "east", "more")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    more = pl.when(pl.col("east").str.starts_with("-")).then(-more).otherwise(more)
    return (hour - east) * 3600 + (minute - more) * 60 + second


def read_iso(text: pl.Series) -> Reals | None:
    """The usual case at full speed, or None unless every cell has one ISO 8601 form."""
    first = text.drop_nulls().first()
    if not (shape := _ISO.fullmatch(str(first))):
        return None
    form = "%Y-%m-%d" + (f"{shape[1]}%H:%M:%S%.f{shape[2]}" if shape[1] else "")
    times = text.str.to_datetime(form, time_unit="us", strict=False, cache=not shape[1])
    # The parser would take 01-02-24 for a day in the year 1.
    if times.null_count() > text.null_count() or (times.dt.year() < 100).any():
        return None
    return from_typed(times)


def from_typed(cells: pl.Series) -> Reals:
    """A column of dates, times or durations as seconds."""
    if cells.dtype == pl.Time:
        micros = cells.cast(pl.Int64) // 1000
    elif cells.dtype == pl.Duration:
        micros = cells.dt.total_microseconds()
    else:
        micros = cells.dt.epoch("us")
    seconds: Reals = micros.cast(pl.Float64).to_numpy() / 1e6
    return seconds
