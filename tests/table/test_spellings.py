"""A value is read alike in training, the estimator, the predictor and ONNX, or it is named."""

import collections
import datetime as dt
import io
import json
import sqlite3
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import briskmlp
from briskmlp import DataWarning, InputError, TabularClassifier, TabularRegressor
from briskmlp._model.target import ClassTarget
from briskmlp._table.kinds.categories import CategoryColumn
from briskmlp._table.kinds.numbers import NumberColumn
from briskmlp._table.schema import Schema
from tests.table.test_conversion import DAY, after_training, convert, read
from tests.tables import listed, schema_of, table_of

pytestmark = pytest.mark.filterwarnings("error::briskmlp.DataWarning")
DOLLARS = [f"${n}.50" for n in range(20)]
DAYS = ["2023-01-01", "2024-06-01"]


def column_of(values, **overrides):
    return schema_of({"a": values}, **overrides).columns[0]


def fitted(X, y, **options):
    return TabularRegressor("fast", epochs=3, **options).fit(X, y)


def served(model):
    briskmlp.save(model, file := io.BytesIO())
    return briskmlp.load_predictor(io.BytesIO(file.getvalue()))


NEW_NUMBERS = {
    **{"66.26K": 66_260, "6,18B": 6.18e9, "-1.1M": -1.1e6, "$2.5m": 2.5e6, "($3.2bn)": -3.2e9},
    **{"1.5 million": 1.5e6, "3万": 30_000, "$-": 0, "$ -": 0, "– €": 0, "12,-": 12, "€ 7,--": 7},
    **{"１２３": 123, "－１，２３４．５": -1234.5, "￥５００": 500, "٣٫٥": 3.5, "\u200e42": 42},
    **{"(5%)": -0.05, "A$5": 5, "Rs. 1,200.5": 1200.5, "USD5": 5, "12 SEK": 12},
    **{"8.9*": 8.9, "45 (e)": 45},
}


@pytest.mark.parametrize(("text", "number"), NEW_NUMBERS.items())
def test_numbers_as_reports_write_them(text, number):
    assert convert([text], "numeric", abbreviated=True) == [number]


def test_older_models_read_as_they_did():
    texts = ["(5,)", "(5%)", "12,-", "¥30", "$-", "１２", "66.26K"]
    assert convert(texts, "numeric", "in 3 rows", legacy=True) == [-5, -5, -12, 30, *[None] * 3]
    stamps = ["2024-05-03-14:15:00", "1714745700000"]
    assert convert(stamps, "datetime", "in 2 rows", legacy=True) == [None, None]
    assert convert(["1e-05"], "categorical", legacy=True) == ["1e-05"]


@pytest.mark.parametrize(
    ("values", "kind", "first"),
    [
        (["66.26K", "1.2M", "3B"], "numeric", 66_260),
        (["1.2K", "950", "12"], "numeric", 1200),
        ([f"{n}k" for n in range(30, 90, 5)], "numeric", 30_000),
        ([f"{n}.5 K" for n in range(290, 300)], "numeric", 290.5),
        (["2B", "1", "2", "3"], "categorical", "2B"),
        (["4K", "8K", "2K"], "categorical", "4K"),
        (["０２１３９", "１０００１"], "categorical", "０２１３９"),
        (["(5,)", "(6,)"], "categorical", "(5,)"),
    ],
)
def test_a_letter_multiplies_only_amounts(values, kind, first):
    assert column_of(values).kind == kind
    assert listed(table_of({"a": values})["a"])[0] == first


def test_another_currency_or_a_percentage_is_named():
    later = ["USD 5", "6", "¥30", "30%", "(5,)"]
    assert after_training(DOLLARS, later, r"in 3 rows.*numbers in \$") == [5, 6, None, None, None]
    assert after_training(["5%", "7%"], ["$5"], "numbers in %") == [None]
    assert after_training([20.0, 30.0], ["30%"], "'a' has percent signs") == [0.3]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-25-13:30:00", "2024-03-25-13.30.00.000000", "2024-03-25_13-30-00"),
        *("2024-03-25-13-30-00", "20240325_133000", "20240325 13:30", "25/03/2024 - 13:30"),
        *(
            "25/03/2024 13h30",
            "2024年3月25日 13時30分",
            "２０２４-０３-２５ １３:３０",
            "25-Mar-2024_13:30",
        ),
        *("2024_03_25_13_30_00", "25.03.2024 13:30 Uhr", "2024-03-25T13-30-00"),
    ],
)
def test_stamps_as_logs_write_them(text):
    assert convert([text], "datetime") == [DAY.replace(hour=13, minute=30)]


def test_whole_hours():
    assert convert(["2024-03-24 24:00", "3/25/2024 12 AM"], "datetime") == [DAY, DAY]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_date_may_come_as_a_number(unit):
    days = [DAY, dt.datetime(2024, 10, 4), dt.datetime(1999, 1, 2, 3, 4, 5)]
    numbers = np.array(days, f"M8[{unit}]").astype(np.int64).tolist()
    assert after_training(DAYS, numbers) == after_training(DAYS, list(map(str, numbers))) == days


