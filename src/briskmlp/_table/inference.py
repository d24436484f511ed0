"""Inferring the schema: the user's word first, then one ordered list of rules for each column."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import DataWarning, InputError
from .._messages import counted, listing, quoted
from .cells import Cells, Hints, Objects, RawTable, Typed
from .columns import Column, IgnoredColumn, Reading, find_column
from .disclosure import short_hashes
from .kinds.categories import CategoryColumn
from .kinds.dates import ANY_DATE, ANY_TIME, DateColumn
from .kinds.lists import MAX_LENGTH, ListColumn
from .kinds.numbers import ANY_NUMBER, NumberColumn, symbols_in
from .kinds.scalars import ScalarColumn, read_as, recognised
from .kinds.texts import TextColumn
from .schema import Schema, read_strictly

#: The kinds that cells are tried as, before they are taken for words. The first wins a tie.
SCALAR_KINDS: tuple[type[ScalarColumn], ...] = (DateColumn, NumberColumn)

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
_CODE = re.compile(r"[A-Za-z]{1,3}-?[0-9][\w.]*|[0-9]+-?[A-Za-z]{1,2}[0-9]*")  # V63, E812.0, 7B
_FEWEST_CODES = 3
_SAMPLE_OF_IDENTIFIERS = 20_000


def infer_schema(raw: RawTable, **overrides: Selection) -> Schema:
    """Describe every column, with the reason for its kind. Guesses are raised as DataWarning.

    `overrides` are categorical=, numeric=, text= and ignore=, with names or 0-based positions.
    """
    asked = resolve_overrides(raw.names, overrides)
    columns = [_column(raw, at, asked.get(name)) for at, name in enumerate(raw.names)]
    return Schema(tuple(columns), raw.named)


def resolve_overrides(names: Sequence[str], overrides: Mapping[str, Selection]) -> dict[str, str]:
    """Map each column that an option names to that option."""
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
    """Find the column that an option names. A whole number is a label, or else a position."""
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
        return IgnoredColumn(name, AS_ASKED)
    if asked == "text":
        return TextColumn(name, AS_ASKED, hints.missing)
    cells = raw.cells_at(position)
    if asked == "categorical":
        return replace(CategoryColumn.of(name, cells, hints), reason=AS_ASKED)
    reading = _as_numbers(raw, name, cells) if asked else as_values(name, cells, hints)
    if reading and reading.doubt:
        warnings.warn(reading.doubt.strip(), DataWarning, stacklevel=4)
    if reading is None:
        column = _words(name, cells.objects(), hints)
    else:
        column = reading.column if asked else _unless_useless(reading, cells, hints)
    is_left_out = isinstance(column, IgnoredColumn) and column.reason != "constant"
    holds_lists = is_left_out and ListColumn.of(name, cells, hints)
    return IgnoredColumn(name, _LISTS) if holds_lists else column


def _as_numbers(raw: RawTable, name: str, cells: Cells) -> Reading:
    """Read a column that the user has called numeric, as numbers or as lists of them."""
    if lists := ListColumn.of(name, cells, raw.hints):
        if lists.length > MAX_LENGTH:
            raise InputError(
                f"Column {quoted(name)} has lists of {lists.length:,} numbers, and the limit is "
                f"{MAX_LENGTH:,}."
            )
        return Reading(replace(lists, reason=f"{AS_ASKED}; {lists.reason}"), None)
    found = as_values(name, cells, raw.hints)
    unit = found.column.unit if found and isinstance(found.column, NumberColumn) else ""
    reading = read_strictly(raw, NumberColumn(name, AS_ASKED, unit=unit, abbreviated=not unit))
    return replace(reading, column=replace(reading.column, symbols=symbols_in(reading.texts)))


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
    """Read a column by its container's type, or by what its text looks like. None for words."""
    types: set[type] = set()
    if isinstance(cells, Objects):
        if cells.declared or not (sample := cells.sample()):
            return None
        has_text = any(isinstance(value, str) for value in sample)
        types = set(map(type, sample if has_text else cells.sample(len(cells))))

    def holds(python_types: Any, dtype_kinds: str) -> bool:
        if isinstance(cells, Typed):
            return cells.array.dtype.kind in dtype_kinds
        return all(issubclass(each, python_types) for each in types)

    if holds((bool, np.bool_), "b"):
        return CategoryColumn(name, "true or false", hints.missing, boolean=True).read(cells, hints)
    if holds((list, tuple, Mapping, np.ndarray), ""):
        return Reading(IgnoredColumn(name, "lists or records, not single values"), None)
    for kind in SCALAR_KINDS:
        for python_types, dtype_kinds, fields in kind.own_types:
            if holds(python_types, dtype_kinds):
                return read_as(kind(name, **fields), cells, hints)
    reading = recognised(SCALAR_KINDS, name, cells.objects(), hints)
    return _excusing_strays(reading) if reading and reading.strays else reading


