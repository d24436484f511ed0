"""Whatever holds a table in Python, as a `RawTable`. Every value is kept, and X never changed."""

import importlib
import itertools
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .arrays import from_arrow, from_column, from_numpy, from_pandas, from_polars, require_polars
from .cells import Objects, OneRow, RawTable, is_missing
from .columns import default_names, unique_names

MAX_COLUMNS = 100_000
_ABSENT = object()


def raw_table(X: Any) -> RawTable:
    """The cells of a pandas, Polars or Arrow table, an array, a list of rows or a dict."""
    table = X if isinstance(X, RawTable) else any_table(X)
    # scikit-learn's checks look for this wording.
    rows, columns = table.height, len(table.names)
    if not (rows and columns):
        raise InputError(
            f"X has 0 {'feature' if rows else 'sample'}(s) (shape=({rows}, {columns})) while a "
            "minimum of 1 is required."
        )
    if columns > MAX_COLUMNS:
        raise InputError(
            f"X has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Is it transposed?"
        )
    return table


def record_table(record: Mapping[Any, Any]) -> RawTable:
    """The table of one row that a record stands for."""
    return RawTable(unique_names(list(map(str, record))), 1, OneRow(list(record.values())))


def polars_table(frame: Any) -> RawTable:
    return RawTable(frame.columns, frame.height, lambda at: from_polars(frame.to_series(at)))


def _is_a(X: Any, library: str, name: str) -> bool:
    return library in sys.modules and isinstance(X, getattr(sys.modules[library], name))


def any_table(X: Any) -> RawTable:
    """The cells of any container of a table, which may be empty."""
    if isinstance(X, list | tuple):
        return _from_rows(X)
    if _is_a(X, "pandas", "DataFrame"):
        return _from_pandas(X)
    if _is_a(X, "dask.dataframe", "DataFrame"):  # as an array, it would lose its names
        return _from_pandas(X.compute())
    if _is_a(X, "polars", "LazyFrame"):
        require_polars("A LazyFrame")
        X = X.collect()
    if _is_a(X, "polars", "DataFrame"):
        return polars_table(X)
    if _is_a(X, "pyarrow", "Table") or _is_a(X, "pyarrow", "RecordBatch"):
        return RawTable(unique_names(X.column_names), len(X), lambda at: from_arrow(X.column(at)))
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        raise InputError(
            "X is a sparse matrix, and the tabular estimators need dense data. Pass X.toarray(), "
            "or use MLPClassifier or MLPRegressor, which keep sparse data sparse."
        )
    if isinstance(X, Mapping):
        return _from_mapping(X)
    # Single columns speak the Arrow protocol too, but have no list of columns.
    if hasattr(X, "__arrow_c_stream__") and (hasattr(X, "columns") or hasattr(X, "schema")):
        return polars_table(importlib.import_module("polars").DataFrame(X))
    array = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if array.ndim == 0:
        raise InputError(
            f"X must be a data frame, a 2D array or a list of rows, not {type(X).__name__}."
            + (" Read the file first, with briskmlp.read_table." if isinstance(X, str) else "")
        )
    return _from_array(array)


def _not_a_table(dimensions: int) -> InputError:
    advice = (
        "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row"
        if dimensions == 1
        else "to one row for each sample, such as with X.reshape(len(X), -1)"
    )
    return InputError(
        f"X must be a 2D table of rows and columns, but is a {dimensions}D array. "
        f"Reshape your data {advice}."
    )


def _from_array(array: Array) -> RawTable:
    if (fields := array.dtype.names) is not None and array.ndim == 1:
        return RawTable(list(fields), len(array), lambda at: from_numpy(array[fields[at]]))
    if array.ndim != 2:
        raise _not_a_table(array.ndim)
    names = default_names(array.shape[1])
    return RawTable(names, len(array), lambda at: from_numpy(array[:, at]), named=False)


def _pandas_names(labels: list[Any]) -> tuple[list[str], bool]:
    """Names for the labels of columns, and whether they say more than the columns' order does."""
    is_numbered = all(isinstance(at, Integral) and 0 <= int(at) < len(labels) for at in labels)
    names = [f"x{label}" if is_numbered else str(label) for label in labels]
    return unique_names(names), labels != list(range(len(labels)))


def _from_pandas(X: Any) -> RawTable:
    names, named = _pandas_names(X.columns.tolist())
    if len(X) == 1:  # a Series for each column would take longer than the prediction
        cell = X.iat
        values = [cell[0, at] for at in range(len(names))]
        row = OneRow(values, lambda at: from_pandas(X.iloc[:, at]))
        return RawTable(names, 1, row, named)
    columns = [column for _, column in X.items()]
    return RawTable(names, len(X), lambda at: from_pandas(columns[at]), named)


