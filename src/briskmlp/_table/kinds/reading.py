"""What reading a column gives, and the steps that numbers and dates share."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ..._arrays import Array
from ..cells import Objects, text_of
from ..columns import Column, Hints
from ..disclosure import short_hash

Convention = TypeVar("Convention", str, bool)

_FEWEST_TO_OVERRULE = 3  # different values; one odd row must not change how the others are read
_INVISIBLE = re.compile("[\u061c\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_OTHER_SCRIPTS = re.compile(r"(?![0-9])\d|[\uff01-\uff5e\uffe0-\uffe6\u3000]")
_ARABIC_MARKS = str.maketrans("\u066a\u066b\u066c", "%.'")


@dataclass(slots=True)
class Reading:
    column: Column  # with the decimal mark or date order that was used
    values: Any  # floats with NaN (dates in seconds since 1970), or `Objects` of levels
    #: The values that are not of the column's kind, each with its number of rows.
    strays: dict[str, int] = field(default_factory=dict)
    first_stray: int = 0  # a position
    #: A guess that was made, or a change since training; "" if there was none.
    doubt: str = ""
    #: Some values would read differently under the other decimal mark or date order.
    ambiguous: bool = False
    #: Some values can be read under one of them only.
    proven: bool = False
    #: Trimmed texts that show every way in which the column is written.
    texts: list[str] = field(default_factory=list)


def parsed(cells: Objects, column: Column, parse: Callable[[Any], float | None]) -> Reading:
    """`parse` gives NaN for a missing value, and None for a stray."""
    results = list(map(parse, cells.values))
    if column.stray_hashes and None in results:
        results = [
            np.nan if result is None and was_stray(str(text_of(value)).strip(), column) else result
            for result, value in zip(results, cells.values, strict=True)
        ]
    reading = Reading(column, cells.per_row(np.array(results, np.float64)))
    if None in results:
        rows: Array = np.flatnonzero(cells.per_row(np.array([r is None for r in results])))
        strays = cells[rows]
        texts = [str(text_of(value)).strip() for value in strays.values]
        reading.strays, reading.first_stray = Objects(texts, strays.codes).counts(), int(rows[0])
    return reading


def was_stray(trimmed: str, column: Column) -> bool:
    """Whether text that is no number or date was among training's stray values."""
    return short_hash(trimmed, len(column.stray_hashes)) in column.stray_hashes


def with_ascii_digits(text: str) -> str:
    """Text with the digits and signs of any script as ASCII, and without invisible marks."""
    if text.isascii():
        return text
    return _OTHER_SCRIPTS.sub(
        lambda found: str(unicodedata.decimal(found[0], unicodedata.normalize("NFKC", found[0]))),
        _INVISIBLE.sub("", text).translate(_ARABIC_MARKS),
    ).strip()


def trimmed_texts(values: list[Any]) -> list[str]:
    return [value.strip() for value in values if isinstance(value, str)]


def shown_convention(
    proofs: Mapping[Convention, int], is_trained: bool, hints: Hints
) -> Convention | None:
    """The one convention that a column's values prove, if they are enough to go by.

    `proofs` counts the values that can be read under one convention only.
    """
    proven = [convention for convention, count in proofs.items() if count]
    needed = _FEWEST_TO_OVERRULE if is_trained and not hints.is_file else 1
    return proven[0] if len(proven) == 1 and proofs[proven[0]] >= needed else None