def looks_like_date(text: str) -> bool:
    return ANY_DATE.parse(text) is not None


def looks_like_value(text: str) -> bool:
    """Whether one trimmed cell is a number, a date or a time of day."""
    if not any(map(str.isdigit, text[:100])):
        return text.lower() in ("inf", "-inf")
    return any(column.parse(text) is not None for column in (ANY_NUMBER, ANY_DATE, ANY_TIME))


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


def _unless_useless(reading: Reading, cells: Cells, hints: Hints) -> Column:
    """The column, unless its values can teach nothing or only name things."""
    column, values = reading.column, reading.values
    if isinstance(column, IgnoredColumn):
        return column
    if isinstance(values, Objects):  # true and false
        return column if len(set(values.values)) > 1 else IgnoredColumn(column.name, "constant")
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(lowest):
        return IgnoredColumn(column.name, "empty")
    if lowest == highest and not np.isnan(values).any():  # one value and some gaps are a signal
        return IgnoredColumn(column.name, "constant")
    if isinstance(column, NumberColumn) and _is_named(column.name, _IDENTIFIER_NAME):
        return _identifier(column, values[~np.isnan(values)], cells, hints) or column
    return column


def _identifier(column: Column, present: Array, cells: Cells, hints: Hints) -> Column | None:
    """Choose the kind of whole numbers that are named like an identifier."""
    name, distinct = column.name, len(np.unique(present))
    if len(present) < 5 or (present % 1).any():
        return None
    if distinct >= _NEARLY_ALL * len(present):
        return IgnoredColumn(name, "identifier: so named, and different in each row")
    if _is_named(name, _ROW_LABEL_NAME):
        return IgnoredColumn(name, "identifier: so named, as row labels are")
    if distinct <= 2:
        return None
    use = "quantities; name it in categorical= unless they"
    if _is_named(name, _KEY_NAME):
        column = CategoryColumn.of(name, cells, hints)
        use = "categories; name it in numeric= if they"
    message = (
        f"Column {quoted(name)} is named like an identifier, and its whole numbers repeat. They "
        f"are read as {use} measure something."
    )
    warnings.warn(message, DataWarning, stacklevel=6)
    return replace(column, reason=f"{column.reason}; named like an identifier, and repeated")


def _is_named(name: str, pattern: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    words = " ".join(re.findall(r"[^\W_]+", spaced)).lower()
    if not words and name.strip() not in ("", "#"):
        return False
    return bool(re.fullmatch(pattern, words)) and not _TIME_NAME.search(words)


def _words(name: str, cells: Objects, hints: Hints) -> Column:
    step = len(cells) // _SAMPLE_OF_IDENTIFIERS
    if step > 1 and cells.codes is not None and len(cells.values) >= _NEARLY_ALL * len(cells):
        # Spelling out every identifier would take longer than reading the whole table.
        judged = _words(name, cells[::step], hints)
        if judged.reason in (_UNIQUE, _PROSE):
            return judged
    column = CategoryColumn.of(name, cells, hints)
    counts = column.read(cells, hints).values.counts()
    present = len(cells) - counts.pop(None, 0)
    # Where most rows are empty, having a value at all is a signal.
    if present >= max(5 if _is_named(name, _IDENTIFIER_NAME) else _ENOUGH_ROWS, len(cells) / 2):
        sample = list(counts)[:: max(1, len(counts) // 1000)]
        words = sum(len(level.split()) for level in sample) / len(sample)
        if not cells.declared and words >= 6 and 2 * len(counts) > present:
            return IgnoredColumn(name, _PROSE)
        if len(counts) >= _NEARLY_ALL * present:
            return IgnoredColumn(name, _UNIQUE)
    if not counts or (len(counts) == 1 and present == len(cells)):
        return IgnoredColumn(name, "constant" if counts else "empty")
    return replace(column, reason=counted(len(counts), "level") + column.reason)
