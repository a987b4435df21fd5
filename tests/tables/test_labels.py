import datetime as dt

import numpy as np
import polars as pl
import pytest

from colonnade.errors import InputError
from colonnade.tables.labels import parse_date, read_dates, read_groups, read_labels, read_weights
from colonnade.tables.reading import read_table
from colonnade.tables.task import Task


def table(cells):
    return read_table(pl.DataFrame({"y": cells}), party="bank")


@pytest.mark.parametrize(
    ("cells", "classes", "values"),
    [
        (["Yes", "no", " yes", "Yes", "NO", "no"], ["no", "Yes"], [1, 0, 1, 1, 0, 0]),
        (["1", "1.0", "0", "1"], ["0", "1"], [1, 1, 0, 1]),
        (["10", "9"], ["9", "10"], [1, 0]),
        ([1.0, -1.0], ["-1", "1"], [1, 0]),
        ([True, False], ["false", "true"], [1, 0]),
        (["b", "None", "a"], ["a", "b", "None"], [1, 2, 0]),
        ([3, 1, 2] * 2, ["1", "2", "3"], [2, 0, 1] * 2),
    ],
)
def test_classes(cells, classes, values):
    labels = read_labels(table(cells), "y")
    assert labels.task == (Task.BINARY if len(classes) == 2 else Task.MULTICLASS)
    assert (labels.classes, labels.values.tolist()) == (classes, values)


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (np.arange(260) % 26, Task.MULTICLASS),
        (np.arange(920) % 92 * 10, Task.REGRESSION),
        (np.arange(200) % 20 * 10, Task.REGRESSION),
        ([0.5, 1.5, 2.5] * 9, Task.REGRESSION),
        ([120, 340, 90, 75], Task.REGRESSION),
    ],
)
def test_task_follows_from_the_label(cells, task):
    assert read_labels(table(cells), "y").task == task


def test_a_named_task_wins():
    labels = read_labels(table(["$1,200.50", "3"]), "y", task=Task.REGRESSION)
    assert (labels.classes, labels.values.tolist()) == ([], [1200.5, 3])
    assert read_labels(table(["NA", "EU"]), "y", task=Task.MULTICLASS).classes == ["EU", "NA"]


@pytest.mark.parametrize(("cells", "positive"), [(["bad", "good"], "BAD"), (["0", "1"], "0.000")])
def test_the_positive_class_goes_last(cells, positive):
    labels = read_labels(table(cells), "y", positive=positive)
    assert (labels.classes, labels.values.tolist()) == (cells[::-1], [1, 0])


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["a", None, "b"], {}, "column 'y', row 2: the label is blank in 1 row"),
        (["0", "NA", "1"], {}, "blank"),
        ([None, None], {}, "blank in 2 rows"),
        (["yes", "NA", "no"], {}, "may be a blank or a class"),
        (["Yes", "yes"], {}, "only one class"),
        ([1.0, 2.0, np.inf], {}, "infinite"),
        ([f"c{i}" for i in range(257)], {}, "limit is 256"),
        (["0", "1"] * 50 + ["l"], {}, "row 101: 'l' is not a number"),
        (["a", "b", "c"], {"task": Task.BINARY}, "this has 3"),
        (["a", "b"], {"task": Task.REGRESSION}, "'a' is not a number"),
        (["a", "b"], {"positive": "c"}, "not one of 'a', 'b'"),
        (["0", "1"], {"positive": "c"}, "not one of '0', '1'"),
        (["a", "b", "c"], {"positive": "c"}, "needs a binary label"),
    ],
)
def test_unusable_labels(cells, options, message):
    with pytest.raises(InputError, match=message):
        read_labels(table(cells), "y", **options)


def test_weights():
    assert read_weights(table(["0", "2,5"]), "y").tolist() == [0, 2.5]
    for cell, cause in [("-1", "negative"), ("", "blank"), ("inf", "infinite"), ("0", "zero")]:
        with pytest.raises(InputError, match=cause):
            read_weights(table(["0", cell]), "y")


def test_dates_compare_with_a_typed_date():
    for cells in (["30/01/2024", "01/02/2024"], [dt.date(2024, 1, 30), dt.date(2024, 2, 1)]):
        assert (read_dates(table(cells), "y") > parse_date("2024-01-31")).tolist() == [False, True]
    with pytest.raises(InputError, match="day or the month first"):
        parse_date("01/02/2024")
    with pytest.raises(InputError, match="not a date"):
        parse_date("2024-02-30")
    with pytest.raises(InputError, match="blank"):
        read_dates(table(["2024-01-31", None]), "y")


def test_groups_do_not_depend_on_row_order():
    cells = ["b", "a", "c", "A "]
    assert read_groups(table(cells), "y").tolist() == [1, 0, 2, 0]
    assert read_groups(table(cells[::-1]), "y").tolist() == [0, 2, 0, 1]
