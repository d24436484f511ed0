"""The short cuts for a table of one row give just what the general way gives."""

import datetime as dt
import itertools
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from briskmlp import InputError
from briskmlp._derived import statistics
from briskmlp._derived.pairs import Pairs
from briskmlp._derived.statistics import Codebook, Statistics, keys_of
from briskmlp._table.cells import Objects
from briskmlp._table.containers import raw_table
from briskmlp._table.features import fit_number
from briskmlp._table.kinds.categories import CategoryColumn
from briskmlp._table.kinds.dates import DateColumn
from briskmlp._table.kinds.numbers import DURATION, NumberColumn
from briskmlp._table.schema import Schema
from briskmlp._table.table import Table
from tests.saving.cases import dirty_table, untrained
from tests.tables import table_of

COLUMNS = [
    NumberColumn("c"),
    NumberColumn("c", missing=("-200", "0.1", "n/k", "1E2")),
    NumberColumn("c", decimal=",", thousands="."),
    NumberColumn("c", unit=DURATION),
    CategoryColumn("c"),
    CategoryColumn("c", missing=("-200",), not_missing=("NA",), code_width=5),
    CategoryColumn("c", boolean=True),
    CategoryColumn("c", scalar=NumberColumn("c", decimal=",")),
    CategoryColumn("c", scalar=DateColumn("c", day_first=True)),
    DateColumn("c"),
    DateColumn("c", zoned=True),
    DateColumn("c", zoned=False, day_first=True, missing=("1900-01-01",)),
    DateColumn("c", time_of_day=True),
]
VALUES = [
    *(None, np.nan, np.inf, 0, -200, 2139, 2**60 + 1, 10**400, 0.1, -0.0, 3.0, 1e305, True, False),
    *("", " ", "NA", "n/k", "7", " 7", "007", "-200", "-200.0", "0.1", "1.234", "1,234", "1,5"),
    *("1e2", "1E2", "1e999", "5\n", "inf", "$5", "1h", "TRUE", "red ", "é", "1900-01-01", "12:30"),
    *("2024-03-04", "2024-13-04", "2024-03-04T10:20:30Z", "2024-03-04 01:30 PM ", "03/04/2024"),
    *(np.float64(2.5), np.float32(0.1), np.int8(3), Decimal("1.50"), dt.date(2024, 3, 4), [1], {}),
]
SERIES = [
    pd.Series([value], dtype=dtype)
    for values, dtypes in [
        ((0.1, -200, 3, None), ("float32", "float64", "Float32", "float[pyarrow]", "category")),
        ((3, 2**60 + 1), ("int64", "Int64", "uint64", "category")),
        ((True, None), ("boolean", "object")),
        (("7", "2024-03-04", None), ("str", "string", "object", "category")),
        (("2024-03-04 10:20", None), ("datetime64[ns]", "datetime64[us, Europe/Oslo]")),
        ((90, None), ("timedelta64[s]",)),
    ]
    for value in values
    for dtype in dtypes
]


def outcome(column, raw):
    try:
        table = Schema((column,)).read(raw)
    except InputError as error:
        return str(error)
    values = table["c"]
    if isinstance(values, Objects):
        return values.to_array().tolist(), table.data_warnings
    return repr(values.astype(float).tolist()), table.data_warnings


@pytest.mark.parametrize("column", COLUMNS)
def test_a_value_is_read_as_in_a_column(column):
    for value in VALUES:
        general = outcome(column, raw_table({"c": [value]}))
        assert outcome(column, raw_table([{"c": value}])) == general, value
    for series in SERIES:
        general = outcome(column, raw_table({"c": series}))
        assert outcome(column, raw_table(pd.DataFrame({"c": series, "x": 0.5}))) == general, series


@pytest.mark.parametrize("floor", [0.0, 0.5])
def test_a_pair_is_combined_as_in_a_column(floor):
    values = [0.0, -0.0, 0.1, -0.3, 7.0, 5e-324, 1e-40, 3.4028235e38, 3.4028236e38, -1e308, np.nan]
    left, right = np.array(list(itertools.product(values, repeat=2))).T
    table = Table({"a": left, "b": right}, len(left))
    pairs = Pairs(("c", "d"), (("a", "b"),) * 2, (True, False), (floor, 0.0))
    alone = [pairs.columns(table.take(slice(row, row + 1))) for row in range(table.height)]
    np.testing.assert_array_equal(np.hstack(alone), pairs.columns(table), strict=True)


@pytest.mark.parametrize(("most_cells", "few_numbers"), [(0, 0), (10**6, 100)])
def test_a_row_is_encoded_as_in_a_table(most_cells, few_numbers, monkeypatch):
    monkeypatch.setattr("briskmlp._model.encoder._FEW_NUMBERS", few_numbers)
    monkeypatch.setattr(statistics, "_MOST_CELLS", most_cells)
    model = untrained(training := dirty_table(150, 0))._model
    table, encoder = table_of(training, model.schema), model.ensemble.encoder
    levels = {category.column: category.levels for category in encoder.categories}
    books = (Codebook("count", whole=(0, 1, 2, 4)), Codebook("colour", levels["colour"]))
    crosses = ((0, 0), (1, 0), (1, 1))
    keys = np.unique(
        keys_of(*np.array([book.codes(table) for book in books])[np.transpose(crosses)])
    )[::2]
    values = np.r_[np.arange(1.0, 1 + 2 * len(keys)).reshape(-1, 2), [[0, 0]]].astype(np.float32)
    looked_up = Statistics(tuple("abcdef"), books, crosses, keys, values)
    assert looked_up.is_sound({"count": "numeric", "colour": "categorical"})
    pairs = Pairs(("g", "h"), (("plain", "count"), ("moment", "day")), (True, False))
    encoder = replace(encoder, derived=(looked_up, pairs))
    extended = encoder.extended(table)
    made = (fit_number(name, extended[name]) for name in "habcdg")
    encoder = replace(encoder, numbers=(*encoder.numbers, *made))

    new = table_of(dirty_table(60, 1, wild=True), model.schema)
    whole = encoder.encode(new)
    alone = [encoder.encode(new.take(slice(row, row + 1))) for row in range(new.height)]
    np.testing.assert_array_equal(np.vstack(alone), whole)
    np.testing.assert_array_equal(encoder.encode(encoder.extended(new)), whole)
    wanted = keys_of(*np.array([book.codes(new) for book in books])[np.transpose(crosses)])
    by_key = dict(zip(keys.tolist(), values[:-1, 0].tolist(), strict=True))
    expected = [[by_key.get(key, 0) for key in cross] for cross in wanted.tolist()]
    np.testing.assert_array_equal(looked_up.columns(new)[::2], expected)
