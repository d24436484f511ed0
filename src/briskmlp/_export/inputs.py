"""Each kind of column as an input of the ONNX graph, and the nodes that read it."""

import datetime as dt
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import quoted
from .._table import zones
from .._table.cells import Hints, Objects
from .._table.columns import TEXT_MARKERS, Column, IgnoredColumn, unique_names
from .._table.features import DAY, Category
from .._table.kinds.categories import FRACTION, CategoryColumn
from .._table.kinds.dates import ANY_DATE, DateColumn
from .._table.kinds.lists import ListColumn
from .._table.kinds.numbers import DURATION, TRUTH, NumberColumn, missing_numbers
from .._table.table import Table
from .graph import Graph, Value

_DATES = {
    "datetime": "Seconds since 1970-01-01 00:00 UTC",
    "local_datetime": "Seconds since 1970-01-01 00:00 on the stamp's own clock, without its offset",
    "time": "Seconds since midnight",
}
_WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))
_PADDED = f"(?s)[{_WHITE_SPACE}].*|.*[{_WHITE_SPACE}]"
_EDGE = "\uffff"  # not a character, so it can mark the ends of any text
_MOST_TURNS = 1000
_FRACTION = r"-?[0-9]{1,7}(\.[0-9]{1,30}([eE]-[0-2]?[0-9])?|[eE]-[0-2]?[0-9])"  # fits a float32
_DAYS = (
    *("{0.year}-{0:%m-%d}", "{0.year}/{0:%m/%d}", "{0:%d/%m/%Y}", "{0:%m/%d/%Y}", "{0:%d.%m.%Y}"),
    *("{0.day}/{0.month}/{0.year}", "{0.month}/{0.day}/{0.year}", "{0:%d-%m-%Y}", "{0:%d-%b-%Y}"),
    *("{0:%d/%m/%y}", "{0:%m/%d/%y}", "{0:%d-%b-%y}", "{0.day} {0:%b %Y}", "{0.day} {0:%B %Y}"),
    *("{0:%b} {0.day}, {0.year}", "{0:%B} {0.day}, {0.year}", "{0:%Y-%m}", "{0:%b %Y}"),
    *("{0:%B %Y}", "{0:%b-%Y}"),
)


@dataclass(frozen=True)
class Input:
    """A column of numbers as the caller gives it: (rows, width), with NaN for missing."""

    name: str
    column: Any
    form: str
    meaning: str
    width: int = 1
    dtype: type = np.float64

    def describe(self) -> dict[str, str]:
        column, form = self.column.name, self.form
        return {"name": self.name, "column": column, "form": form, "meaning": self.meaning}

    def feed(self, table: Table) -> Array:
        """What a caller would give for these rows."""
        if self.dtype is not object:
            return table[self.column.name].astype(np.float64).reshape(table.height, self.width)
        texts = table[self.column.name].to_array() if table.columns else [None] * table.height
        return np.array([text or "" for text in texts], object)[:, None]

    def values(self, graph: Graph) -> Value:
        """The input as `Column.read` would give it: here, with markers such as -200 as NaN."""
        values, markers = self.name, np.array(missing_numbers(self.column.missing))
        with np.errstate(over="ignore"):  # a caller may have widened them from float32
            for marker in np.union1d(markers, markers.astype(np.float32)):
                values = graph("Where", graph("Equal", values, marker), np.float64("nan"), values)
        return values


class _DateInput(Input):
    """Seconds, which the graph turns from UTC to the zone of training if that had a name."""

    @property
    def _zone(self) -> str:
        return self.column.zone if self.form == "datetime" else ""

    def feed(self, table: Table) -> Array:
        seconds = super().feed(table)
        return zones.in_utc(seconds, self._zone) if self._zone else seconds

    def values(self, graph: Graph) -> Value:
        if not self._zone:
            return modulo(graph, self.name, DAY) if self.column.time_of_day else self.name
        moments, offsets = zones.transitions(self._zone)
        starts = graph.constant(np.append(-np.inf, moments))
        found = searched(graph, self.name, starts, 0, len(offsets))
        return graph("Add", self.name, graph("Gather", offsets, found))


def _input(column: Column, name: str) -> Input:
    match column:
        case NumberColumn():
            return Input(name, column, "number", "The number, or NaN if it is missing.")
        case DateColumn():
            form = "local_datetime" if column.zone == zones.LOCAL else "datetime"
            form = "time" if column.time_of_day else form
            return _DateInput(name, column, form, f"{_DATES[form]}, or NaN if it is missing.")
        case CategoryColumn():
            meaning = "The level as text, or the empty string if it is missing."
            return Input(name, column, "text", meaning, dtype=object)
        case ListColumn():
            meaning = "The list's numbers in one row, with NaN for each that is missing."
            return Input(name, column, "list", meaning, column.length)
        case IgnoredColumn():
            meaning = "Any text. The model reads no column, so this one only counts the rows."
            return Input(name, column, "unused", meaning, dtype=object)
    raise InputError(
        f"ONNX cannot encode the {column.kind} in {quoted(column.name)}. Fit without that column "
        "(leave it out of text= or --text), or serve the model with briskmlp.load_predictor."
    )


