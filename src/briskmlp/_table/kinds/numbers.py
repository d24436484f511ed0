"""Numbers as people write them: 1,234.5 and 1.234,5 and $12 and 7% and (3.50) and 142 min."""

import datetime as dt
import functools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._errors import InputError
from ..._messages import counted, quoted
from ..cells import Cells, Objects, Typed, text_of
from ..columns import DURATION, Column, Hints
from .durations import parse_duration
from .reading import Reading, parsed, shown_convention, trimmed_texts

CURRENCY = r"(?:R\$|US\$|[$€£¥₹₩₽₺]|\b(?:USD|EUR|GBP|CHF)\b)"
TRUTH = {"true": 1.0, "false": 0.0}

_GROUPING = "[ \u00a0\u202f\u2009'’]"  # groups digits under either decimal mark
_INDIAN_GROUPS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_LONGEST = 400  # characters
_PLAIN_TYPES = {float, int, bool, *(np.dtype(code).type for code in "?bhilqBHILQfd")}


def _grammar(decimal: str, *groupings: str) -> re.Pattern[str]:
    whole = "|".join(["[0-9]+", rf"[1-9][0-9]{{0,2}}(?:{_GROUPING}[0-9]{{3}})+", *groupings])
    return re.compile(
        rf"[+-]?(?:(?:{whole})(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][+-]?[0-9]+)?"
    )


