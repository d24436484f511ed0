"""Inferring the schema: the user's word first, then one ordered list of rules for each column."""

import datetime as dt
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import DataWarning, InputError
from .._messages import counted, quoted
from . import zones
from .cells import Cells, Objects, RawTable, Typed
from .columns import DURATION, TEXT_MARKERS, Column, Hints, find_column
from .kinds import READERS
from .kinds.categories import as_float32, canonical, level_text, na_is_a_code
from .kinds.lists import MAX_LENGTH, usual_length
from .kinds.numbers import TRUTH, symbols_in
from .kinds.reading import Reading
from .recognition import are_long_codes, recognise
from .schema import Schema, read_strictly

Selection = Iterable[str | int] | str | int | None
AS_ASKED = "as asked"
_PROSE, _UNIQUE = "free text", "identifier or free text: different in each row"
_LISTS = "lists of numbers"

_ENOUGH_ROWS = 20  # with fewer, values that all differ are no sign of anything
_NEARLY_ALL = 0.97
_THINGS = (
    "row|record|serial|customer|client|user|account|order|invoice|ticket|transaction|case|patient"
    "|employee|member|policy|loan|passenger|student|person|item|product|sample|phone|card|id"
)
_KEY_NAME = rf"(.* )?(id|uuid|guid|identifier)|id .*|({_THINGS}) ?(id|key|code)"
_ROW_LABEL_NAME = r"row ?names?|unnamed \d+|index level \d+|"
_IDENTIFIER_NAME = (
    rf"{_KEY_NAME}|({_THINGS}) ?(number|num|no|nr|index)|index|idx|row|{_ROW_LABEL_NAME}"
)
_TIME_NAME = re.compile(r"\b(time|date|day|week|month|quarter|year|hour|period|step|epoch)\b")

# What a container's own type says: (Python types, NumPy kinds, the column). The order matters, as
# to Python booleans and NumPy's durations are numbers too.
_SPANS = (dt.timedelta, np.timedelta64)
_NESTED = (list, tuple, Mapping, np.ndarray)
_OWN_TYPES: list[tuple[Any, str, Column]] = [
    ((bool, np.bool_), "b", Column("", "categorical", "true or false", boolean=True)),
    (_SPANS, "m", Column("", "numeric", "durations, in seconds", unit=DURATION)),
    (
        (Real, Decimal, np.bool_),
        "iuf",
        Column("", "numeric", "numbers", symbols=(), abbreviated=True),
    ),
    ((dt.date, np.datetime64), "M", Column("", "datetime", "dates", zone=None)),
    (dt.time, "", Column("", "datetime", "times of day", time_of_day=True, zone=None)),
    (_NESTED, "", Column("", "ignored", "lists or records, not single values")),
]


def infer_schema(raw: RawTable, **overrides: Selection) -> Schema:
    """Describe every column, with the reason for its kind. Guesses are raised as DataWarning.

    `overrides` are categorical=, numeric=, text= and ignore=, with names or 0-based positions.
    """
    asked = resolve_overrides(raw.names, overrides)
    columns = [_column(raw, at, asked.get(name)) for at, name in enumerate(raw.names)]
    return Schema(tuple(columns), raw.named)


def resolve_overrides(names: Sequence[str], overrides: Mapping[str, Selection]) -> dict[str, str]:
    """The option that names each column."""
    asked: dict[str, str] = {}
    for option, selection in overrides.items():
        is_many = isinstance(selection, Iterable) and not isinstance(selection, str)
        for entry in selection if is_many else [] if selection is None else [selection]:  # type: ignore[union-attr]
            name = selected_column(entry, names, option)
            if asked.setdefault(name, option) != option:
                raise InputError(
                    f"Column {quoted(name)} is listed under both {asked[name]} and {option}. "
                    "Choose one."
                )
    return asked


def selected_column(entry: object, names: Sequence[str], option: str) -> str:
    """A whole number is a label if a column has it, and else a position."""
    if isinstance(entry, bool) or not isinstance(entry, Integral) or str(entry) in names:
        return find_column(str(entry), names, option=option)
    if not -len(names) <= int(entry) < len(names):
        raise InputError(
            f"{option}: there is no column {entry}. Positions run from 0 to {len(names) - 1}."
        )
    is_numbered = set(names) == {f"x{label}" for label in range(len(names))}
    return f"x{entry}" if is_numbered and int(entry) >= 0 else names[int(entry)]