def inputs_for(columns: Sequence[Column]) -> list[Input]:
    """An input for each used column, under its name unless that is empty or holds a NUL."""
    used = [column for column in columns if not isinstance(column, IgnoredColumn)] or columns[:1]
    ordered = sorted(used, key=lambda column: not column.name or "\0" in column.name)
    spelled = unique_names([column.name.replace("\0", "_") or "unnamed" for column in ordered])
    names = dict(zip(ordered, spelled, strict=True))
    return [_input(column, names[column]) for column in used]


def modulo(graph: Graph, values: Value, period: float) -> Value:
    """A remainder that is never negative, whereas ONNX's has the sign of a date before 1970."""
    rest = graph("Mod", values, np.float64(period), fmod=1)
    is_negative = graph("Less", rest, np.float64(0))
    return graph("Where", is_negative, graph("Add", rest, np.float64(period)), rest)


def searched(graph: Graph, values: Value, starts: Value, firsts: Any, counts: Any) -> Value:
    """The last of `starts` that each value has reached, of `counts` from `firsts` in its column.

    A binary search, as comparing with every start would take rows × columns × starts of memory.
    """
    last = graph.constant(np.asarray(firsts + counts - 1, np.int64))
    found = graph("Expand", np.asarray(firsts, np.int64), graph("Shape", values))
    for power in reversed(range(int(np.max(counts) - 1).bit_length())):
        tried = graph("Min", graph("Add", found, np.int64(2**power)), last)
        found = graph("Where", graph("Less", values, graph("Gather", starts, tried)), found, tried)
    return found


def level_codes(graph: Graph, text: Value, category: Category, column: CategoryColumn) -> Value:
    """Look up the codes, int64 (rows,), of trimmed text (rows,)."""
    codes = graph.looked_up(text, "strings", _code_table(category, column), category.unseen_code)
    fractions = {
        float(np.float32(level)): code
        for level, code in category.code_of.items()
        if column.float32 and level and FRACTION.fullmatch(level)
    }
    if not fractions:
        return codes
    # Floats of both widths have too many spellings to list, so they are looked up by value.
    is_number = graph("RegexFullMatch", text, pattern=_FRACTION)
    numbers = graph.cast(graph("Where", is_number, text, np.array("0", object)), np.float32)
    found = graph.looked_up(numbers, "floats", fractions, -1)
    is_listed = graph("Not", graph("Equal", codes, np.int64(category.unseen_code)))
    return graph("Where", graph("Or", is_listed, graph("Less", found, np.int64(0))), codes, found)


def _code_table(category: Category, column: CategoryColumn) -> dict[str, int]:
    """List the likely spellings of each level with its code, as ONNX cannot rewrite text."""
    own = {level: code for level, code in category.code_of.items() if level is not None}
    seeds = [*own, *TEXT_MARKERS, *column.missing, *(("0", "1") if column.boolean else ())]
    others = sorted({other for seed in seeds for other in _spellings(seed, column)} - own.keys())
    # Training's conventions hold, whatever a list of so many spellings suggests.
    hints = Hints(getattr(column.scalar, "decimal", ""), getattr(column.scalar, "day_first", None))
    codes = category.codes(column.read(Objects(others), hints).values)
    table = dict(zip(others, codes.tolist(), strict=True)) | own
    known = {text: code for text, code in table.items() if code != category.unseen_code}
    return known | {"": category.code_of.get(None, category.unseen_code)}


def _spellings(level: str, column: CategoryColumn) -> Iterator[str]:
    yield level
    if level.lower() in TRUTH:
        yield from (level.lower(), level.upper(), level.title())
    if " " in level:
        yield level.replace(" ", "\xa0")
    yield unicodedata.normalize("NFD", level)
    if isinstance(form := column.scalar, DateColumn) and (moment := ANY_DATE.parse(level)):
        yield from _date_spellings(moment[0], form)
    whole, _, fraction = level.partition(".")
    if (whole.removeprefix("-") + fraction).replace("e-", "", 1).isdecimal() and level.isascii():
        number_form = form if isinstance(form, NumberColumn) else NumberColumn("")
        yield from _number_spellings(level, number_form)