def test_small_numbers_among_dates():
    assert after_training(DAYS, [20240325, 45376, 2024], "in 2 rows") == [DAY, None, None]
    births = [dt.datetime(1969, 12, 20), dt.datetime(1970, 1, 1), dt.datetime(1970, 3, 1)]
    numbers = np.array(births, "M8[ms]").astype(np.int64).tolist()
    assert after_training(["1950-01-01", "2000-01-01"], numbers) == births


def test_several_offsets_keep_the_local_hour():
    trained = ["2024-03-01T09:00-08:00", "2024-03-02T09:00+09:00"]
    assert after_training(trained, ["2024-03-25T00:00+05:30"]) == [DAY]
    assert after_training(trained, ["2024-03-25T00:00Z"], "'a' has time stamps in UTC") == [DAY]


def test_one_offset_keeps_the_instant_and_names_another():
    trained = ["2024-01-01T09:00+01:00", "2024-01-02T09:00+01:00"]
    assert after_training(trained, ["2024-03-25T01:00+01:00", "2024-03-25T00:00Z"]) == [DAY] * 2
    assert after_training(trained, ["2024-03-25T02:00+02:00"], "another offset") == [DAY]


def test_a_named_zone_keeps_the_local_hour_in_every_container():
    local = pd.to_datetime(["2024-01-15 09:00", "2024-07-15 09:00"])
    paris = pd.Series(local.tz_localize("Europe/Paris"))
    expected = table_of({"a": local})["a"].tolist()
    winter = schema_of({"a": paris[:1].repeat(2) + pd.to_timedelta([0, 1], "D")})
    utc = paris.dt.tz_convert("UTC")
    for later in paris, utc, paris.astype(str), pl.Series(paris), [int(t.timestamp()) for t in utc]:
        table = table_of({"a": later}, winter)
        assert (table["a"].tolist(), table.data_warnings) == (expected, ())
    assert table_of({"a": paris.astype(str)})["a"].tolist() == expected


def test_read_table_loses_no_offset(tmp_path):
    (path := tmp_path / "t.csv").write_text("a\n2024-03-01T09:00-08:00\n2024-03-02T09:00+09:00\n")
    assert (table_of(briskmlp.read_table(path))["a"] % 86_400).tolist() == [9 * 3600] * 2


@pytest.mark.parametrize("trained", ["float32", "float64"])
def test_a_level_is_found_in_a_float_of_either_width(trained):
    doses = np.array([0.1, 1 / 3, 1e-7, 2.0, 123456792.0])
    schema = schema_of({"a": doses.astype(trained)}, categorical="a")
    widened = doses.astype("float32").astype("float64")
    forms = [doses, doses.astype("float32"), widened, list(map(str, widened.tolist()))]
    found = {tuple(listed(table_of({"a": form}, schema)["a"])) for form in forms}
    assert [len(set(levels)) for levels in found] == [5]


def test_levels_that_only_float64_tells_apart_stay_apart():
    X = {"a": [1234567.11, 1234567.12]}
    assert listed(table_of(X, schema_of(X, categorical="a"))["a"]) == ["1234567.11", "1234567.12"]


@pytest.mark.parametrize(
    ("labels", "later"),
    [
        ([0, 1], ["0", "1.0"]),
        (["0", "1"], [0.0, 1.0]),
        (["0", "1"], [False, True]),
        ([False, True], ["FALSE", "true"]),
        (["0.1", "0.7"], np.float32([0.1, 0.7]).astype(float)),
        (["NA", "é"], [b"NA", "e\u0301".encode()]),
        (np.array(DAYS, "M8[ns]"), [dt.date.fromisoformat(day) for day in DAYS]),
        (DAYS, np.array(DAYS, "M8[ns]")),
    ],
)
def test_a_class_is_found_whatever_type_carries_it(labels, later):
    assert ClassTarget(np.array(labels)).encode(np.array(later)[::-1]).tolist() == [1, 0]


def test_a_score_matches_classes_by_value():
    X, y = {"a": ["x", "y"] * 20}, np.array([0, 1] * 20)
    model = TabularClassifier("fast", epochs=3).fit(X, y)
    assert model.score(X, y.astype(str)) == model.score(X, y) == 1 - model.score(X, 1.0 - y)


def test_a_class_that_could_be_two_is_unknown():
    with pytest.raises(InputError, match="classes that training did not"):
        ClassTarget(np.array(["1.0", "1.00"])).encode(np.array([1]))


def test_labelled_rows_are_matched_by_label():
    schema, frame = schema_of({"a": [1, 2], "b": [3, 4]}), pd.DataFrame({"b": [3, 4], "a": [1, 2]})
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    for rows in (
        [row for _, row in frame.iterrows()],
        [frame.iloc[0], {"a": 2, "b": 4}],
        list(frame.to_records(index=False)),
        [collections.namedtuple("R", "b a")(3, 1), collections.namedtuple("R", "a b")(2, 4)],
        database.execute("select 3 b, 1 a union select 4, 2").fetchall(),
        {"a": frame.a, "b": frame.b[::-1]},
    ):
        table = table_of(rows, schema)
        assert (listed(table["a"]), listed(table["b"]), table.data_warnings) == ([1, 2], [3, 4], ())
    database.close()
    with pytest.raises(InputError, match="Some rows of X have labels"):
        table_of([frame.iloc[0], [2, 4]], schema)