def _column(raw: RawTable, position: int, asked: str | None) -> Column:
    name, hints = raw.names[position], raw.hints
    if asked == "ignore":
        return Column(name, "ignored", AS_ASKED)
    if asked == "text":
        return Column(name, "text", AS_ASKED, hints.missing)
    cells, lists = raw.cells_at(position), Column(name, "list", missing=hints.missing)
    if asked == "numeric" and (length := usual_length(cells, lists)):
        if length > MAX_LENGTH:
            raise InputError(
                f"Column {quoted(name)} has lists of {length:,} numbers, and the limit is "
                f"{MAX_LENGTH:,}."
            )
        return replace(lists, reason=f"{AS_ASKED}; {counted(length, 'number')} each", length=length)
    if asked == "categorical":
        return replace(categories(name, cells, hints), reason=AS_ASKED)
    reading = as_values(name, cells, hints)
    if asked == "numeric":
        is_numeric = reading and reading.column.kind == "numeric"
        unit = reading.column.unit if reading and is_numeric else ""
        column = Column(name, "numeric", AS_ASKED, unit=unit, abbreviated=not unit)
        reading = read_strictly(raw, column)
        reading.column = replace(reading.column, symbols=symbols_in(reading.texts))
    if reading is None:
        column = _words(name, cells.objects(), hints)
    else:
        if reading.doubt:
            warnings.warn(reading.doubt.strip(), DataWarning, stacklevel=4)
        column = reading.column if asked else _unless_useless(reading, cells, hints)
    if column.kind == "ignored" and column.reason != "constant" and usual_length(cells, lists):
        return replace(column, reason=_LISTS)
    return column


def ways_to_use(ignored: Iterable[Column], form: str = "{}=") -> str:
    """A sentence on the options that would use these columns. `form` is "--{}" for flags."""
    reasons = {column.reason for column in ignored}
    text, numeric, categorical = map(form.format, ("text", "numeric", "categorical"))
    ways = [f"free text, name it in {text}"] * bool(reasons & {_PROSE, _UNIQUE})
    ways += [f"equally long lists, name them in {numeric}"] * (_LISTS in reasons)
    if reasons - {_PROSE, _LISTS}:
        ways.append(f"{'another' if ways else 'one'}, name it in {categorical} or {numeric}")
    return f"To use {'; to use '.join(ways)}."


def as_values(name: str, cells: Cells, hints: Hints) -> Reading | None:
    """A column read by its container's type, or by what its text looks like. None for words."""
    if isinstance(cells, Typed):
        own = next(column for _, kinds, column in _OWN_TYPES if cells.array.dtype.kind in kinds)
    elif cells.declared or not (sample := cells.sample()):
        return None
    else:
        if not any(isinstance(value, str) for value in sample):
            sample = cells.sample(len(cells))
        kinds = set(map(type, sample))
        fitting = (c for types, _, c in _OWN_TYPES if all(issubclass(k, types) for k in kinds))
        if not (found := next(fitting, None)):
            return recognise(name, cells, hints)
        own = found
    column = replace(own, name=name, missing=hints.missing)
    if column.kind == "ignored":
        return Reading(column, None)
    reading = READERS[column.kind](cells, column, hints)
    return None if column.kind == "numeric" and are_long_codes(cells, reading.values) else reading


def _unless_useless(reading: Reading, cells: Cells, hints: Hints) -> Column:
    """The column, unless its values can teach nothing or only name things."""
    column, values = reading.column, reading.values
    if column.kind == "ignored":
        return column
    if isinstance(values, Objects):  # true and false
        return column if len(set(values.values)) > 1 else Column(column.name, "ignored", "constant")
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(lowest):
        return Column(column.name, "ignored", "empty")
    if lowest == highest and not np.isnan(values).any():  # one value and some gaps are a signal
        return Column(column.name, "ignored", "constant")
    if column.kind == "numeric" and _is_named(column.name, _IDENTIFIER_NAME):
        return _identifier(column, values[~np.isnan(values)], cells, hints) or column
    return column