def _number_spellings(level: str, column: NumberColumn) -> Iterator[str]:
    try:
        number = float(level)
    except ValueError:
        return
    with np.errstate(over="ignore"):
        yield from (str(number), str(np.float32(number)))
    if column.unit == DURATION and abs(number) < 1e13:
        span = dt.timedelta(seconds=number)
        clock = str(span - dt.timedelta(span.days)).zfill(15 if span.microseconds else 8)
        yield from (str(span), f"{span.days} days {'+' * (span.days < 0)}{clock}")  # as pandas does
    whole, _, fraction = level.partition(".")
    marks = str.maketrans({".": column.decimal or ".", ",": column.thousands})
    grouped = f"{int(whole):,}" if column.thousands and whole[1:].isdecimal() else whole
    for start in {whole, whole.lstrip("0") or "0", grouped}:
        for decimals in range(len(fraction), max(len(fraction), 2) + 1):
            text = f"{start}.{fraction.ljust(decimals, '0')}".removesuffix(".")
            yield from (text, text := text.translate(marks))
            for symbol in column.symbols or ():
                yield from (symbol + text, text + symbol, f"{text} {symbol}")
    if "%" in (column.symbols or ()):
        for digits in ".10g", ".1f", ".2f":
            yield f"{100 * number:{digits}}%".translate(marks)


def _date_spellings(seconds: float, column: DateColumn) -> Iterator[str]:
    moment = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=seconds)
    clocks = ("", " {0:%H:%M}", " {0:%H:%M:%S}") if seconds % DAY else ("",)
    yield from ((day + clock).format(moment) for day in _DAYS for clock in clocks)
    if not 1 < moment.year < 9999:
        return
    zones = [dt.timezone(dt.timedelta(minutes=minutes)) for minutes in {0, *column.offsets}]
    for stamp in moment, *(moment.replace(tzinfo=dt.UTC).astimezone(zone) for zone in zones):
        for precision in "minutes", "seconds", "milliseconds", "microseconds":
            for text in stamp.isoformat(" ", precision), stamp.isoformat("T", precision):
                yield from (text, text.replace("+00:00", "Z"))
    yield moment.isoformat("T", "microseconds") + "000"  # NumPy's nanoseconds


def trimmed(graph: Graph, texts: Sequence[Value]) -> list[Value]:
    """Strip texts (rows, 1) as Python does. ONNX trims only spaces; a loop peels off the rest."""
    cells = graph("Reshape", graph("Concat", *texts, axis=0), np.array([-1]))
    cells = _without_spaces(graph, cells)
    turn = _peeling(f"{cells}/peeling/")
    cells = graph("Loop", np.int64(_MOST_TURNS), _is_padded(graph, cells), cells, body=turn)
    columns = graph("Reshape", cells, np.array([len(texts), -1]))
    # Gather would do, but ONNX Runtime's copies only the first text of a row.
    each = (graph("Slice", columns, *np.array([[at], [at + 1]])) for at in range(len(texts)))
    return [graph("Reshape", column, np.array([-1])) for column in each]


def _without_spaces(graph: Graph, cells: Value) -> Value:
    # Splitting no times trims. The extra word keeps one piece a row even if every row is blank.
    words = graph("Concat", cells, np.array(["x"], object), axis=0)
    pieces = graph("Reshape", graph("StringSplit", words, maxsplit=0), np.array([-1]))
    return graph("Slice", pieces, np.array([0]), np.array([-1]))


def _is_padded(graph: Graph, cells: Value) -> Value:
    padded = graph("NonZero", graph("RegexFullMatch", cells, pattern=_PADDED))
    return graph("Greater", graph("Size", padded), np.int64(0))


def _peeling(prefix: str) -> Any:
    """The loop's body: mark both ends, and cut out each mark with any white space beside it."""
    graph, inputs = Graph((), prefix), [prefix + name for name in ("turn", "padded", "cells")]
    cuts = [cut for c in _WHITE_SPACE if c != " " for cut in (_EDGE + c, c + _EDGE)] + [_EDGE] * 2
    edge, sides = np.array([_EDGE], object), list(map(graph.constant, np.arange(2)))
    cells = graph("StringConcat", graph("StringConcat", edge, inputs[-1]), edge)
    cells = graph("Concat", cells, np.array(["x".join(cuts)], object), axis=0)  # so all cut in two
    for cut in cuts:
        pieces = graph("StringSplit", cells, delimiter=cut, maxsplit=1)
        cells = graph("StringConcat", *(graph("Gather", pieces, i, axis=1) for i in sides))
    cells = _without_spaces(graph, graph("Slice", cells, np.array([0]), np.array([-1])))
    return graph.as_loop_body(inputs, [_is_padded(graph, cells), cells])