def test_a_misspelt_key_among_other_records_is_named():
    schema, whole = schema_of({"age": [1, 2], "b": [3, 4]}), {"age": 1, "b": 3}
    assert not table_of([whole, {"b": 3, "request": 9}], schema).data_warnings
    (found,) = table_of([whole, {"Age": 1, "b": 3}], schema).data_warnings
    assert "'age' is read as missing in 1 record with the key 'Age'" in str(found)


def test_nested_records_have_the_columns_that_their_file_had():
    schema = Schema((NumberColumn("user.home.zip"), CategoryColumn("user.tags")))
    records = [{"user": {"home": {"zip": 7}, "tags": ["a"]}}, {"user": {"home": None}}]
    for X in records, pd.DataFrame(records), pl.DataFrame(records), records[:1]:
        table = table_of(X, schema)
        assert listed(table["user.home.zip"]) == [7, None][: len(X)]
        assert listed(table["user.tags"]) == ['["a"]', None][: len(X)]
    with pytest.raises(InputError, match=r"lacks 1 column.*'user.tags'"):
        table_of(records[1:], schema)
    assert convert(['["caf\\u00e9", "bar"]'], "text") == ["café bar"]


def test_a_schema_keeps_no_stray_cell_yet_expects_it():
    values = [*map(str, range(40)), "Ann Example"]
    with pytest.warns(DataWarning, match="Ann Example"):
        column = column_of(values)
    assert "Ann" not in repr(column)
    assert read(values, Schema((column,)))[-2:] == [39, None]
    assert read(["Bob"], Schema((column,)), "'Bob'") == [None]
    assert read(values, Schema((replace(column, stray_hashes=()),)), "Ann")


def test_onnx_finds_levels_as_str_writes_them_and_keeps_local_hours(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    rng = np.random.default_rng(0)
    stamps = pd.to_datetime(["2024-01-15 00:00", "2024-07-15 09:30", "2024-07-16 10:00"])
    levels = {
        "dose": pd.Series([1e-5, 1 / 3, 1e16]),
        "narrow": pd.Series([0.1, 0.7, 2], dtype="float32").astype(float),
        "stamp": pd.Series(stamps),
        "zoned": pd.Series(stamps.tz_localize("Europe/Paris")),
        "span": pd.Series(pd.to_timedelta([60, 3600.5, 90_000], "s")),
        "day": pd.Series(["03/04/2024", "25/04/2024", "01/05/2024"]),
        "price": pd.Series(["$1,200.50", "$5.00", "$7.25"]),
    }
    X = pd.DataFrame({name: v.take(rng.integers(0, 3, 90)).array for name, v in levels.items()})
    X["at"] = stamps[0].tz_localize("Europe/Paris") + pd.to_timedelta(
        rng.integers(0, 9000, 90), "h"
    )
    model = fitted(X, rng.normal(size=90) + X["at"].dt.hour, categorical=list(levels))
    briskmlp.to_onnx(model, tmp_path / "m.onnx")
    feeds = {name: np.array([[str(value)] for value in X[name]], object) for name in levels}
    feeds["at"] = np.array([[stamp.timestamp()] for stamp in X["at"]])
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feeds)
    assert np.allclose(found[:, 0], model.predict(X), atol=1e-4)
    records = json.loads(X[["at"]].to_json(orient="records", date_format="iso"))
    records = [own | at for own, at in zip(X.astype(str).to_dict("records"), records, strict=True)]
    assert np.allclose(served(model).predict(records), model.predict(X), atol=1e-4)
    assert np.allclose(served(model).predict(X.iloc[0][::-1]), model.predict(X[:1]), atol=1e-4)


def test_a_column_that_goes_mostly_missing_is_named():
    X = pd.DataFrame({"a": np.arange(200.0), "b": ["x", "y"] * 100, "c": [1.0, 2, 3, None] * 50})
    model = fitted(X, X.a)
    for name in X:
        with pytest.warns(DataWarning, match=f"'{name}' has no value.*against (0|25)%"):
            model.predict(X.assign(**{name: X[name].mask(X.index % 5 < 3)}))
    model.predict(X.assign(a=X.a.mask(X.index % 10 == 0)))  # a small rise
    model.predict(X.iloc[[3, 7, 8]])  # chance


def test_a_predictor_does_not_grow_with_the_levels_that_it_warns_of():
    X = {"a": ["x", "y"] * 20}
    predictor = served(TabularClassifier("fast", epochs=1).fit(X, X["a"]))
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        warnings.showwarning = lambda *details: None
        tracemalloc.start()
        for number in range(1400):
            predictor.predict({"a": f"new {number}"})
            if number == 700:
                before = tracemalloc.get_traced_memory()[0]
        grown = tracemalloc.get_traced_memory()[0] - before
        tracemalloc.stop()
    assert grown < 100_000
