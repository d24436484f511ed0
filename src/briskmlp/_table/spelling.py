"""Read a column of text as numbers or dates, settling what its values leave open.

The values themselves come first, then what training or the rest of the file showed, then a guess
that is reported as a doubt.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from .._messages import quoted
from .columns import Column
from .dates import find_order, parse_dates, parse_iso_dates
from .levels import blanked
from .numerals import EITHER_WAY, Marks, find_marks, parse_numbers


@dataclass(frozen=True)
class Hints:
    """What is known from outside a column's own values."""

    #: Stated by the user, and so never overruled.
    decimal: str = ""
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    #: Proven by other columns of the same file.
    file_decimal: str = ""
    file_day_first: bool | None = None
    #: Semicolons part the fields, as they do where decimal commas and day-first dates are usual.
    continental: bool = False


NO_HINTS = Hints()


@dataclass(frozen=True)
class Reading:
    """A column of text, read."""

    #: With the decimal mark or the date order that was used.
    column: Column
    #: Null where the text is missing or unreadable.
    values: pl.Series
    #: The rows whose text is neither a value nor a marker of a missing one.
    unreadable: np.ndarray
    #: The guess that was made and the flag that settles it; "" if none was needed.
    doubt: str = ""
    #: Some values would read differently under the other decimal mark or date order.
    ambiguous: bool = False


_NO_ROWS = np.empty(0, np.int64)


def read_numbers(text: pl.Series, column: Column, hints: Hints = NO_HINTS) -> Reading:
    """Read text as Float64. Plain numbers take a short way, as they need no judgement."""
    known = hints.decimal or hints.file_decimal or column.decimal
    if known == "," and not text.str.contains(".", literal=True).any():
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if _reads_all(text, values, column):
            ambiguous = bool(text.str.contains(EITHER_WAY).any())
            return Reading(replace(column, decimal=","), values, _NO_ROWS, ambiguous=ambiguous)
    elif known != "," and not hints.continental:
        values = text.cast(pl.Float64, strict=False)
        if _reads_all(text, values, column):
            return Reading(column, values, _NO_ROWS)
    text = blanked(text, column.missing)
    marks = find_marks(text)
    decimal, doubt = _choose_decimal(marks, column, hints)
    if marks.seen:
        column = replace(column, decimal=decimal, thousands=marks.seen.replace(decimal, ""))
    values = parse_numbers(text, decimal)
    return Reading(column, values, _lost(text, values), doubt, bool(marks.ambiguous))


def read_dates(text: pl.Series, column: Column, hints: Hints = NO_HINTS) -> Reading:
    """Read text as Datetime("us")."""
    if not column.time_of_day and not column.missing and (iso := parse_iso_dates(text)) is not None:
        return Reading(column, iso, _NO_ROWS)
    text = blanked(text, column.missing)
    if column.time_of_day:
        values = parse_dates(text, day_first=False, time_of_day=True)
        return Reading(column, values, _lost(text, values))
    order = find_order(text)
    known = (hints.day_first, order.day_first, hints.file_day_first, column.day_first)
    day_first = next((choice for choice in known if choice is not None), None)
    doubt = ""
    if day_first is None and order.ambiguous:
        day_first = hints.continental or hints.file_decimal == "," or "." in order.ambiguous[:3]
        doubt = (
            f"Dates such as {quoted(order.ambiguous)} in column {quoted(column.name)} are "
            f"ambiguous, and were read with the {'day' if day_first else 'month'} first. "
            "Settle it with --day-first or --month-first (in Python, convert the column to dates)."
        )
    values = parse_dates(text, bool(day_first))
    column = replace(column, day_first=day_first)
    return Reading(column, values, _lost(text, values), doubt, bool(order.ambiguous))


def _choose_decimal(marks: Marks, column: Column, hints: Hints) -> tuple[str, str]:
    """The decimal mark, and a doubt if it is a guess that matters."""
    known = hints.decimal or marks.decimal or hints.file_decimal
    if known or not marks.ambiguous:
        return known or column.decimal or ".", ""
    mark = marks.ambiguous[-4]
    if column.decimal and mark in (column.decimal, column.thousands):
        return column.decimal, ""
    if mark == "." and not hints.continental:
        return ".", ""
    decimal = mark if hints.continental else "."
    return decimal, (
        f"Numbers such as {quoted(marks.ambiguous)} in column {quoted(column.name)} are ambiguous, "
        f"and {mark!r} was read as the {'decimal' if mark == decimal else 'thousands'} mark. "
        "Settle it with --decimal ',' or --decimal '.' (in Python, convert the column to numbers)."
    )


def _reads_all(text: pl.Series, values: pl.Series, column: Column) -> bool:
    """Whether `values` is null only where `text` is missing or marked as missing."""
    lost = _lost(text, values)
    return not len(lost) or blanked(text.gather(lost), column.missing).null_count() == len(lost)


def _lost(text: pl.Series, values: pl.Series) -> np.ndarray:
    if values.null_count() == text.null_count():
        return _NO_ROWS
    return (values.is_null() & text.is_not_null()).arg_true().to_numpy()
