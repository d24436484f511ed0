import datetime as dt
import json
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest

from briskmlp._errors import DataWarning, InputError
from briskmlp._table.columns import Column, find_column, unique_names
from briskmlp._table.inference import infer_columns

pytestmark = pytest.mark.filterwarnings("error")
ROWS = range(100)


def infer(values, name="a", **options):
    return infer_columns(pl.DataFrame({name: values}), **options)[0]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("a", [1, 2, 3, 1], "numeric"),
        ("a", ["1", " 2.5", "?", "NA", ""], "numeric"),
        ("a", ["?"] * 5000 + ["1", "2"] + ["?"] * 5000, "numeric"),
        ("a", ["$1,200.50", "$3"], "numeric"),
        ("a", ["$1", "€3"], "categorical"),
        ("a", ["0", "1", "2", "3+"] * 30, "categorical"),
        ("a", ["02139", "10001"] * 5, "categorical"),
        ("a", ["007.5", "010"], "numeric"),
        ("a", ["1.2.10", "1.3.11"], "categorical"),
        ("a", ["1-5", "6-10"], "categorical"),
        ("a", ["may", "jun"], "categorical"),
        ("a", [True, False], "categorical"),
        ("a", pl.Series(["1", "2"], dtype=pl.Categorical), "categorical"),
        ("a", ["2024-01-02", "NA"], "datetime"),
        ("a", ["18.00.00", "19.00.00"], "datetime"),
        ("a", [dt.time(1), dt.time(2)], "datetime"),
        ("a", [dt.timedelta(1), dt.timedelta(2)], "numeric"),
        ("a", [1.0, 1.0], "ignored"),
        ("a", ["x", "x "], "ignored"),
        ("a", [1.0, np.nan], "numeric"),
        ("a", ["x", None], "categorical"),
        ("a", [np.nan, None], "ignored"),
        ("a", [None, None], "ignored"),
        ("a", [[1], [2]], "ignored"),
        ("a", [f"C-{row}" for row in ROWS], "ignored"),
        ("a", [f"this is what customer {row % 70} wrote to us" for row in ROWS], "ignored"),
        ("a", [f"C-{row}" for row in ROWS] + [None] * 500, "categorical"),
        *((name, ROWS, "ignored") for name in ("id", "PassengerId", "row_number", "Unnamed: 0")),
        *(
            (name, ROWS, "numeric")
            for name in ("x0", "year", "time_id", "paid", "price index", "%")
        ),
        ("store_id", [row % 7 for row in ROWS], "numeric"),
        ("id", [row / 7 for row in ROWS], "numeric"),
    ],
)
def test_kinds(name, values, kind):
    column = infer(values, name)
    assert column.kind == kind
    assert column.reason
    assert Column(**json.loads(json.dumps(asdict(column)))) == column


@pytest.mark.parametrize(("levels", "kind"), [(100_000, "categorical"), (250_000, "ignored")])
def test_many_levels_are_kept_if_they_repeat(levels, kind):
    assert infer("u" + pl.Series(np.arange(250_000) % levels).cast(pl.String)).kind == kind


def test_stray_words_among_numbers_are_named():
    with pytest.warns(DataWarning, match="'a'.*1 other value.*'oops'"):
        column = infer([str(row / 4) for row in ROWS] + ["oops"])
    assert (column.kind, column.missing) == ("numeric", ("oops",))


@pytest.mark.parametrize(
    ("values", "flag"),
    [(["03/04/2024", "05/04/2024"], "--day-first"), (["1,234", "5"], "--decimal")],
)
def test_ambiguity_names_the_flag(values, flag):
    with pytest.warns(DataWarning, match=flag):
        infer(values)


def test_a_part_of_the_data_keeps_constant_columns():
    assert infer([1, 1], partial=True).kind == "numeric"


def test_overrides():
    frame = pl.DataFrame({"zip": ["01", "02"], "grade": [1, 2], "age": [3, 4]})
    columns = infer_columns(frame, numeric="zip", categorical=[1], ignore=["age"])
    assert [column.kind for column in columns] == ["numeric", "categorical", "ignored"]
    with pytest.raises(InputError, match=r"categorical: .*'Grde'. Did you mean 'grade'\?"):
        infer_columns(frame, categorical=["Grde"])
    with pytest.raises(InputError, match="both"):
        infer_columns(frame, numeric=["age"], ignore=["age"])
    with pytest.raises(InputError, match="0 to 2"):
        infer_columns(frame, ignore=[3])
    with pytest.raises(InputError, match="'x'"):
        infer(["1", "x"], numeric=["a"])


def test_a_name_comes_before_a_position():
    assert find_column("2", ["2", "b"], positions=True) == "2"
    assert find_column("2", ["a", "b"], positions=True) == "b"
    with pytest.raises(InputError, match="1 to 2"):
        find_column("0", ["a", "b"], positions=True)
    with pytest.raises(InputError, match="The columns are 'a', 'b'"):
        find_column("2", ["a", "b"])


def test_repeated_names_avoid_existing_ones():
    assert unique_names(["a", "a", "a.1", "a"]) == ["a", "a.2", "a.1", "a.3"]


def test_a_name_that_polars_takes_for_a_pattern_is_refused():
    with pytest.raises(InputError, match=r"Rename the column '\^\.\*\$'"):
        infer_columns(pl.DataFrame({"^.*$": [1.0, 2.0]}))
