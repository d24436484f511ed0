"""A table's values as they came, before any column has a kind."""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError

FEW_ROWS = 32  # up to here, a Python loop beats the fixed cost of finding distinct values
_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}


class Objects:
    """Text or other Python objects. Row i holds values[codes[i]], or values[i] with no codes."""

    def __init__(
        self, values: list[Any], codes: Array | None = None, declared: bool = False
    ) -> None:
        self.values, self.codes = values, codes
        self.declared = declared  # the container calls them categories

    @classmethod
    def of(cls, rows: list[Any]) -> "Objects":
        """Make cells of a list, keeping repeated text once so that it is parsed once."""
        if len(rows) <= FEW_ROWS or not all(
            isinstance(value, str) or is_missing(value) for value in rows
        ):
            return cls(rows)
        code_of: dict[str | None, int] = {}
        codes = [code_of.setdefault(v if isinstance(v, str) else None, len(code_of)) for v in rows]
        return cls(list(code_of), np.array(codes, np.int32))

    @classmethod
    def joined(cls, parts: Sequence["Objects"]) -> "Objects":
        code_of: dict[Any, int] = {}
        codes = [
            part.per_row(np.array([code_of.setdefault(v, len(code_of)) for v in part.values], int))
            for part in parts
        ]
        return cls(list(code_of), np.concatenate(codes).astype(np.int32))

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    def __getitem__(self, rows: Array | slice) -> "Objects":
        """The rows at these positions, with only the values that they hold."""
        codes = (np.arange(len(self)) if self.codes is None else self.codes)[rows]
        is_held = np.bincount(codes, minlength=len(self.values)) > 0
        values = [self.values[code] for code in np.flatnonzero(is_held).tolist()]
        places = (np.cumsum(is_held) - 1).astype(np.min_scalar_type(-1 - len(values)))
        return Objects(values, places[codes], self.declared)

    def objects(self) -> "Objects":
        return self

    def per_row(self, per_value: Array) -> Array:
        return per_value if self.codes is None else per_value[self.codes]

    def to_array(self) -> Array:
        return self.per_row(np.fromiter(self.values, object, len(self.values)))

    def counts(self) -> dict[Any, int]:
        """Count the rows that hold each value. The values must be hashable."""
        rows = np.bincount(self.per_row(np.arange(len(self.values))), minlength=len(self.values))
        counts: dict[Any, int] = {}
        for value, count in zip(self.values, rows.tolist(), strict=True):
            counts[value] = counts.get(value, 0) + count
        return counts

    def sample(self, size: int = 300) -> list[Any]:
        """Values that are not missing, spread evenly over the distinct ones."""
        spread = self.values[:: max(1, len(self.values) // size)]
        present = [value for value in spread if not is_missing(value)]
        return present or [value for value in self.values if not is_missing(value)][:size]

    def bulk_floats(self, pattern: str, decimal: str) -> Array | None:
        """The rows that match `pattern` as floats and the rest as NaN, if there is a quick way."""
        return None


@dataclass(frozen=True)
class Typed:
    """Booleans, integers, floats with NaN, or datetime64[us] or timedelta64[us] with NaT."""

    array: Array
    zone: str = ""  # the one that time stamps had, if any; the array is in UTC

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: Array | slice) -> "Typed":
        return Typed(self.array[rows], self.zone)

    def objects(self) -> Objects:
        if len(self) <= FEW_ROWS:
            return Objects(list(self.array))
        values, codes = np.unique(self.array, return_inverse=True)
        return Objects(list(values), codes.astype(np.int32))


Cells = Objects | Typed


class OneRow:
    """The columns of a table of one row, with its values at hand as Python objects."""

    def __init__(self, values: Sequence[Any], cells_at: Callable[[int], Cells] | None = None):
        self.values, self._cells_at = values, cells_at

    def __call__(self, position: int) -> Cells:
        return self._cells_at(position) if self._cells_at else Objects([self.values[position]])


@dataclass(frozen=True)
class Hints:
    """What the user and the file say of how a table's text is written."""

    #: Stated by the user, and so never overruled.
    decimal: str = ""
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    #: A file is written in one convention, so what any of its values shows holds for all.
    is_file: bool = False
    file_decimal: str = ""
    file_day_first: bool | None = None
    #: Semicolons part the fields, as they do where decimal commas and day-first dates are usual.
    continental: bool = False
    #: The format has no null of its own, so that words such as NA stand in for it.
    marks_missing_in_text: bool = False


NO_HINTS = Hints()


@dataclass(frozen=True)
class RawTable:
    """A table of cells. A column is converted when asked for, so unused ones cost nothing."""

    names: list[str]
    height: int
    cells_at: Callable[[int], Cells]
    named: bool = True  # else the names are made up: x0, x1, ...
    hints: Hints = NO_HINTS
    source: str = ""  # a file's name, for messages
    row_numbers: Array | None = None  # from 1 in a file, and from 0 in Python; None is 0, 1, ...
    partial_keys: frozenset[str] = frozenset()  # in a list of records, those that only some have

    def __getitem__(self, name: str) -> Cells:
        return self.cells_at(self.names.index(name))

    def numbered_rows(self) -> Array:
        return np.arange(self.height) if self.row_numbers is None else self.row_numbers

    def take(self, rows: Array) -> "RawTable":
        """The rows at these ascending positions."""
        if len(rows) == self.height:
            return self
        return replace(
            self,
            height=len(rows),
            cells_at=lambda position: self.cells_at(position)[rows],
            row_numbers=self.numbered_rows()[rows],
        )

    def without(self, *names: str) -> "RawTable":
        kept = [position for position, name in enumerate(self.names) if name not in names]
        return replace(
            self,
            names=[self.names[position] for position in kept],
            cells_at=lambda position: self.cells_at(kept[position]),
        )


def row_name(number: int, source: str) -> str:
    return f"data row {number:,} of {source}" if source else f"row {number:,} (counting from 0)"


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    name = type(value).__name__
    return name in _MISSING_TYPES or (name == "Decimal" and value.is_nan())


def text_of(value: Any) -> str | None:
    """Write a value as text, so that equal values of different types are written alike."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, dt.timedelta):
        value = value.total_seconds()
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        if 0 < abs(float(value)) < 1e-5:
            return np.format_float_scientific(value, trim="-", exp_digits=1)
        return np.format_float_positional(value + 0, trim="-")
    if isinstance(value, dt.datetime):
        offset = value.utcoffset() or dt.timedelta()
        utc = dt.datetime.combine(value.date(), value.time()) - offset
        text = utc.isoformat(" ").removesuffix(" 00:00:00")
        return text.removesuffix("000") if utc.microsecond else text
    if isinstance(value, complex | np.complexfloating):
        raise InputError("Complex data not supported: give the real and imaginary parts a column.")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
