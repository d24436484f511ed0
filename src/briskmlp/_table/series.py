"""Turn one NumPy, pandas or Python column into a Polars series. None of it needs pyarrow."""

import datetime as dt
from decimal import Decimal
from numbers import Complex, Integral, Real
from typing import Any

import numpy as np
import polars as pl

from .._errors import InputError
from .levels import as_text

_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_HAVE_NAN = (float, np.floating, np.datetime64, np.timedelta64)


def from_numpy(name: str, values: np.ndarray) -> pl.Series:
    """Convert a 1-D array of any dtype, byte order and stride."""
    if values.ndim != 1:
        raise InputError(f"Column {name!r} holds arrays. Give each of their values a column.")
    if isinstance(values, np.ma.MaskedArray):
        return _without(from_numpy(name, values.data), np.ma.getmaskarray(values))
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind == "c":
        raise _complex(name)
    if kind == "f":
        return pl.Series(name, np.ascontiguousarray(values, "f4" if size <= 4 else "f8"))
    if kind in "iub":
        return pl.Series(name, np.ascontiguousarray(values, f"{kind}{size}"))
    if kind in "Mm":
        return pl.Series(name, values.astype(f"{kind}8[us]"))
    return from_objects(name, values.tolist())


def from_pandas(name: str, column: Any) -> pl.Series:
    """Convert a pandas series. A categorical one stays categorical, whatever its levels are."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(name, column.to_numpy())
    if dtype.name == "category":
        levels = as_text(from_pandas(name, dtype.categories.to_series()))
        levels = pl.concat([pl.Series(name, [None], pl.String), levels])  # code -1 is missing
        return levels.cast(pl.Categorical).gather(column.array.codes.astype(np.int64) + 1)
    if getattr(dtype, "tz", None) is not None:
        return from_numpy(name, column.dt.tz_convert(None).to_numpy())
    if dtype.name.startswith("period"):
        return from_numpy(name, column.dt.start_time.to_numpy())
    if getattr(dtype, "storage", None) == "pyarrow" and len(column) > 100:
        return pl.Series(name, column.array.__arrow_array__())
    if dtype.kind in "iufb" and hasattr(dtype, "numpy_dtype"):
        filled = column.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _without(from_numpy(name, filled), np.asarray(column.array.isna()))
    return from_objects(name, column.tolist())


def from_objects(name: str, values: list[Any]) -> pl.Series:
    """Convert Python objects: to their common type if they have one, else to text."""
    types = set(map(type, values))
    if types <= {str, type(None)}:
        return _text(name, values)
    if types == {float}:
        return pl.Series(name, values, pl.Float64)
    values = [None if _is_missing(value) else value for value in values]
    types = set(map(type, values)) - {type(None)}
    if not types:
        return pl.Series(name, values, pl.Float64)
    if any(issubclass(kind, Complex) and not issubclass(kind, Real) for kind in types):
        raise _complex(name)
    for accepted, convert, dtype in _COMMON_TYPES:
        if all(issubclass(kind, accepted) for kind in types):
            try:
                return pl.Series(name, [v if v is None else convert(v) for v in values], dtype)
            except (OverflowError, TypeError):
                break  # integers past 64 bits keep their digits as text
    return _text(name, [value if value is None else _spelled(value) for value in values])


def _text(name: str, values: list[Any]) -> pl.Series:
    try:
        return pl.Series(name, values, pl.String)
    except (UnicodeError, TypeError):  # lone surrogates, from text decoded with surrogateescape
        escaped = [text and text.encode(errors="backslashreplace").decode() for text in values]
        return pl.Series(name, escaped, pl.String)


def _without(series: pl.Series, missing: np.ndarray) -> pl.Series:
    return series.clone().scatter(np.flatnonzero(missing), None) if missing.any() else series


def _complex(name: str) -> InputError:
    return InputError(
        f"Complex data not supported: split column {name!r} into its real and imaginary parts."
    )


def _is_missing(value: Any) -> bool:
    if isinstance(value, _HAVE_NAN):
        return bool(value != value)
    if isinstance(value, Decimal):
        return value.is_nan()
    return type(value).__name__ in _MISSING_TYPES


def _moment(value: Any) -> dt.datetime:
    """A date or a time stamp as a naive datetime, in UTC if it had a zone."""
    if isinstance(value, np.datetime64):
        return value.astype("M8[us]").item()
    if not isinstance(value, dt.datetime):
        return dt.datetime.combine(value, dt.time())
    return dt.datetime.combine(value.date(), value.time()) - (value.utcoffset() or dt.timedelta())


def _duration(value: Any) -> dt.timedelta:
    return value.astype("m8[us]").item() if isinstance(value, np.timedelta64) else value


def _spelled(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


# The order matters: to Python, booleans and NumPy durations are integers too.
_COMMON_TYPES: list[tuple[Any, Any, Any]] = [
    ((bool, np.bool_), bool, pl.Boolean),
    ((dt.timedelta, np.timedelta64), _duration, pl.Duration("us")),
    (Integral, int, pl.Int64),
    (np.float32, float, pl.Float32),
    ((Real, Decimal, np.bool_), float, pl.Float64),
    ((dt.date, np.datetime64), _moment, pl.Datetime("us")),
    (dt.time, lambda time: time.replace(tzinfo=None), pl.Time),
]
