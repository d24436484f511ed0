import datetime as dt
import json

import numpy as np
import polars as pl
import pytest

from briskmlp._errors import DataWarning, InputError
from briskmlp._records.codec import from_record, to_record
from briskmlp._table.columns import Column, find_column, unique_names
from tests.tables import listed, schema_of, table_of

pytestmark = pytest.mark.filterwarnings("error")
ROWS = range(100)


def infer(values, name="a", **options):
    return schema_of(pl.DataFrame({name: values}), **options).columns[0]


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
        ("Unnamed: 0", [row % 7 for row in ROWS], "ignored"),
        ("a", [f"{row} {unit}" for row in ROWS for unit in ("year", "years")], "numeric"),
        ("a", [f"{row}{'°C'}" for row in ROWS], "numeric"),
        ("a", [f"{row % 9} {unit}" for row in ROWS for unit in ("kg", "lb")], "categorical"),
        ("a", [f"{row % 5}h {row % 60}m" for row in ROWS], "numeric"),
        ("a", [f"{row}:30:00" for row in ROWS], "numeric"),
        ("a", [*map(str, range(200, 300))] * 3 + ["V63", "V58", "E812"], "categorical"),
        ("a", [10**18 + row % 7 for row in ROWS], "categorical"),
        ("a", [str(10**15 + 10**9 * (row % 7) + 1) for row in ROWS], "categorical"),
        ("a", [10**18 + 10**9 * row for row in ROWS], "numeric"),
        ("id", [row / 7 for row in ROWS], "numeric"),
    ],
)
def test_kinds(name, values, kind):
    column = infer(values, name)
    assert column.kind == kind
    assert column.reason
    assert (
        from_record(json.loads(json.dumps(to_record(column, Column, {}, ""))), Column, {}, "")
        == column
    )


@pytest.mark.parametrize(("levels", "kind"), [(100_000, "categorical"), (250_000, "ignored")])
def test_many_levels_are_kept_if_they_repeat(levels, kind):
    assert infer("u" + pl.Series(np.arange(250_000) % levels).cast(pl.String)).kind == kind


def test_stray_words_among_numbers_are_named():
    with pytest.warns(DataWarning, match="'a'.*1 other value.*'oops'"):
        column = infer([str(row / 4) for row in ROWS] + ["oops"])
    assert (column.kind, len(column.stray_hashes)) == ("numeric", 1)


@pytest.mark.parametrize(
    ("values", "flag"),
    [(["03/04/2024", "05/04/2024"], "--day-first"), (["1,234", "5"], "--decimal")],
)
def test_ambiguity_names_the_flag(values, flag):
    with pytest.warns(DataWarning, match=flag):
        infer(values)


@pytest.mark.parametrize(("name", "kind"), [("store_id", "categorical"), ("order_no", "numeric")])
def test_identifiers_that_repeat_are_remarked_on(name, kind):
    with pytest.warns(DataWarning, match=f"'{name}' is named like an identifier"):
        assert infer([row % 7 for row in ROWS], name).kind == kind


def test_an_override_sees_the_text_as_written():
    wards = [*map(str, range(1, 30)), "7B", "250.1", "250.10"]
    schema = schema_of({"a": wards}, categorical=["a"])
    assert listed(table_of({"a": wards}, schema)["a"]) == wards


def test_overrides():
    frame = pl.DataFrame({"zip": ["01", "02"], "grade": [1, 2], "age": [3, 4]})
    columns = schema_of(frame, numeric="zip", categorical=[1], ignore=["age"]).columns
    assert [column.kind for column in columns] == ["numeric", "categorical", "ignored"]
    with pytest.raises(InputError, match=r"categorical: .*'Grde'. Did you mean 'grade'\?"):
        schema_of(frame, categorical=["Grde"])
    with pytest.raises(InputError, match="both"):
        schema_of(frame, numeric=["age"], ignore=["age"])
    with pytest.raises(InputError, match="0 to 2"):
        schema_of(frame, ignore=[3])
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


@pytest.mark.parametrize(
    ("spell", "reason"),
    [
        (lambda row: f"C{row}", "identifier"),
        (lambda row: f"the customer wrote in about order {row}", "free text"),
        (lambda row: f"C{row % 25_000}", "25,000 levels"),
    ],
)
def test_a_long_column_of_words_is_judged_as_a_short_one_is(spell, reason):
    assert infer([spell(row) for row in range(75_000)]).reason.startswith(reason)
