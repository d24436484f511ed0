"""Make columns of cells, so that each keeps its value or what was written."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from .matching import folded
from .options import Job
from .series import from_objects

#: A number that means a thousand times more where the point groups digits.
MAY_BE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_EXACT_IN_A_FLOAT = 2**53


def kept_names(names: Sequence[str], job: Job) -> set[str]:
    """Those of a file's columns that `job.keep` may mean, by name or by position."""
    keep = set(map(folded, job.keep))
    return {name for place, name in enumerate(names, 1) if keep & {folded(name), str(place)}}


def column_of(name: str, cells: list[Any], job: Job) -> pl.Series:
    """The cells in their common type if that loses nothing, or else as text."""
    types = set(map(type, cells)) - {type(None)}
    mixed = len(types) > 1 and types != {dt.date, dt.datetime}
    if types == {int, float}:
        mixed = any(type(cell) is int and abs(cell) > _EXACT_IN_A_FLOAT for cell in cells)
    if mixed:
        cells = [cell_text(cell, job.options.decimal) for cell in cells]
    return from_objects(name, cells)


def cell_text(cell: Any, decimal: str | None = ".") -> str | None:
    """A cell as text. A number keeps its value whichever `decimal` mark the text has."""
    if isinstance(cell, dt.timedelta):
        cell = cell.total_seconds()
    if cell is None or cell != cell:
        return None
    if not isinstance(cell, float):
        return str(cell).lower() if isinstance(cell, bool) else str(cell)
    text = repr(cell).removesuffix(".0")
    if decimal:
        return text.replace(".", decimal)
    return text + "0" if MAY_BE_THOUSANDS.fullmatch(text) else text
