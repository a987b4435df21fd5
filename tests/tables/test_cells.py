import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from colonnade.errors import InputError
from colonnade.tables.cells import CellReader
from colonnade.tables.kinds import Kind, infer
from colonnade.tables.reading import read_table


def typed(cells):
    return infer(CellReader(read_table(pl.DataFrame({"x": cells}), party="bank")), "x")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "NA", "", "#DIV/0!", "-inf", "1e3"], [1.5, np.nan, np.nan, np.nan, -np.inf, 1e3]),
        (["1,234.5", "1,234", " 12 "], [1234.5, 1234, 12]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1,5", "2,125", None], [1.5, 2.125, np.nan]),
        (["1,5", "1.234"], [1.5, 1234]),
        (["1\u202f234,5", "1.234.567"], [1234.5, 1234567]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$1,200.50", "-$3", "($4.25)", "$ -"], [1200.5, -3, -4.25, np.nan]),
        (["12,5 €", "\u22123 €", "4,5-"], [12.5, -3, -4.5]),
        (["7%", "12.5 %"], [0.07, 0.125]),
        (["\uff11\uff12", "3"], [12, 3]),
    ],
)
def test_numbers_as_people_spell_them(cells, values):
    kind, read, _ = typed(cells)
    assert kind is Kind.NUMBER
    assert_array_equal(read, values)


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *[
            (cell, "2024-01-31")
            for cell in (
                *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24"),
                *("31 January 2024", "Jan 31, 2024", "Wednesday, January 31st, 2024", "31JAN2024"),
            )
        ],
        ("31/01/75", "1975-01-31"),
        ("01.02.2024", "2024-02-01"),
        ("2024-02", "2024-02-01"),
        ("2024-01-31T13:05:09.5Z", "2024-01-31 13:05:09.5"),
        ("2024-01-31 13:05:09-03:30", "2024-01-31 16:35:09"),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05"),
        ("1:05 pm", "1970-01-01 13:05"),
        (dt.date(2024, 1, 31), "2024-01-31"),
        (dt.time(13, 5), "1970-01-01 13:05"),
    ],
)
def test_dates_as_people_spell_them(cell, moment):
    kind, read, _ = typed([cell, None])
    assert kind is Kind.DATE
    seconds = dt.datetime.fromisoformat(moment).replace(tzinfo=dt.UTC).timestamp()
    assert_array_equal(read, [seconds, np.nan])


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["10-20", "20-30"],
        ["1-5", "6-10"],
        ["NA", "ZA"],
        ["0", "1", "2", "3+"],
        ["1.2.10", "1.3.11"],
        ["may", "jun"],
        ["true", "false", "unsure"],
        pl.Series(["1", "2"], dtype=pl.Categorical),
    ],
)
def test_categories_that_look_like_something_else(cells):
    assert typed(cells).kind is Kind.CATEGORY


def test_booleans():
    kind, read, _ = typed(["TRUE", " false", "NA"])
    assert kind is Kind.BOOLEAN
    assert_array_equal(read, [1, 0, np.nan])


def test_a_slip_does_not_turn_a_column_into_categories():
    with pytest.raises(InputError, match="row 51: 'about 7' is not a number"):
        typed([*map(str, range(50)), "about 7"])
    with pytest.raises(InputError, match="'2024-02-30' is not a date"):
        typed([f"2024-02-{day:02}" for day in range(1, 31)])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x,z\n1.234,a\n", 1.234),
        ('x,z\n"1,234",a\n', 1234),
        ("x\tz\n1.234\ta\n", 1.234),
        ("x;z\n1.234;0,5\n", 1234),
        ("x;z\n1.234;0.5\n", 1.234),
        ("x;z\n1,234;0,5\n", 1.234),
    ],
)
def test_the_rest_of_the_file_settles_a_decimal_mark(saved, text, value):
    assert CellReader(saved(text)).numbers("x").values.tolist() == [value]


def test_what_stays_ambiguous_is_refused(saved):
    for text in ("x;z\n1.234;a\n", "x\tz\n1,234\ta\n"):
        with pytest.raises(InputError, match=r"line 2: '1.234' could have a decimal mark"):
            CellReader(saved(text)).numbers("x")
    with pytest.raises(InputError, match="line 3: '01/02/2024' could have the day or the month"):
        CellReader(saved("x\n01/01/2024\n01/02/2024\n")).dates("x")