def _from_mapping(X: Mapping[Any, Any]) -> RawTable:
    names, columns = unique_names([str(key) for key in X]), _aligned(list(X.values()))
    for name, values in zip(names, columns, strict=True):
        if not is_sequence(values):
            raise InputError(
                f"X is a dict whose entry {name!r} is not a column. For one row, pass [X]."
            )
        if len(values) != len(columns[0]):
            raise InputError(
                f"Column {name!r} of X has {len(values)} values, "
                f"but {names[0]!r} has {len(columns[0])}."
            )
    return RawTable(names, len(columns[0]) if columns else 0, lambda at: from_column(columns[at]))


def _aligned(columns: list[Any]) -> list[Any]:
    """Series with the same row labels in different orders, in the order of the first."""
    first = next((each.index for each in columns if _is_a(each, "pandas", "Series")), None)

    def is_permuted(column: Any) -> bool:
        if first is None or not _is_a(column, "pandas", "Series") or column.index.equals(first):
            return False
        is_unique = first.is_unique and column.index.is_unique
        return is_unique and len(column) == len(first) and column.index.isin(first).all()

    return [column.reindex(first) if is_permuted(column) else column for column in columns]


def as_record(row: Any) -> Mapping[Any, Any] | None:
    """A row's values by their labels, or None if it has no labels."""
    if isinstance(row, dict | Mapping):  # the first is quicker to test
        return row
    if _is_a(row, "pandas", "Series"):
        names, named = _pandas_names(row.index.tolist())
        return dict(zip(names, row.array, strict=True)) if named else None
    labels = getattr(row, "_fields", None) or getattr(row, "__fields__", None)  # the second: Spark
    if isinstance(row, np.void):
        labels = row.dtype.names
    elif not labels and hasattr(row, "keys") and not hasattr(row, "items"):  # as sqlite3's rows
        labels = row.keys()
    if not (labels and is_sequence(row)):
        return None
    return dict(zip(unique_names(labels), row, strict=True))


def with_nested_fields(raw: RawTable, wanted: Sequence[str]) -> RawTable:
    """The table with those of the columns such as `address.city` that its nested records hold."""
    found = {}
    for name in wanted:
        for end in (at for at, letter in enumerate(name) if letter == "."):
            if name[:end] in raw.names:
                records = raw[name[:end]].objects()
                values = [_field(record, name[end + 1 :]) for record in records.values]
                if any(value is not _ABSENT for value in values):
                    values = [None if value is _ABSENT else value for value in values]
                    found[name] = Objects(values, records.codes)
    extra, width = list(found.values()), len(raw.names)
    return replace(
        raw,
        names=[*raw.names, *found],
        cells_at=lambda at: raw.cells_at(at) if at < width else extra[at - width],
    )


def _field(record: Any, path: str) -> Any:
    """The value at a dotted path. A record that is missing has every field missing."""
    if not isinstance(record, Mapping):
        return None if is_missing(record) else _ABSENT
    for key, value in record.items():
        if str(key) == path:
            return value
        rest = path.removeprefix(f"{key}.")
        if rest != path and (inner := _field(value, rest)) is not _ABSENT:
            return inner
    return _ABSENT


def is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, (str, bytes, Mapping))


def _from_records(records: list[Mapping[Any, Any]]) -> RawTable:
    holders = Counter(itertools.chain.from_iterable(records))
    keys = list(holders)
    return RawTable(
        unique_names([str(key) for key in keys]),
        len(records),
        lambda at: Objects.of([record.get(keys[at]) for record in records]),
        partial_keys=frozenset(str(key) for key in keys if holders[key] < len(records)),
    )


def _from_rows(rows: Sequence[Any]) -> RawTable:
    is_plain = set(map(type, rows)) <= {list, tuple, np.ndarray}
    records: list[Any] = [None] * len(rows) if is_plain else list(map(as_record, rows))
    if (unlabelled := sum(record is None for record in records)) == 0:
        if len(records) == 1:
            return record_table(records[0])
        return _from_records(records)
    if unlabelled < len(rows):
        raise InputError("Some rows of X have labels and others have none. Give them all one form.")
    if not is_sequence(rows[0]):
        raise _not_a_table(1)
    width = len(rows[0])
    if width and all(is_sequence(value) for value in rows[0]):
        raise _not_a_table(3)
    for index, row in enumerate(rows):
        if not is_sequence(row) or len(row) != width:
            raise InputError(f"X[{index}] is not a row of {width} values, as X[0] is.")
    names, columns = default_names(width), list(zip(*rows, strict=True))
    if len(rows) == 1:
        return RawTable(names, 1, OneRow(list(rows[0])), named=False)
    return RawTable(names, len(rows), lambda at: Objects.of(list(columns[at])), named=False)
