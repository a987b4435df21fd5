import numpy as np
import polars as pl

from colonnade.crypto import curve_oprf
from colonnade.linking import tags
from colonnade.linking.tags import Handles, Tags, are_listed


def keys(numbers):
    return pl.Series([f"{number:05d}" for number in numbers], dtype=pl.String)


def test_exactly_the_tables_ids_are_listed_and_lead_to_their_rows():
    table = Tags(Handles.fresh().updated(keys(range(2500, 0, -1))))
    asked = curve_oprf.evaluate(table.key, [b"00001", b"1", b"02500", b"02501", b""])
    assert are_listed(table.listed, asked).tolist() == [True, False, True, False, False]
    assert table.rows.find(asked).tolist() == [2499, -1, 0, -1, -1]
    assert not are_listed(table.listed[:0], asked).any()


def test_a_tag_does_not_name_its_row():
    table = Tags(Handles.fresh().updated(keys(range(50))))
    assert (table.rows.find(table.listed.view(np.uint64).reshape(-1, 2)) == -1).all()


def test_the_list_tells_nothing_of_the_tables_order_or_history():
    start = Handles.fresh()
    grown = start.updated(keys(range(30, 90))).updated(keys(range(60)))
    assert np.array_equal(Tags(grown).listed, Tags(start.updated(keys(range(59, -1, -1)))).listed)


def test_only_new_ids_cost_work_and_only_changes_are_saved():
    saved, new = [], []
    handles = Handles.fresh()
    for numbers in (range(40), range(39, -1, -1), range(10, 45), range(10, 20)):
        handles = handles.updated(keys(numbers), saved.append, new.append)
    assert new == [40, 0, 5, 0]
    assert [len(each.handles) for each in saved] == [40, 35, 10]


def test_interrupted_work_is_not_repeated(monkeypatch):
    monkeypatch.setattr(tags, "_BETWEEN_SAVES", 40)
    saved, new = [], []
    whole = Handles.fresh().updated(keys(range(100)), saved.append)
    resumed = Handles.from_bytes(saved[1].to_bytes()).updated(keys(range(100)), announce=new.append)
    assert new == [20]
    assert np.array_equal(resumed.handles, whole.handles)


def test_a_damaged_or_newer_file_is_not_used():
    content = Handles.fresh().updated(keys(range(3))).to_bytes()
    assert Handles.from_bytes(content).to_bytes() == content
    flipped = content[:-1] + bytes([content[-1] ^ 1])
    for bad in (b"", content[:-16], flipped, content.replace(b"tags 1", b"tags 2", 1)):
        assert Handles.from_bytes(bad) is None
