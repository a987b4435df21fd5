import csv
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from colonnade.api.online_rows import RowReader
from colonnade.errors import InputError
from colonnade.party.own_data import OwnData
from colonnade.party.setup import Setup
from colonnade.tables.encoding import fit_encoding

N = 300
SETUP = Setup("bank", id_columns=("id",))


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "id": [f"{row:05d}" for row in range(N)],
            "income": pl.Series(random.normal(size=N).round(3)).scatter([3, 9], None),
            "^debt.*$": random.choice([-999, 1, 2, 3, 4, 5], N),
            "plan": pl.Series(random.choice(["Gold", "basic", "zoë"], N)).scatter([4], None),
            "zip": random.choice(["00123", "04567", "89012"], N),
            "active": random.random(N) > 0.5,
            "since": [date(2020, 1, 1) + timedelta(int(n)) for n in random.integers(0, 900, N)],
        }
    )


def fitted(source, stored=False):
    """A reader, and the codes that `predict` gives this table."""
    own = OwnData.read(SETUP, source)
    rows, special = np.arange(own.table.height), {"*": [-999]} if stored else {}
    encoding = fit_encoding(own.table, own.features(), rows, bins=8, special=special)
    reader = RowReader("bank", ["id"], [encoding], own if stored else None)
    return reader, encoding.encode(own.table, rows)


@pytest.mark.parametrize("stored", [False, True])
def test_typed_rows_are_binned_as_their_table_is(frame, stored):
    reader, expected = fitted(frame, stored)
    for source in (frame, frame.to_pandas(), frame.to_arrow(), frame.to_dicts()):
        assert np.array_equal(reader.read(source).codes[0], expected)


@pytest.mark.parametrize(
    "style", [{}, {"separator": ";", "decimal_comma": True, "date_format": "%d/%m/%Y"}]
)
def test_text_is_read_as_in_the_training_file_even_one_row_at_a_time(frame, tmp_path, style):
    frame.write_csv(path := tmp_path / "bank.csv", **style)
    reader, expected = fitted(path)
    rows = list(
        csv.DictReader(path.read_text().splitlines(), delimiter=style.get("separator", ","))
    )
    assert np.array_equal(reader.read(rows).codes[0], expected)
    singly = np.hstack([reader.read([row]).codes[0] for row in rows[:40]])
    assert np.array_equal(singly, expected[:, :40])


def test_spellings_that_a_file_may_have_are_understood(frame):
    reader, _ = fitted(frame)
    usual = frame.row(0, named=True) | {"income": 0.5, "plan": "Gold", "zip": "00123"}
    other = {"income": " 50 %", "plan": " GOLD", "zip": 123, "active": str(usual["active"])}
    shouted = {name.upper(): cell for name, cell in usual.items()} | {"extra": [1]}
    codes = reader.read([usual, usual | other, shouted]).codes[0]
    assert (codes == codes[:, :1]).all()


def test_an_id_alone_takes_the_stored_row_and_columns_override_it(frame):
    reader, expected = fitted(frame, stored=True)
    rows = reader.read(
        [{"id": "00007"}, frame.row(2, named=True) | {"id": "00007"}, {"ID": "00003"}]
    )
    assert np.array_equal(rows.codes[0], expected[:, [7, 2, 3]])
    assert rows.ids.keys.to_list() == ["00007", "00007", "00003"]
    with pytest.raises(InputError, match=r"row 2: .* lacks this id"):
        reader.read([{"id": "00007"}, {"id": 7}])
    with pytest.raises(InputError, match="it lacks 'income'"):
        reader.read([{"id": "00007", "incom": 1.0}])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"income": ...}, "row 2: it lacks 'income'"),
        ({"id": ...}, "row 2: it lacks 'id'"),
        ({"income": "lots"}, "column 'income', row 2: 'lots' is not a number"),
        ({"income": [1]}, "column 'income', row 2: a cell must be"),
        ({"plan": {}}, "column 'plan', row 2: a cell must be"),
        ({"since": 20240131}, "is not a date"),
        ({"active": 7}, "is not a boolean"),
        ({"id": 7.0}, "give the id as text"),
        ({"id": True}, "give the id as text"),
        ({"id": " "}, "the id is blank"),
        ({"id": None}, "the id is blank"),
        ({"id": "1.2E+11"}, "scientific notation"),
    ],
)
def test_a_bad_row_is_named(frame, change, words):
    good = frame.row(0, named=True)
    bad = {name: cell for name, cell in (good | change).items() if cell is not ...}
    with pytest.raises(InputError, match=words):
        fitted(frame)[0].read([good, bad])


@pytest.mark.parametrize("rows", [[], [{"id": "1"}] * 1001, ["1"], [{"id": "1"}], "1"])
def test_anything_but_a_few_whole_rows_is_refused(frame, rows):
    with pytest.raises(InputError):
        fitted(frame)[0].read(rows)


def test_ids_of_several_columns_get_the_keys_of_a_file():
    table = pl.DataFrame({"branch": ["a\x1f", "a"], "number": ["1", "\x1f1"]})
    own = OwnData.read(Setup("bank", id_columns=("branch", "number")), table)
    ids = RowReader("bank", table.columns, [], None).read(table.to_dicts()).ids
    assert ids.keys.to_list() == own.ids.keys.to_list()
    assert ids.typed.equals(table)
