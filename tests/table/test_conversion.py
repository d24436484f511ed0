import datetime as dt
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from briskmlp import InputError
from briskmlp._table.columns import IgnoredColumn
from briskmlp._table.kinds.categories import CategoryColumn
from briskmlp._table.kinds.dates import DateColumn
from briskmlp._table.kinds.numbers import DURATION, NumberColumn
from briskmlp._table.kinds.texts import TextColumn
from briskmlp._table.schema import Schema
from tests.tables import listed, schema_of, table_of

pytestmark = pytest.mark.filterwarnings("error")
KINDS = {kind.kind: kind for kind in (NumberColumn, DateColumn, CategoryColumn, TextColumn)}
DAY = dt.datetime(2024, 3, 25)


def read(values, schema, warning=""):
    table = table_of(pl.DataFrame({"a": values}), schema)
    said = " ".join(map(str, table.data_warnings))
    assert re.search(warning, said) if warning else not said
    if schema.columns[0].kind == "datetime":
        return (table["a"] * 1e6).round().astype("M8[us]").tolist()
    return listed(table["a"])


def convert(values, kind, warning="", **fields):
    return read(values, Schema((KINDS[kind]("a", **fields),)), warning)


def after_training(trained, values, warning=""):
    return read(values, schema_of(pl.DataFrame({"a": trained})), warning)


def test_columns_are_matched_by_name():
    schema = Schema((NumberColumn("b"), IgnoredColumn("gone"), CategoryColumn("age")))
    table = table_of({"age": [1], "extra": [2], "b": [3]}, schema)
    assert [(name, listed(values)) for name, values in table.columns.items()] == [
        ("b", [3]),
        ("age", ["1"]),
    ]
    with pytest.raises(InputError, match=r"'age'. Did you mean 'Age'"):
        table_of({"Age": [1], "b": [3]}, schema)


@pytest.mark.parametrize("trained", [[0, 1, 2], [2, 0, 1], ["0", "1", "2"]])
@pytest.mark.parametrize("later", [[0, 1, 2], [1, 2, 0], ["2", "1", "0"], [7, 2, 1, 0]])
def test_numbered_columns_are_matched_by_label(trained, later):
    def frame(labels):
        return pd.DataFrame({label: [int(label), 9] for label in labels})

    table = table_of(frame(later), schema_of(frame(trained)))
    assert [values[0] for values in table.columns.values()] == list(map(int, trained))
    assert not table.data_warnings


def test_matching_by_position_is_remarked_on():
    named, bare = {"a": [1, 2], "b": [3, 4]}, np.array([[1, 3], [2, 4]])
    for trained, later in (named, bare), (bare, named):
        assert "matched in order" in str(*table_of(later, schema_of(trained)).data_warnings)


@pytest.mark.parametrize("kind", ["numeric", "categorical", "datetime"])
def test_an_empty_column_of_any_type(kind):
    for values in [None], [np.nan], [""], ["?"], pl.Series([None], dtype=pl.Date):
        assert convert(values, kind) == [None]


@pytest.mark.parametrize(
    ("value", "number"),
    [
        *[(" 1.5 ", 1.5), ("1,5", 1.5), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("3504.", 3504)],
        *[("1 234,5", 1234.5), ("1'234.5", 1234.5), ("12,34,567", 1234567), ("0,123", 0.123)],
        *[("$5", 5), ("-$5", -5), ("$-5", -5), ("5,5 €", 5.5), ("(5.5)", -5.5), ("($5)", -5)],
        *[("5-", -5), ("−5", -5), ("50%", 0.5), ("1,5E+03", 1500), ("TRUE", 1), (True, 1)],
        *[(Decimal("1.5"), 1.5), (dt.timedelta(minutes=1), 60)],
    ],
)
def test_numbers(value, number):
    assert convert([value, None], "numeric") == [number, None]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *(("numeric", text) for text in ("abc", "1,2,3", "1 2", "--5", "$", "5 kg", "1.2.3", DAY)),
        *(("datetime", text) for text in ("2024-02-30", "soon", "12:30", "2024-01-02 25:00", 5)),
    ],
)
def test_a_stray_value_is_missing_and_named(kind, value):
    assert convert([None, value], kind, "'a'.* missing, in 1 row.* row 1") == [None, None]


@pytest.mark.parametrize("values", [[np.inf, -np.inf, 1.0], ["inf", "-Infinity", "1,5"]])
def test_infinity_is_an_error(values):
    with pytest.raises(InputError, match="'a' has 2 infinite values"):
        convert(values, "numeric")


def test_huge_numbers_and_sentinels():
    assert convert([1e308, 1e308], "numeric") == [1e308, 1e308]
    assert convert(["-200,0", "2,5"], "numeric", missing=("-200",)) == [None, 2.5]
    assert convert([-200, None, 1], "numeric", missing=("-200",)) == [None, None, 1]


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize(
    ("level", "spellings"),
    [
        ("3", [3, 3.0, "3", " 3.00", Decimal("3.0")]),
        ("0.1", [0.1, np.float32(0.1), "0.10"]),
        ("0", [-0.0, "0.0"]),
        ("100", [100.0, "100"]),
        (str(10**18), [1e18, 10**18]),
        ("true", [True, "true", "TRUE"]),
        ("é", ["é", "e\u0301", "é".encode()]),
        ("2024-03-25", [DAY, DAY.date(), "2024-03-25"]),
    ],
)
def test_levels_match_by_value(level, spellings, repeats):
    for value in spellings:
        assert convert([value] * repeats, "categorical") == [level] * repeats