_GRAMMARS = {
    ".": _grammar(r"\.", r"[1-9][0-9]{0,2}(?:,[0-9]{3})+", _INDIAN_GROUPS),
    ",": _grammar(",", r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+"),
}
_OTHER_MARK = {".": ",", ",": "."}
_NOT_DIGITS = {mark: re.compile(f"[{other}]|{_GROUPING}") for mark, other in _OTHER_MARK.items()}
# A float holds all that these say: they are no padded or overlong codes.
_PLAIN = {
    mark: re.compile(rf"^-?(?:0|[1-9][0-9]{{0,14}})(?:[{mark}][0-9]+)?(?:[eE][+-]?[0-9]+)?$")
    for mark in ".,"
}
_EITHER_WAY = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_ORNAMENTED = re.compile(r"[^0-9.,eE+\- ]|-$")
_SIGNS = re.compile(rf"^([(+-]?)\s*{CURRENCY}\s*|\s*(?:{CURRENCY}|%)(\)?)$")
_NEGATIVE = re.compile(r"^\(([0-9.,][^()]*)\)$|^([0-9.,]+)-$")
_WITH_UNIT = re.compile(r"(.*[0-9])\s?((?:[^\W\d_]|[°\"″′])[^\s,;]{0,15})")
_NUMERIC_MARKER = re.compile(r"[+-]?([0-9]+(\.[0-9]*|,[0-9]{1,2})?(e[+-]?[0-9]+)?|inf)", re.I)


def read(cells: Cells, column: Column, hints: Hints) -> Reading:
    if isinstance(cells, Typed) and cells.array.dtype.kind != "M":
        reading = Reading(column, _floats(cells.array))
    else:
        reading = _read_objects(cells.objects(), column, hints)
    values = reading.values
    for marker in missing_numbers(column.missing):
        values = np.where(values == marker, np.nan, values)
    if np.isinf(values).any():
        count = counted(int(np.isinf(values).sum()), "infinite value")
        raise InputError(
            f"Column {quoted(column.name)} has {count}. Replace infinity with a number or a "
            "missing value (in a file, with --na-values=inf,-inf)."
        )
    reading.values = values
    return reading


def read_plain(value: Any, column: Column) -> Array | None:
    kind = type(value)
    if kind is str:
        if not _PLAIN["."].fullmatch(value) or _EITHER_WAY.fullmatch(value):
            return None
    elif value is None:
        value = math.nan
    elif kind not in _PLAIN_TYPES or (kind is int and abs(value) > 1e300):
        return None
    if math.isinf(number := float(value)):
        return None
    # Closeness is enough for doubt, as a float32 matches a marker that is rounded likewise.
    if column.missing and any(
        math.isclose(number, marker, rel_tol=1e-6) for marker in missing_numbers(column.missing)
    ):
        return None
    return np.array([number])


@functools.lru_cache(1024)
def missing_numbers(markers: tuple[str, ...]) -> list[float]:
    """Those of the markers that are numbers, such as -200."""
    return [float(text.replace(",", ".")) for text in markers if _NUMERIC_MARKER.fullmatch(text)]


def _floats(array: Array) -> Array:
    if array.dtype.kind == "m":
        return array / np.timedelta64(1, "s")
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def _read_objects(cells: Objects, column: Column, hints: Hints) -> Reading:
    texts, rest = trimmed_texts(cells.sample(1000)), cells
    mark = _settled(column, texts, hints).column.decimal or "."
    plain = cells.bulk_floats(_PLAIN[mark].pattern, mark)
    if plain is not None:
        rest = cells[rows := np.flatnonzero(np.isnan(plain))]
    if plain is not None or len(cells.values) > 1000:
        texts += [text for text in trimmed_texts(rest.values) if not _PLAIN[mark].match(text)]
    reading = _settled(column, texts, hints)
    if plain is not None and (reading.column.decimal or ".") != mark:  # the sample misled
        plain, rest = None, cells
    found = parsed(rest, reading.column, functools.partial(_number, reading.column))
    reading.values, reading.strays, reading.first_stray = (
        found.values,
        found.strays,
        found.first_stray,
    )
    if plain is not None:
        plain[rows] = found.values
        reading.values, reading.first_stray = (
            plain,
            int(rows[found.first_stray]) if len(rows) else 0,
        )
    return reading


def _number(column: Column, value: Any) -> float | None:
    if isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
        return float(str(value)) if isinstance(value, int) and abs(value) > 1e300 else float(value)
    text = text_of(value)
    if text is None or column.marks_as_missing(text := text.strip()):
        return math.nan
    if isinstance(value, dt.timedelta | np.timedelta64):
        return float(text)
    number = parse_number(text, column.decimal or ".", column.unit)
    return TRUTH.get(text.lower()) if number is None else number


def parse_number(text: str, decimal: str = ".", unit: str = "") -> float | None:
    """Text with one possible reading gets it, and `decimal` settles that which has two."""
    if _PLAIN[decimal].match(text):
        return float(text.replace(",", "."))
    if len(text) > _LONGEST:
        return None
    bare = _bare(text, unit)
    for mark in decimal, _OTHER_MARK[decimal]:
        if _GRAMMARS[mark].fullmatch(bare):
            number = float(_NOT_DIGITS[mark].sub("", bare).replace(",", "."))
            return number / 100 if text.endswith("%") else number
    if _INFINITY.fullmatch(bare):
        return float(bare)
    return parse_duration(text) if unit == DURATION else None


def unit_of(text: str) -> str:
    """What follows a number, in the singular: "year" for "3 years"."""
    found = _WITH_UNIT.fullmatch(text[:100])
    return (found[2].removesuffix("s") if len(found[2]) > 2 else found[2]) if found else ""


def _bare(text: str, unit: str = "") -> str:
    """Without its unit, currency or percent sign, and with a plain leading minus."""
    if unit and unit_of(text) == unit:
        text = _WITH_UNIT.sub(r"\1", text)
    if not _ORNAMENTED.search(text):
        return text
    text = _SIGNS.sub(r"\1\2", re.sub("^[−–]", "-", text), count=1)
    return _NEGATIVE.sub(r"-\1\2", text)


@dataclass(frozen=True)
class Marks:
    """What some texts show of their decimal mark."""

    proofs: dict[str, int]  # for each mark, the texts that only it can read, as 1,5 and 1,234.5
    ambiguous: str  # a text that reads either way, such as 1,234; "" if there is none
    seen: set[str]


def find_marks(texts: Iterable[str], unit: str = "") -> Marks:
    proofs, ambiguous, seen = dict.fromkeys(".,", 0), "", set[str]()
    for text in dict.fromkeys(texts):
        if ("." not in text and "," not in text) or len(text) > _LONGEST:
            continue
        bare = _bare(text, unit)
        fitting = [mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(bare)]
        if len(fitting) == 1:
            proofs[fitting[0]] += 1
        elif not ambiguous and _EITHER_WAY.fullmatch(bare):
            ambiguous = bare
        seen.update(mark for mark in ".," if fitting and mark in bare)
    return Marks(proofs, ambiguous, seen)


def _settled(column: Column, texts: list[str], hints: Hints) -> Reading:
    """The user's word decides the mark; then the values, the file, training, and a guess."""
    marks = find_marks(texts, column.unit)
    reading = Reading(column, None, ambiguous=bool(marks.ambiguous), texts=texts)
    reading.proven = any(marks.proofs.values())
    if not marks.seen and not hints.decimal:
        return reading
    mark = marks.ambiguous[-4:-3]
    is_trained = bool(mark and column.decimal and mark in column.decimal + column.thousands)
    shown = shown_convention(marks.proofs, is_trained, hints)
    decimal = hints.decimal or shown or hints.file_decimal
    if not decimal and (is_trained or not mark):
        decimal = column.decimal or "."
    elif not decimal:
        decimal = mark if hints.continental else "."
        if mark == "," or hints.continental:
            reading.doubt = (
                f"Numbers such as {quoted(marks.ambiguous)} in column {quoted(column.name)} are "
                f"ambiguous, and {mark!r} was read as the "
                f"{'decimal' if mark == decimal else 'thousands'} mark. Settle it with "
                "--decimal ',' or --decimal '.' (in Python, with decimal=)."
            )
    if mark and column.decimal and not (hints.decimal or reading.doubt):
        differs = decimal != column.decimal
        if (differs and not hints.is_file) or (not differs and marks.proofs[_OTHER_MARK[decimal]]):
            reading.doubt = (
                f"Column {quoted(column.name)} has numbers with another decimal mark than in "
                f"training; {quoted(marks.ambiguous)} was read with {decimal!r} as that mark."
            )
    thousands = "".join(marks.seen - {decimal}) or (_OTHER_MARK[decimal] if hints.decimal else "")
    if (decimal, thousands) != (column.decimal, column.thousands):
        reading.column = replace(column, decimal=decimal, thousands=thousands)
    return reading
