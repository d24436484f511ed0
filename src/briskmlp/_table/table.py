"""Rows whose columns have their kinds: what the encoder, the splits and the audits read."""

import sys
import warnings
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import DataWarning
from .._messages import counted, quoted
from .cells import Objects

_WARNINGS = {
    "unseen": "a level not seen in training",
    "far": "a value far outside those of training",
    "stray": "a value of another kind, read as missing,",
    "empty": "no value, unlike in training,",
}
#: Recent warnings, which are not shown again. Python's own record of them would grow for ever.
_SHOWN: dict[Any, Any] = {}
_MOST_REMEMBERED = 100


@dataclass(frozen=True)
class ColumnWarning:
    """A warning of a column's values that are unlike training's. Those of batches add up."""

    column: str
    kind: str  # a key of _WARNINGS, or "doubt", whose detail is a whole message
    rows: int
    detail: str

    def __str__(self) -> str:
        if self.kind == "doubt":
            return self.detail
        rows = counted(self.rows, "row")
        return f"Column {quoted(self.column)} has {_WARNINGS[self.kind]} in {rows} ({self.detail})."


def warn_of(findings: Iterable[object]) -> None:
    """Raise one DataWarning for all findings, at the caller of the public method."""
    if text := " ".join(map(str, findings)):
        caller = sys._getframe()
        for _ in range(3):
            caller = caller.f_back or caller
        if len(_SHOWN) > _MOST_REMEMBERED:
            _SHOWN.clear()
        place = caller.f_code.co_filename, caller.f_lineno, caller.f_globals.get("__name__", "")
        warnings.warn_explicit(text, DataWarning, *place, _SHOWN)


def added_up(data_warnings: Iterable[ColumnWarning]) -> list[ColumnWarning]:
    """Merge the warnings of each column and kind, keeping the detail of the first."""
    totals: dict[tuple[str, str], ColumnWarning] = {}
    for warning in data_warnings:
        earlier = totals.get(key := (warning.column, warning.kind))
        totals[key] = replace(earlier, rows=earlier.rows + warning.rows) if earlier else warning
    return list(totals.values())


@dataclass(frozen=True)
class Table:
    """The values of some rows, column by column."""

    #: Floats with NaN for numbers and dates (seconds since 1970), `Objects` of levels or texts,
    #: or float32 (rows, length) for lists.
    columns: dict[str, Any]
    height: int
    #: What reading these rows found.
    data_warnings: tuple[ColumnWarning, ...] = ()
    #: The decimal mark or date order by which a column was read, and whether a value depends on it.
    conventions: dict[str, tuple[object, bool]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def only_row(self, names: Iterable[str]) -> list[Any]:
        """The levels and floats of a table of one row, with None for missing."""
        return [
            (number if (number := values.item()) == number else None)
            if type(values) is np.ndarray
            else values.values[0 if values.codes is None else values.codes[0]]
            for values in map(self.columns.__getitem__, names)
        ]

    def take(self, rows: Array | slice) -> "Table":
        """The rows at these positions."""
        height = len(range(self.height)[rows] if isinstance(rows, slice) else rows)
        if isinstance(rows, slice) and height == self.height:
            return self
        return Table({name: values[rows] for name, values in self.columns.items()}, height)

    def with_columns(self, columns: dict[str, Any]) -> "Table":
        return Table(self.columns | columns, self.height)

    @classmethod
    def joined(cls, parts: Sequence["Table"]) -> "Table":
        columns = {}
        for name, first in parts[0].columns.items():
            join: Any = Objects.joined if isinstance(first, Objects) else np.concatenate
            columns[name] = join([part[name] for part in parts])
        return cls(columns, sum(part.height for part in parts))

    @property
    def nbytes(self) -> int:
        return sum(
            4 * len(values) + sum(80 + len(text or "") for text in values.values)
            if isinstance(values, Objects)
            else values.nbytes
            for values in self.columns.values()
        )

    def missing(self, name: str) -> Array:
        values = self[name]
        if isinstance(values, Objects):
            return values.per_row(np.array([level is None for level in values.values], bool))
        return np.isnan(values).all(axis=1) if values.ndim > 1 else np.isnan(values)

    def missing_counts(self) -> dict[str, int]:
        return {name: int(np.count_nonzero(self.missing(name))) for name in self.columns}

    def row_hashes(self, start: Array | None = None) -> Array:
        """Hash each row to a uint64, the same on every machine."""
        hashes = np.zeros(self.height, np.uint64) if start is None else start
        for values in self.columns.values():
            hashes = mixed(hashes ^ bits_of(values))
        return hashes


def bits_of(values: Any) -> Array:
    """Hash a column's values to uint64 (rows,), alike for equal values."""
    if isinstance(values, Objects):
        sums = [zlib.crc32((level or "").encode()) for level in values.values]
        return values.per_row(np.array(sums, np.uint64))
    if values.ndim > 1:
        lists = np.ascontiguousarray(np.nan_to_num(values + 0.0, nan=np.inf), "<f4")
        return np.array([zlib.crc32(entries) for entries in lists], np.uint64)
    return np.fmin(values.astype(np.float64, copy=False) + 0.0, np.inf).view(np.uint64)  # NaN: ∞


def mixed(bits: Array) -> Array:
    """Scramble 64-bit hashes."""
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))
