"""Text and list columns, from every container to typed rows."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from briskmlp import TabularEncoder
from briskmlp._errors import DataWarning, InputError
from briskmlp._table.containers import raw_table
from briskmlp._table.inference import infer_schema

LISTS = [[1.5, 2.0, -3.0], None, [4.0, None, 6.0]] * 15
EXPECTED = np.array([[1.5, 2, -3], [np.nan] * 3, [4, np.nan, 6]] * 15, np.float32)
ARRAYS = [each and np.array(each, float) for each in LISTS]


def read(X, **overrides):
    raw = raw_table(X)
    return infer_schema(raw, **overrides).read(raw)


@pytest.mark.parametrize(
    "X",
    [
        {"e": LISTS},
        {"e": EXPECTED},
        [{"e": each or []} for each in LISTS],
        pd.DataFrame({"e": ARRAYS}),
        pd.DataFrame({"e": [each and [x or pd.NA for x in each] for each in LISTS]}),
        pd.DataFrame({"e": pd.array(LISTS, pd.ArrowDtype(pa.list_(pa.float32())))}),
        pl.DataFrame({"e": LISTS}),
        pl.DataFrame({"e": LISTS}, {"e": pl.Array(pl.Float32, 3)}),
        pa.table({"e": pa.array(LISTS, pa.large_list(pa.float64()))}),
        pa.table({"e": pa.array(LISTS, pa.list_(pa.float32(), 3))}),
        {"e": list(map(json.dumps, LISTS))},
        {"e": list(map(str, ARRAYS))},
        {"e": [str(each if each is None else list(each)) for each in ARRAYS]},
        {"e": ["{1.5,2,-3}", "", "(4, None, 6)"] * 15},
    ],
)
def test_lists_read_alike_in_any_form(X):
    table = read(X, numeric=["e"])
    np.testing.assert_array_equal(table["e"], EXPECTED)
    assert table.missing("e").tolist() == [False, True, False] * 15
    assert len(set(table.row_hashes())) == 3


@pytest.mark.parametrize(
    ("odd", "said"),
    [
        ([1, 2], "lists of 3 numbers, but has 'a list of 2', first in row 45"),
        (7, "has '7'"),
        (["a", "b", "c"], "first in row 45"),
        ([[1], [2], [3]], "first in row 45"),
        ("[1. ... 3.]", "first in row 45"),
        ([1, 2, np.inf], "infinity"),
        ([1, 2, 1e300], "infinity"),
    ],
)
def test_an_odd_list_is_refused(odd, said):
    with pytest.raises(InputError, match=said):
        read({"e": [*LISTS, odd]}, numeric=["e"])


def test_bracketed_amounts_stay_numbers():
    assert read({"e": ["(3.50)", "(1,200.5)"]}, numeric=["e"])["e"].tolist() == [-3.5, -1200.5]


def test_text_is_kept_as_written():
    table = read({"t": [" Very Good ", "", None, np.nan, 12, ["a", "b"], "\ud800x"]}, text="t")
    assert table["t"].to_array().tolist() == ["Very Good", None, None, None, "12", "a b", "?x"]


@pytest.mark.parametrize(
    ("values", "option"),
    [
        ([f"this is what customer {i} had to say" for i in range(30)], "text="),
        ([[i, 0.5] for i in range(30)], "lists, name them in numeric="),
        ([f"[{i}, 1, 2, 3, 4, 5, 6]" for i in range(30)], "lists, name them in numeric="),
    ],
)
def test_the_note_on_an_ignored_column_names_the_option(values, option):
    with pytest.warns(DataWarning, match=option):
        TabularEncoder().fit({"x": range(30), "other": values})
