"""Recognising numbers, dates, times and durations in a column of text."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import counted, listing, quoted
from .cells import Cells, Objects, text_of
from .columns import DURATION, Column, Hints
from .disclosure import short_hashes
from .kinds import READERS
from .kinds.dates import parse_date, parse_time
from .kinds.durations import parse_duration
from .kinds.numbers import are_abbreviated, parse_number, symbols_in, unit_of
from .kinds.reading import Reading, with_ascii_digits

_PADDED = re.compile(r"0[0-9]+|[0-9]{20,}")  # digits that are a label, and no count
_CODE = re.compile(r"[A-Za-z]{1,3}-?[0-9][\w.]*|[0-9]+-?[A-Za-z]{1,2}[0-9]*")  # V63, E812.0, 7B
_FEWEST_WITH_UNIT = 6  # different values; fewer make as good a category
_FEWEST_CODES = 3
_DISTINCT_ENOUGH = 0.99  # the share of different values that floats must keep apart


def recognise(name: str, cells: Objects, hints: Hints, levels: bool = False) -> Reading | None:
    """Read text as values, or return None if it is words or codes.

    A few strays among many values, such as "unknown", are read as missing, and the
    reading's doubt names them. `levels` says that the cells are a category's, which has none.
    """
    column = Column(name, "numeric", "numbers", hints.missing)
    sample = _sample(cells.sample(), column) or _sample(cells.values, column)
    unit, with_unit = Counter(map(unit_of, sample)).most_common(1)[0] if sample else ("", 0)
    date = replace(column, kind="datetime", reason="dates", zone=None)
    rules: list[tuple[Callable[[str, Column], object], Column]] = [
        (parse_date, date),
        (parse_time, replace(date, reason="times of day", time_of_day=True)),
        (parse_number, replace(column, abbreviated=are_abbreviated(sample))),
    ]
    if unit and with_unit >= max(_FEWEST_WITH_UNIT, 0.9 * len(sample)):
        in_unit = replace(column, reason=f"numbers, in {quoted(unit)}", unit=unit)
        rules.append((parse_number, in_unit))
    if len(sample) >= _FEWEST_WITH_UNIT:
        spans = replace(column, reason="durations, in seconds", unit=DURATION)
        rules.append((lambda text, _: parse_duration(text), spans))
    readable = [sum(parse(text, form) is not None for text in sample) for parse, form in rules]
    if 2 * max(readable) < max(len(sample), 1):
        return None
    column = rules[readable.index(max(readable))][1]
    try:
        reading = READERS[column.kind](cells, column, hints)
    except InputError:  # infinity
        if levels or not any(map(str.isdigit, "".join(sample))):
            return None
        raise
    if column.kind == "numeric":
        reading.column = replace(reading.column, symbols=symbols_in(reading.texts))
        if _are_labels(reading, cells):
            return None
    return reading if not reading.strays else None if levels else _excusing_strays(reading)


def _sample(values: list[object], column: Column) -> list[str]:
    texts = dict.fromkeys(text.strip() for text in map(text_of, values) if text is not None)
    present = [text for text in texts if not column.marks_as_missing(text)][:600]
    return list(map(with_ascii_digits, present))


def looks_like_date(text: str) -> bool:
    return parse_date(text) is not None


def looks_like_value(text: str) -> bool:
    """Whether one trimmed cell is a number, a date or a time of day."""
    if not any(map(str.isdigit, text[:100])):
        return text.lower() in ("inf", "-inf")
    return any(parse(text) is not None for parse in (parse_number, parse_date, parse_time))


def _are_labels(reading: Reading, cells: Objects) -> bool:
    """Digits such as the postal code 02139, or amounts in several currencies."""
    texts = list(map(with_ascii_digits, reading.texts))
    padded = any(map(_PADDED.fullmatch, texts)) and not re.search(
        "[0-9][.,][0-9]", "\n".join(texts)
    )
    mixed = len(set(reading.column.symbols or ()) - {"%"}) > 1
    return padded or mixed or are_long_codes(cells, reading.values)


def are_long_codes(cells: Cells, values: Array) -> bool:
    """Whole numbers too long for a float, which merge in one or repeat as no measurement does."""
    if not np.fmax.reduce(np.abs(values), initial=0) >= 1e15:
        return False
    whole = set()
    for value in cells.objects().values:
        if isinstance(value, float | np.floating) and value == value:
            return False
        text = (text_of(value) or "").strip()
        if re.fullmatch(r"-?[0-9]{1,400}", text):
            whole.add(int(text))
        elif isinstance(value, Decimal) or re.search("[0-9][.,eE][-+0-9]", text):
            return False
    is_rounded = all(number % 1000 == 0 for number in whole)  # as time stamps in nanoseconds are
    merges = len(set(map(float, whole))) < _DISTINCT_ENOUGH * len(whole)
    return merges or (not is_rounded and 2 * len(whole) <= int(np.sum(values == values)))


def _excusing_strays(reading: Reading) -> Reading | None:
    """Accept a reading whose strays are few enough to be slips or missing values."""
    present, strays = reading.values[~np.isnan(reading.values)], sorted(reading.strays)
    count, distinct = sum(reading.strays.values()), len(np.unique(present))
    rare = count <= len(present) / 20 and len(strays) <= 100
    # With few distinct values, as in 0, 1, 2, 3+, the odd one is a level like the others.
    if not (rare or len(strays) <= 3) or distinct < 10 + len(strays):
        return None
    codes = sum(bool(_CODE.fullmatch(stray)) for stray in strays)
    if codes >= max(_FEWEST_CODES, len(strays) / 2) and distinct <= 0.8 * len(present):
        return None
    column = reading.column
    said = f"{counted(count, 'other value')} read as missing"
    reading.doubt += (
        f" Column {quoted(column.name)} holds {column.reason}, with {said}: {listing(strays, 3)}. "
        "Correct them, name them in --na-values, or make the column categorical."
    )
    hashes = short_hashes(strays)
    reading.column = replace(column, reason=f"{column.reason}; {said}", stray_hashes=hashes)
    reading.strays = {}
    return reading
