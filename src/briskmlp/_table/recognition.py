"""Recognise numbers and dates in a column of text."""

import re
from dataclasses import replace

import polars as pl

from .._messages import counted, listing, quoted
from .columns import Column
from .dates import looks_like_date, looks_like_time
from .levels import VALUE_MARKERS, sample_of
from .numerals import CURRENCY
from .spelling import NO_HINTS, Hints, Reading, read_dates, read_numbers

# Digits that are a label: padded with zeros, or too many for any count.
_CODE = r"^\s*(?:0[0-9]+|[0-9]{20,})\s*$"
_NUMBER_LIKE = re.compile(
    rf"(?:{CURRENCY}|[-+−–(\s])*[.,]?[0-9](?:[0-9.,'’]|\s[0-9]{{3}})*(?:[eE][+-]?[0-9]+)?"
    rf"(?:{CURRENCY}|[-%)\s])*"
)


def recognise(text: pl.Series, hints: Hints = NO_HINTS) -> Reading | None:
    """Read a column of text as numbers, dates or times of day, or return None if it is words.

    A few stray words among many values, such as "unknown", become markers of a missing value.
    The reading's doubt names them.
    """
    sample = [
        cell
        for cell in {cell.strip() for cell in sample_of(text, 300).to_list()}
        if cell.lower() not in VALUE_MARKERS and cell not in hints.missing
    ]
    if not sample:  # values so rare that the sample missed them
        cells = (cell.strip() for cell in sample_of(text.unique().sort(), 300).to_list())
        sample = [cell for cell in cells if cell.lower() not in VALUE_MARKERS]
    sample = [cell[:100] for cell in sample]
    column = Column(text.name, "datetime", missing=hints.missing)
    for looks_right, read, candidate in (
        (looks_like_date, read_dates, replace(column, reason="dates")),
        (looks_like_time, read_dates, replace(column, reason="times of day", time_of_day=True)),
        (_NUMBER_LIKE.fullmatch, read_numbers, replace(column, kind="numeric", reason="numbers")),
    ):
        if 2 * sum(bool(looks_right(cell)) for cell in sample) < max(len(sample), 1):
            continue
        if candidate.kind == "numeric" and (is_code(text) or _mixes_currencies(text, sample)):
            continue
        reading = _excusing_strays(text, read(text, candidate, hints))
        if reading is not None:
            return reading
    return None


def looks_like_value(cell: str) -> bool:
    """Whether one trimmed cell looks like a number, a date or a time of day."""
    if len(cell) > 100 or not any(map(str.isdigit, cell)):
        return cell.lower() in ("inf", "-inf")
    return bool(_NUMBER_LIKE.fullmatch(cell)) or looks_like_date(cell) or looks_like_time(cell)


def is_code(text: pl.Series) -> bool:
    """Whether the column holds digits that are labels, such as the postal code 02139."""
    return bool(text.str.contains(_CODE).any()) and not text.str.contains("[0-9][.,][0-9]").any()


def _mixes_currencies(text: pl.Series, sample: list[str]) -> bool:
    if not any(re.search(CURRENCY, cell) for cell in sample):
        return False
    return text.str.extract(CURRENCY, 0).drop_nulls().n_unique() > 1


def _excusing_strays(text: pl.Series, reading: Reading) -> Reading | None:
    """Accept a reading whose unreadable values are few enough to be slips or missing values."""
    readable = len(text) - reading.values.null_count()
    count = len(reading.unreadable)
    if count == 0 or readable == 0:
        return reading if readable else None
    strays = text.gather(reading.unreadable).str.strip_chars().unique().sort()
    rare = count <= readable / 20 and len(strays) <= 100
    # With few distinct values, as in 0, 1, 2, 3+, the odd one is a level like the others.
    if not (rare or len(strays) <= 3) or reading.values.drop_nulls().n_unique() < 10 + len(strays):
        return None
    column = reading.column
    said = f"{counted(count, 'other value')} read as missing: {listing(strays.to_list(), 3)}"
    doubt = (
        f"Column {quoted(column.name)} holds {column.reason}, with {said}. Correct them, name them "
        "in --na-values, or make the column categorical."
    )
    return replace(
        reading,
        column=replace(
            column, reason=f"{column.reason}; {said}", missing=(*column.missing, *strays)
        ),
        unreadable=reading.unreadable[:0],
        doubt=f"{reading.doubt} {doubt}".strip(),
    )