def _identifier(column: Column, present: Array, cells: Cells, hints: Hints) -> Column | None:
    """Only a name can tell whole numbers that label things from a measurement."""
    name, distinct = column.name, len(np.unique(present))
    if len(present) < 5 or (present % 1).any():
        return None
    if distinct >= _NEARLY_ALL * len(present):
        return Column(name, "ignored", "identifier: so named, and different in each row")
    if _is_named(name, _ROW_LABEL_NAME):
        return Column(name, "ignored", "identifier: so named, as row labels are")
    if distinct <= 2:
        return None
    if _is_named(name, _KEY_NAME):
        found, use = categories(name, cells, hints), "categories; name it in numeric= if they"
    else:
        found, use = column, "quantities; name it in categorical= unless they"
    message = (
        f"Column {quoted(name)} is named like an identifier, and its whole numbers repeat. They "
        f"are read as {use} measure something."
    )
    warnings.warn(message, DataWarning, stacklevel=6)
    return replace(found, reason=f"{found.reason}; named like an identifier, and repeated")


def _is_named(name: str, pattern: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    words = " ".join(re.findall(r"[^\W_]+", spaced)).lower()
    if not words and name.strip() not in ("", "#"):
        return False
    return bool(re.fullmatch(pattern, words)) and not _TIME_NAME.search(words)


def _words(name: str, cells: Objects, hints: Hints) -> Column:
    column = categories(name, cells, hints)
    counts = READERS["categorical"](cells, column, hints).values.counts()
    present = len(cells) - counts.pop(None, 0)
    # Where most rows are empty, having a value at all is a signal.
    if present >= max(5 if _is_named(name, _IDENTIFIER_NAME) else _ENOUGH_ROWS, len(cells) / 2):
        sample = list(counts)[:: max(1, len(counts) // 1000)]
        words = sum(len(level.split()) for level in sample) / len(sample)
        if not cells.declared and words >= 6 and 2 * len(counts) > present:
            return Column(name, "ignored", _PROSE)
        if len(counts) >= _NEARLY_ALL * present:
            return Column(name, "ignored", _UNIQUE)
    if not counts or (len(counts) == 1 and present == len(cells)):
        return Column(name, "ignored", "constant" if counts else "empty")
    return replace(column, reason=counted(len(counts), "level") + column.reason)


def categories(name: str, cells: Cells, hints: Hints) -> Column:
    """How to read any column as levels. Its reason is a remark to add to one, or empty."""
    column = _level_spellings(name, cells, hints)
    if isinstance(cells, Typed) and cells.zone:
        offsets = np.unique(zones.offsets_at(cells.array.view(np.int64) / 1e6, cells.zone))
        return replace(column, offsets=tuple((offsets / 60).tolist()))
    if column.verbatim or not column.decimal:
        return column
    # Rounding must merge no levels, and cut none short that a person wrote.
    levels = set(READERS["categorical"](cells, column, hints).values.values) - {None}
    rounded = {level: as_float32(level) for level in levels}
    is_lossless = all(len(level) > 12 or level == short for level, short in rounded.items())
    return replace(column, float32=is_lossless and len(set(rounded.values())) == len(levels))


def _level_spellings(name: str, cells: Cells, hints: Hints) -> Column:
    objects = cells.objects()
    texts = {text.strip() for text in map(level_text, objects.values) if text is not None} - {""}
    real_markers = set() if hints.marks_missing_in_text else texts & TEXT_MARKERS
    real_markers |= {"NA"} if na_is_a_code(name, texts) else set()
    column = Column(name, "categorical", "", hints.missing, tuple(sorted(real_markers)))
    texts = texts - TEXT_MARKERS - set(hints.missing)
    forms = Counter(map(canonical, texts))
    if forms and forms.keys() <= TRUTH.keys():
        return replace(column, boolean=True)
    if forms and all(isinstance(value, _SPANS) for value in objects.sample()):
        return replace(column, unit=DURATION)
    if all(map(str.isdigit, forms)):
        if not any(code[0] == "0" and code != "0" for code in forms):
            return column
        widths = set(map(len, forms))
        width = widths.pop() if len(widths) == 1 else 0
        return replace(column, reason="; zero-padded codes", code_width=width)
    if any(count > 1 and re.fullmatch(r"-?[0-9]+\.[0-9]+", text) for text, count in forms.items()):
        return replace(column, verbatim=True)
    reading = recognise(name, Objects(sorted(texts)), hints, levels=True)
    if reading is None or reading.column.time_of_day or reading.column.unit:
        return column
    form = reading.column
    day_first = bool(form.day_first) if form.kind == "datetime" else None
    kept = ("decimal", "thousands", "symbols", "offsets")
    if form.abbreviated and any(text[-1].isalpha() for text in texts):
        return column  # 4K and 8K are names
    return replace(column, day_first=day_first, **{key: getattr(form, key) for key in kept})
