"""Equally long lists of numbers, such as embeddings: as sequences, or written out as text."""

import re
from collections import Counter
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._errors import InputError
from ..._messages import quoted
from ..cells import Cells, Objects, is_missing, text_of
from ..columns import Column, Hints
from .numbers import missing_numbers
from .reading import Reading

MAX_LENGTH = 2**14
# As JSON, Python, NumPy and PostgreSQL write them. "(3.50)" is an accountant's negative number.
_WRITTEN = re.compile(r"\[.*\]|\{[^:]*\}|\((?=.*,[ )]).*\)", re.DOTALL)
_NUMPY_TYPE = re.compile(r"np\.\w+\(|\)")
_WORDS = {"null": "nan", "none": "nan", "na": "nan", "": "nan", "true": "1", "false": "0"}


def read(cells: Cells, column: Column, hints: Hints) -> Reading:
    """The values are float32 (rows, length). A missing or empty list is a row of NaN."""
    objects = cells.objects()
    values = np.full((len(objects.values), column.length), np.nan, np.float32)
    faults: list[str | None] = [None] * len(values)
    for index, value in enumerate(objects.values):
        entries = _entries(value, column)
        if entries is None:
            faults[index] = str(text_of(value))
        elif len(entries) == column.length:
            with np.errstate(over="ignore"):
                values[index] = entries
        elif len(entries):
            faults[index] = f"a list of {len(entries):,}"
    for marker in missing_numbers(column.missing):
        values[values == marker] = np.nan
    if np.isinf(values).any():
        raise InputError(
            f"Column {quoted(column.name)} has lists with infinity, or numbers beyond 3e38. "
            "Replace those with a smaller number or a missing value."
        )
    reading = Reading(column, objects.per_row(values))
    if any(faults):
        reading.strays = Objects(faults, objects.codes).counts()
        reading.strays.pop(None, None)  # type: ignore[call-overload]
        reading.first_stray = int(objects.per_row(np.array(list(map(bool, faults)))).argmax())
    return reading


def usual_length(cells: Cells, column: Column) -> int:
    """The commonest length of the column's lists of numbers, or 0 if it mostly holds none."""
    if not isinstance(cells, Objects):
        return 0
    found = [_entries(value, column) for value in cells.sample(50)]
    lengths = Counter(len(entries) for entries in found if entries is not None and len(entries))
    strays = sum(entries is None for entries in found)
    return lengths.most_common(1)[0][0] if lengths.total() > strays else 0


def _entries(value: Any, column: Column) -> Array | None:
    """float64 (entries,), with none for a missing value. None if it is no list of numbers."""
    if is_missing(value) or (isinstance(value, str) and column.marks_as_missing(value.strip())):
        return np.zeros(0)
    if isinstance(value, str):
        if not _WRITTEN.fullmatch(text := value.strip().lower()):
            return None
        if column.legacy and text.startswith("(") and ", " not in text:
            return None
        text = text if column.legacy else re.sub(r",\)$", ")", text)  # a tuple of one
        text = _NUMPY_TYPE.sub("", text[1:-1]) if "np." in text else text[1:-1]
        value = [_WORDS.get(w.strip(), w) for w in text.split("," if "," in text else None)]
    elif isinstance(value, np.ma.MaskedArray):
        value = value.tolist()
    elif isinstance(value, np.ndarray) and value.dtype.kind in "cMm":
        return None
    try:
        try:
            entries = np.asarray(value, np.float64)
        except TypeError:  # pandas' NA is no float
            entries = np.array([None if is_missing(entry) else entry for entry in value], float)
    except (TypeError, ValueError, OverflowError):
        return None
    return entries if entries.ndim == 1 else None