def test_what_training_saw_settles_prediction():
    assert after_training(["02139", "10001"], [2139]) == ["02139"]
    assert after_training([True, False], [1, 0]) == ["true", "false"]
    assert after_training(["EU", "AS"], ["NA"]) == ["NA"]
    assert after_training(["MALE", "FEMALE"], ["NA"]) == [None]
    assert after_training(["a", "?"], pl.Series(["?"], dtype=pl.Enum(["z", "?"]))) == ["?"]
    assert after_training(["1,5", "2"], ["1,234"]) == [1.234]
    assert after_training(["1.000,5", "2"], ["1.234"]) == [1234]
    assert after_training(["1,5", "2"], ["1.234"], "than in training") == [1.234]
    assert after_training(["25/03/2024", "26/03/2024"], ["03/04/2024"])[0].month == 4
    assert after_training([f"{n} min" for n in range(9)], ["5 min", "6", "7 h"], "'7 h'") == [
        5,
        6,
        None,
    ]
    assert after_training([dt.timedelta(1), dt.timedelta(2)], ["0 days 00:01:00"]) == [60]


def test_one_odd_date_changes_no_other_but_a_whole_column_in_another_order_is_read_so():
    trained, odd = ["25/03/2024", "26/03/2024"], ["03/25/2024", "03/26/2024", "03/27/2024"]
    for others, month in (odd[:1], 4), (odd, 3):
        dates = after_training(trained, ["03/04/2024", *others], "than in training")
        assert [date.month for date in dates[:2]] == [month, 3]


def test_a_zone_that_comes_or_goes_is_remarked_on():
    naive, zoned = (
        ["2024-03-25 10:00", "2024-03-26 10:00"],
        ["2024-03-25T10:00Z", "2024-03-26T10:00Z"],
    )
    for typed in (
        list,
        lambda texts: pl.Series(texts).str.to_datetime(
            time_zone="UTC" if "Z" in texts[0] else None
        ),
    ):
        assert after_training(typed(naive), typed(zoned), "with a zone, but had none")
        assert after_training(typed(zoned), typed(naive), "without a zone, but had one")
        assert after_training(typed(zoned), zoned) == after_training(typed(naive), naive)


def test_durations_as_programs_and_people_write_them():
    texts = ["1 days 01:30:00", "1 day, 1:30:00", "P1DT1H30M", "25:30:00", "25h 30m", "1d1h30m"]
    texts += ["25.5 hours", "1 day, 1 hour and 30 minutes", "91800", "1530:00"]
    assert convert(texts, "numeric", unit=DURATION) == [91_800] * len(texts)
    assert convert(["-1 days +23:00:00", "-1:00:00"], "numeric", unit=DURATION) == [-3600] * 2


@pytest.mark.parametrize("decimal", ".,")
def test_a_long_column_is_read_as_its_rows_are_alone(decimal):
    texts = [f"{n / 8}".replace(".", decimal) for n in range(4000)] + ["$5", None, "NA", " 7 ", "x"]
    expected = [n / 8 for n in range(4000)] + [5, None, None, 7, None]
    assert convert(texts, "numeric", "'x', first in row 4,004") == expected


def test_date_spellings_may_be_mixed():
    days = ["2024-03-25", "2024/3/25", "25/03/2024", "25.03.24", "25-Mar-24", "25MAR2024"]
    days += ["March 25th, 2024", "Monday, 25 March 2024", "2024年3月25日"]
    assert convert(days, "datetime") == [DAY] * len(days)
    times = ["2024-03-25T13:30", "2024-03-25 13:30:00.000", "25/3/2024 1:30 PM"]
    times += ["Mon Mar 25 13:30:00 2024", "20240325T133000", "2024:03:25 13:30:00"]
    times += ["25MAR2024:13:30:00", "25-MAR-24 01.30.00.000000 PM", "2024-03-25 13:30:00,000"]
    times += ["March 25, 2024 at 1:30 p.m.", "25.03.2024 13.30", "2024-03-25 01:30 PM"]
    zoned = ["2024-03-25T15:30:00+02:00", "2024-03-25T13:30:00Z", "Mon, 25 Mar 2024 13:30:00 GMT"]
    zoned += ["Mon Mar 25 09:30:00 EDT 2024", "25/Mar/2024:14:30:00 +0100"]
    zoned += ["Mon Mar 25 2024 14:30:00 GMT+0100 (Central European Standard Time)"]
    zoned += ["2024-03-25 13:30:00 +0000 UTC", "2024-03-25T14:30:00+01:00[Europe/Paris]"]
    for texts in times, zoned:
        assert convert(texts, "datetime") == [DAY.replace(hour=13, minute=30)] * len(texts)


def test_zones_become_utc_and_times_fall_on_one_day():
    zoned = pl.Series([DAY], dtype=pl.Datetime("ns")).dt.replace_time_zone("Asia/Tokyo")
    assert convert(zoned, "datetime") == [DAY - dt.timedelta(hours=9)]
    for value in ("18.30.00", "6:30 pm", dt.time(18, 30), DAY.replace(hour=18, minute=30)):
        assert convert([value], "datetime", time_of_day=True) == [dt.datetime(1970, 1, 1, 18, 30)]
