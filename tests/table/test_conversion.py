import datetime as dt
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from briskmlp._errors import DataWarning, InputError
from briskmlp._table.columns import Column
from briskmlp._table.conversion import typed_frame
from briskmlp._table.inference import infer_columns

pytestmark = pytest.mark.filterwarnings("error")
DAY = dt.datetime(2024, 3, 25)


def convert(values, kind, **fields):
    return typed_frame(pl.DataFrame({"a": values}), [Column("a", kind, **fields)])["a"].to_list()


def after_training(trained, values):
    columns = infer_columns(pl.DataFrame({"a": trained}))
    return typed_frame(pl.DataFrame({"a": values}), columns)["a"].to_list()


def test_columns_are_matched_by_name():
    columns = [Column("b", "numeric"), Column("gone", "ignored"), Column("age", "categorical")]
    typed = typed_frame(pl.DataFrame({"age": [1], "extra": [2], "b": [3]}), columns)
    assert typed.to_dicts() == [{"b": 3.0, "age": "1"}]
    assert typed.columns == ["b", "age"]
    with pytest.raises(InputError, match=r"'age'. Did you mean 'Age'"):
        typed_frame(pl.DataFrame({"Age": [1], "b": [3]}), columns)
    assert typed_frame(pl.DataFrame({"b": [1, 2]}), columns[1:2]).shape == (2, 0)


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [("numeric", pl.Float64), ("categorical", pl.String), ("datetime", pl.Datetime("us"))],
)
@pytest.mark.parametrize(
    "values", [[None], [np.nan], [""], ["?"], pl.Series([None], dtype=pl.Date)]
)
def test_an_empty_column_of_any_type(kind, dtype, values):
    typed = typed_frame(pl.DataFrame({"a": values}), [Column("a", kind)])["a"]
    assert (typed.dtype, typed.to_list()) == (dtype, [None])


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
def test_a_bad_value_is_an_error(kind, value):
    with pytest.raises(InputError, match=r"'a'.* 1 other value.* row 1"):
        convert([None, value], kind)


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
    with pytest.warns(DataWarning, match="than in training"):
        assert after_training(["1,5", "2"], ["1.234"]) == [1.234]
    assert after_training(["25/03/2024", "26/03/2024"], ["03/04/2024"])[0].month == 4
    with pytest.warns(DataWarning, match="than in training"):
        dates = after_training(["25/03/2024", "26/03/2024"], ["03/04/2024", "03/25/2024"])
    assert [date.month for date in dates] == [3, 3]


def test_date_spellings_may_be_mixed():
    days = ["2024-03-25", "2024/3/25", "25/03/2024", "25.03.24", "25-Mar-24", "25MAR2024"]
    days += ["March 25th, 2024", "Monday, 25 March 2024", "2024年3月25日"]
    assert convert(days, "datetime") == [DAY] * len(days)
    times = ["2024-03-25T13:30", "2024-03-25 13:30:00.000", "25/3/2024 1:30 PM"]
    times += ["2024-03-25T15:30:00+02:00", "2024-03-25T13:30:00Z", "Mon, 25 Mar 2024 13:30:00 GMT"]
    assert convert(times, "datetime") == [DAY.replace(hour=13, minute=30)] * len(times)


def test_zones_become_utc_and_times_fall_on_one_day():
    zoned = pl.Series([DAY], dtype=pl.Datetime("ns")).dt.replace_time_zone("Asia/Tokyo")
    assert convert(zoned, "datetime") == [DAY - dt.timedelta(hours=9)]
    for value in ("18.30.00", "6:30 pm", dt.time(18, 30), DAY.replace(hour=18, minute=30)):
        assert convert([value], "datetime", time_of_day=True) == [dt.datetime(1970, 1, 1, 18, 30)]
