"""Turn whatever holds a table in Python into a Polars frame, keeping every value."""

import sys
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from .._errors import InputError
from .columns import default_names, unique_names
from .series import from_numpy, from_objects, from_pandas

MAX_COLUMNS = 100_000


def to_frame(X: Any, *, allow_no_rows: bool = False) -> pl.DataFrame:
    """Return `X` as a Polars frame with distinct, textual column names.

    Takes pandas, Polars and Arrow tables, NumPy arrays, lists of rows (sequences or dicts) and
    dicts of columns. Columns without names are called x0, x1, and so on. `X` is never changed.
    """
    frame = _convert(X)
    _check_shape(frame.height, frame.width, allow_no_rows)
    return frame


def has_names(X: Any) -> bool:
    """Whether `X` names its columns, so that they can be matched by name and not by position."""
    if _is_pandas(X):
        return list(X.columns) != list(range(X.shape[1]))
    if isinstance(X, np.ndarray):
        return X.dtype.names is not None
    if isinstance(X, list | tuple):
        return len(X) > 0 and (isinstance(X[0], Mapping) or hasattr(X[0], "_fields"))
    if _is_sparse(X):
        return False
    return isinstance(X, pl.DataFrame | pl.LazyFrame | Mapping) or _is_arrow_table(X)


def _convert(X: Any) -> pl.DataFrame:
    if isinstance(X, pl.DataFrame):
        return X
    if isinstance(X, pl.LazyFrame):
        return X.collect()
    if _is_pandas(X):
        return _from_pandas(X)
    if _is_sparse(X):
        raise InputError(
            "X is a sparse matrix, and the tabular estimators need dense data. Pass X.toarray(), "
            "or use MLPClassifier or MLPRegressor, which keep sparse data sparse."
        )
    if isinstance(X, Mapping):
        return _from_mapping(X)
    if isinstance(X, list | tuple):
        return _from_rows(X)
    if _is_arrow_table(X):
        if hasattr(X, "rename_columns"):
            X = X.rename_columns(unique_names(X.column_names))
        return pl.DataFrame(X)
    return _from_array(X if isinstance(X, np.ndarray) else _as_array(X))


def _is_pandas(X: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(X, pandas.DataFrame)


def _is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def _is_arrow_table(X: Any) -> bool:
    # Single columns speak the Arrow protocol too, but have no list of columns.
    return hasattr(X, "__arrow_c_stream__") and (hasattr(X, "columns") or hasattr(X, "schema"))


def _check_shape(rows: int, columns: int, allow_no_rows: bool) -> None:
    # scikit-learn's checks look for this wording.
    shape = f"(shape=({rows}, {columns}))"
    if rows == 0 and not allow_no_rows:
        raise InputError(f"X has 0 sample(s) {shape} while a minimum of 1 is required.")
    if columns == 0:
        raise InputError(f"X has 0 feature(s) {shape} while a minimum of 1 is required.")
    if columns > MAX_COLUMNS:
        raise InputError(
            f"X has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Is it transposed?"
        )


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


def _as_array(X: Any) -> np.ndarray:
    array = np.asarray(X)
    if array.ndim == 0:
        raise InputError(
            f"X must be a data frame, a 2D array or a list of rows, not {type(X).__name__}."
            + (" Read the file first, with pandas or Polars." if isinstance(X, str) else "")
        )
    return array


def _from_array(array: np.ndarray) -> pl.DataFrame:
    if array.dtype.names is not None and array.ndim == 1:
        return pl.DataFrame([from_numpy(name, array[name]) for name in array.dtype.names])
    if array.ndim != 2:
        raise _not_a_table(array.ndim)
    rows, width = array.shape
    _check_shape(rows, width, allow_no_rows=True)
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    return pl.DataFrame(list(map(from_numpy, default_names(width), array.T)))


def _from_pandas(X: Any) -> pl.DataFrame:
    _check_shape(X.shape[0], X.shape[1], allow_no_rows=True)
    labels = list(X.columns)
    if all(isinstance(label, Integral) for label in labels) and max(labels) < len(labels):
        names = [f"x{label}" for label in labels]  # pandas' own numbering, in any order
    else:
        names = [str(label) for label in labels]
    pairs = zip(unique_names(names), X.items(), strict=True)
    return pl.DataFrame([from_pandas(name, column) for name, (_, column) in pairs])


def _from_mapping(X: Mapping[Any, Any]) -> pl.DataFrame:
    columns = []
    for name, values in zip(unique_names([str(key) for key in X]), X.values(), strict=True):
        if not _is_sequence(values):
            raise InputError(
                f"X is a dict whose entry {name!r} is not a column. For one row, pass [X]."
            )
        if isinstance(values, np.ndarray):
            columns.append(from_numpy(name, values))
        else:
            columns.append(from_objects(name, list(values)))
        if len(columns[-1]) != len(columns[0]):
            raise InputError(
                f"Column {name!r} of X has {len(columns[-1])} values, "
                f"but {columns[0].name!r} has {len(columns[0])}."
            )
    return pl.DataFrame(columns)


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _from_rows(rows: list[Any] | tuple[Any, ...]) -> pl.DataFrame:
    if not rows:
        return pl.DataFrame()
    if all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return _from_mapping({key: [row.get(key) for row in rows] for key in keys})
    if not _is_sequence(rows[0]):
        raise _not_a_table(1)
    width = len(rows[0])
    _check_shape(len(rows), width, allow_no_rows=True)
    if all(_is_sequence(value) for value in rows[0]):
        raise _not_a_table(3)
    for index, row in enumerate(rows):
        if not _is_sequence(row) or len(row) != width:
            raise InputError(f"X[{index}] is not a row of {width} values, as X[0] is.")
    names = getattr(rows[0], "_fields", None) or default_names(width)
    return pl.DataFrame(list(map(from_objects, names, map(list, zip(*rows, strict=True)))))
