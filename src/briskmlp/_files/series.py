"""Polars series from Python's values, and as text."""

import datetime as dt
from typing import Any

import polars as pl

from .._table.arrays import from_polars
from .._table.cells import text_of

_COMMON_TYPES: list[tuple[set[type], Any]] = [
    ({bool}, pl.Boolean),
    ({int}, pl.Int64),
    ({int, float}, pl.Float64),
    ({dt.date, dt.datetime}, pl.Datetime("us")),
    ({dt.time}, pl.Time),
    ({dt.timedelta}, pl.Duration("us")),
]


def from_objects(name: str, values: list[Any]) -> pl.Series:
    """In the values' common type if they have one, and else as text."""
    types = set(map(type, values)) - {type(None)}
    for accepted, dtype in _COMMON_TYPES:
        if types <= accepted and not (int in types and _overflows(values)):
            return pl.Series(name, values, dtype if types else pl.String, strict=False)
    texts = (text_of(value) for value in values)
    return pl.Series(
        name, [t and t.encode(errors="backslashreplace").decode() for t in texts], pl.String
    )


def _overflows(values: list[Any]) -> bool:
    return any(type(value) is int and abs(value) >= 2**63 for value in values)


def as_text(series: pl.Series) -> pl.Series:
    """Any series as strings, with NaN as null, so that equal values are written alike."""
    if series.dtype in (pl.String, pl.Categorical, pl.Enum) or series.dtype.is_integer():
        return series.cast(pl.String)
    cells = from_polars(series).objects()
    texts = pl.Series(series.name, list(map(text_of, cells.values)), pl.String)
    return texts if cells.codes is None else texts.gather(cells.codes)
