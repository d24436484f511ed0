"""Make Polars series from a file's cells with nothing lost, and turn any series into text."""

import datetime as dt
import re
from typing import Any

import polars as pl

from .._table.arrays import from_polars
from .._table.cells import text_of

#: A number that means a thousand times more where the point groups digits.
MAY_BE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")

# The cells' types, a type that holds them all, and the least whole number that it would not.
_COMMON_TYPES: list[tuple[set[type], Any, int]] = [
    ({bool}, pl.Boolean, 0),
    ({int}, pl.Int64, 2**63),
    ({int, float}, pl.Float64, 2**53),
    ({dt.date, dt.datetime}, pl.Datetime("us"), 0),
    ({dt.time}, pl.Time, 0),
    ({dt.timedelta}, pl.Duration("us"), 0),
]


def series_of(name: str, cells: list[Any], decimal: str | None = None) -> pl.Series:
    """The cells in their common type if that loses nothing, or else as text."""
    types = set(map(type, cells)) - {type(None)}
    for accepted, dtype, limit in _COMMON_TYPES if types else ():
        if types <= accepted and all(abs(cell) < limit for cell in cells if type(cell) is int):
            return pl.Series(name, cells, dtype, strict=False)
    texts = (cell_text(cell, decimal) for cell in cells)
    return pl.Series(
        name, [t and t.encode(errors="backslashreplace").decode() for t in texts], pl.String
    )


def cell_text(cell: Any, decimal: str | None = ".") -> str | None:
    """A cell as text. A number keeps its value whichever `decimal` mark the text has."""
    if isinstance(cell, dt.timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float) or cell != cell:
        return text_of(cell)
    text = repr(cell).removesuffix(".0")
    if decimal:
        return text.replace(".", decimal)
    return text + "0" if MAY_BE_THOUSANDS.fullmatch(text) else text


def as_text(series: pl.Series) -> pl.Series:
    """Any series as strings, with NaN as null, so that equal values are written alike."""
    if series.dtype in (pl.String, pl.Categorical, pl.Enum) or series.dtype.is_integer():
        return series.cast(pl.String)
    cells = from_polars(series).objects()
    texts = pl.Series(series.name, list(map(text_of, cells.values)), pl.String)
    return texts if cells.codes is None else texts.gather(cells.codes)
