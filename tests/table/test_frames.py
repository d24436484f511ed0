import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from briskmlp._errors import InputError
from briskmlp._table.cells import text_of
from briskmlp._table.containers import raw_table

NOON = dt.datetime(2024, 1, 2, 12)


def rows_of(X):
    """Each cell as text, which is alike for equal values of any type."""
    raw = raw_table(X)
    return list(
        zip(*(map(text_of, raw[name].objects().to_array()) for name in raw.names), strict=True)
    )


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([1, None], "Int8", [1, None]),
        ([2**60 + 1, None], "Int64", [2**60 + 1, None]),
        ([1.5, None], "Float32", [1.5, None]),
        ([True, None], "boolean", [True, None]),
        (["a", None], "str", ["a", None]),
        (["a", None], "string[python]", ["a", None]),
        ([1, None], "int64[pyarrow]", [1, None]),
        (["a", None], "category", ["a", None]),
        ([3.0, None], "category", ["3", None]),
        ([None, None], "category", [None, None]),
        (["a", 1, 2.5, np.nan, pd.NA, b"z"], object, ["a", "1", "2.5", None, None, "z"]),
        ([Decimal("1.5"), 2, Decimal("NaN")], object, [1.5, 2.0, None]),
        ([True, np.nan], object, [True, None]),
        ([10**30, 1], object, [str(10**30), "1"]),
        ([{"a": 1}, "b"], object, ["{'a': 1}", "b"]),
        ([1.5, None], "float16[pyarrow]", [1.5, None]),
        ([NOON.date(), None], "date32[pyarrow]", [NOON.date(), None]),
        ([NOON.time(), None], "time64[us][pyarrow]", [NOON.time(), None]),
        ([Decimal("1.5"), None], pd.ArrowDtype(pa.decimal128(5, 1)), [1.5, None]),
        (["a", None], pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())), ["a", None]),
        (["2024-01-02 17:45"], "datetime64[s, UTC+05:45]", [NOON]),
        ([pd.Interval(1, 2)], "interval", ["(1, 2]"]),
        ([NOON.date(), pd.NaT, NOON], object, [NOON.replace(hour=0), None, NOON]),
        ([pd.Timestamp("2024-01-02 13:00+01:00")], object, [NOON]),
        (["2024-01-02 13:00", None], "datetime64[ns, Europe/Paris]", [NOON, None]),
        (["90s", None], "timedelta64[ns]", [dt.timedelta(seconds=90), None]),
        (["2024-01"], "period[M]", [dt.datetime(2024, 1, 1)]),
        ([0.0, 2.0], "Sparse[float]", [0.0, 2.0]),
    ],
)
def test_pandas_columns_keep_their_values(values, dtype, expected, repeats):
    frame = pd.DataFrame({"a": pd.Series(values * repeats, dtype=dtype)})
    assert rows_of(frame) == [(text_of(value),) for value in expected] * repeats


def test_pandas_needs_no_pyarrow():
    code = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd
from briskmlp._table.containers import raw_table
frame = pd.DataFrame({"s": ["a", None] * 99, "c": pd.Categorical(["u", "v"] * 99),
                      "n": pd.array([1, None] * 99)})
raw = raw_table(frame)
assert [raw[name].objects().to_array()[0] for name in "scn"] == ["a", "u", 1]
assert "polars" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("X", "names", "named"),
    [
        (np.array([[1, 2]], ">i4"), ["x0", "x1"], False),
        (np.array([[1, 2]], ">f2"), ["x0", "x1"], False),
        (np.array([[1, 2]], object), ["x0", "x1"], False),
        (np.array([(1, 2)], [("a", ">f8"), ("b", "u1")]), ["a", "b"], True),
        ([[1, 2]], ["x0", "x1"], False),
        ([{"a": 1, "b": 2}], ["a", "b"], True),
        ({"a": [1], "b": np.array([2])}, ["a", "b"], True),
        (pd.DataFrame([[1, 2]]), ["x0", "x1"], False),
        (pd.DataFrame([[1, 2]], columns=[1, 0]), ["x1", "x0"], True),
        (pd.DataFrame([[1, 2]], columns=[2019, "a"]), ["2019", "a"], True),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ["a", "a.1"], True),
        (pl.LazyFrame({"a": [1], "b": [2]}), ["a", "b"], True),
        (pa.table([[1], [2]], names=["a", "a"]), ["a", "a.1"], True),
        (pa.record_batch([[1], [2]], names=["a", "b"]), ["a", "b"], True),
    ],
)
def test_containers(X, names, named):
    assert (raw_table(X).names, rows_of(X), raw_table(X).named) == (names, [("1", "2")], named)


def test_masked_values_and_text_arrays():
    assert rows_of(np.ma.array([[1, 2]], mask=[[True, False]])) == [(None, "2")]
    assert rows_of(np.array([["a", "é"]], ">U1")) == [("a", "é")]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sparse.eye(3).tocsr(), "sparse"),
        (sparse.dok_array((2, 2)), "sparse"),
        (np.ones((2, 2), complex), "Complex data not supported"),
        ([[1j, 2]], "Complex data not supported"),
        (np.ones(3), "Reshape your data"),
        ([1, 2], "Reshape your data"),
        (pd.Series([1, 2]), "Reshape your data"),
        (pl.Series([1, 2]), "Reshape your data"),
        (np.ones((2, 2, 2)), "3D"),
        ([[[1], [2]]], "3D"),
        (np.ones((0, 3)), r"0 sample\(s\)"),
        ([], r"0 sample\(s\)"),
        (np.ones((12, 0)), r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1 is required"),
        (np.ones((1, 100_001)), "limit is 100,000"),
        ([[1, 2], [3]], r"X\[1\]"),
        ({"a": 1}, r"pass \[X\]"),
        ("data.csv", "Read the file first"),
        (None, "NoneType"),
    ],
)
def test_refusals(X, message):
    with pytest.raises(InputError, match=message):
        rows_of(X)
