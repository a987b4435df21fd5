import datetime as dt
from decimal import Decimal
from itertools import product

import polars as pl
import pytest

from colonnade.errors import InputError
from colonnade.tables.ids import ID_FLAGS, id_format, mismatch_hint, read_ids
from colonnade.tables.reading import read_table


def keys(*columns, **options):
    frame = pl.DataFrame({f"id{index}": cells for index, cells in enumerate(columns)})
    return read_ids(read_table(frame, party="bank"), frame.columns, **options).keys


def test_ids_are_never_parsed_trimmed_or_folded(saved):
    typed = ["007", "7", "7.0", " 7", "a", "A", "NA", "1e5", "12345678901234567890123"]
    ids = read_ids(saved("ID,y\n" + "".join(f"{cell},0\n" for cell in typed)), ["id"])
    assert ids.keys.to_list() == ids.typed["ID"].to_list() == typed


@pytest.mark.parametrize(
    ("cell", "key"),
    [
        (2**62 + 1, "4611686018427387905"),
        (123456789012345.0, "123456789012345"),
        (Decimal("12.00"), "12"),
        (dt.date(2024, 1, 31), "2024-01-31"),
        (dt.datetime(2024, 1, 31), "2024-01-31"),
    ],
)
def test_typed_ids_become_plain_text(cell, key):
    assert keys([cell]).to_list() == [key]


def test_keys_of_several_columns_never_collide():
    parts = ["".join(chars) for chars in product("a0\x1e\x1f,", repeat=2)]
    left, right = zip(
        *product([f"x{p}" for p in parts] + ["x"], [f"{p}x" for p in parts] + ["x"]), strict=True
    )
    assert keys(left, right).n_unique() == len(left)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["a", None, " "], "rows 2, 3: the id is blank in 2 rows"),
        ([1.0, float("nan")], "row 2: the id is blank"),
        (["a", "b", "a", "b"], "2 duplicate ids; the first is 'a', on rows 1, 3"),
        (["1", "1.23E+15"], "row 2: .* scientific notation"),
        (["1,23457E+15"], "scientific notation"),
        ([2.0**53], "lost digits"),
        ([1.5], "floating-point"),
        (pl.Series([2.0**24], dtype=pl.Float32), "lost digits"),
        ([[1], [2]], "of type List"),
    ],
)
def test_unusable_ids(cells, message):
    with pytest.raises(InputError, match=message):
        keys(cells)


def test_duplicates_can_be_allowed():
    assert keys(["a", "a"], unique=False).to_list() == ["a", "a"]


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        (["007"], ["7"], "bank's ids have leading zeros"),
        (["ab1"], ["AB1"], "bank's ids are in lower case and telco's in upper case"),
        (["7"], ["7 "], "telco's ids have spaces before or after"),
        (["7"], ["7.0"], "telco's ids end in '.0'"),
        (["C7"], ["7"], "bank's ids have letters and telco's are all digits"),
        (["1-2"], ["12"], "bank's ids have punctuation"),
    ],
)
def test_hint_names_the_one_cause(ours, theirs, cause):
    hint = mismatch_hint("bank", id_format(keys(ours)), "telco", id_format(keys(theirs)))
    assert cause in hint
    assert "also" not in hint


def test_flags_look_inside_joined_keys():
    flags = id_format(keys(["1"], ["02"]))
    assert {name for name, is_set in zip(ID_FLAGS, flags, strict=True) if is_set} == {
        *("several_columns", "leading_zeros", "all_digits", "same_length")
    }


def test_no_hint_when_formats_agree():
    assert mismatch_hint("a", id_format(keys(["1", "22"])), "b", id_format(keys(["3"]))) is None
