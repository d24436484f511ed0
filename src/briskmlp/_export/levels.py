"""Looking up a category's code in the graph, under the spellings that prediction accepts."""

import datetime as dt
import unicodedata
from collections.abc import Iterator

import numpy as np

from .._model.encoder import Category
from .._table.cells import Objects
from .._table.columns import DURATION, TEXT_MARKERS, Column, Hints
from .._table.kinds import categories, dates
from .._table.kinds.numbers import TRUTH
from .graph import Graph, Value

_FRACTION = r"-?[0-9]{1,7}(\.[0-9]{1,30}([eE]-[0-2]?[0-9])?|[eE]-[0-2]?[0-9])"  # fits a float32
_DAYS = (
    *("{0.year}-{0:%m-%d}", "{0.year}/{0:%m/%d}", "{0:%d/%m/%Y}", "{0:%m/%d/%Y}", "{0:%d.%m.%Y}"),
    *("{0.day}/{0.month}/{0.year}", "{0.month}/{0.day}/{0.year}", "{0:%d-%m-%Y}", "{0:%d-%b-%Y}"),
    *("{0:%d/%m/%y}", "{0:%m/%d/%y}", "{0:%d-%b-%y}", "{0.day} {0:%b %Y}", "{0.day} {0:%B %Y}"),
    *("{0:%b} {0.day}, {0.year}", "{0:%B} {0.day}, {0.year}", "{0:%Y-%m}", "{0:%b %Y}"),
    *("{0:%B %Y}", "{0:%b-%Y}"),
)


def level_codes(graph: Graph, text: Value, category: Category, column: Column) -> Value:
    """int64 (rows,) from trimmed text (rows,)."""
    table = _code_table(category, column)
    codes = graph(
        "LabelEncoder",
        text,
        keys_strings=list(table),
        values_int64s=list(table.values()),
        default_int64=category.unseen_code,
    )
    fractions = {
        float(np.float32(level)): code
        for level, code in category.code_of.items()
        if column.float32 and level and categories.FRACTION.fullmatch(level)
    }
    if not fractions:
        return codes
    # Floats of both widths have too many spellings to list, so they are looked up by value.
    is_number = graph("RegexFullMatch", text, pattern=_FRACTION)
    numbers = graph.cast(graph("Where", is_number, text, np.array("0", object)), np.float32)
    found = graph(
        "LabelEncoder",
        numbers,
        keys_floats=list(fractions),
        values_int64s=list(fractions.values()),
        default_int64=-1,
    )
    is_listed = graph("Not", graph("Equal", codes, np.int64(category.unseen_code)))
    return graph("Where", graph("Or", is_listed, graph("Less", found, np.int64(0))), codes, found)


def _code_table(category: Category, column: Column) -> dict[str, int]:
    """ONNX cannot rewrite text, so likely spellings are listed with the encoder's codes."""
    own = {level: code for level, code in category.code_of.items() if level is not None}
    seeds = [*own, *TEXT_MARKERS, *column.missing, *(("0", "1") if column.boolean else ())]
    others = sorted({other for seed in seeds for other in _spellings(seed, column)} - own.keys())
    hints = Hints(decimal=column.decimal, day_first=column.day_first)  # not what the list suggests
    codes = category.codes(categories.read(Objects(others), column, hints).values)
    table = dict(zip(others, codes.tolist(), strict=True)) | own
    known = {text: code for text, code in table.items() if code != category.unseen_code}
    return known | {"": category.code_of.get(None, category.unseen_code)}


def _spellings(level: str, column: Column) -> Iterator[str]:
    yield level
    if level.lower() in TRUTH:
        yield from (level.lower(), level.upper(), level.title())
    if " " in level:
        yield level.replace(" ", "\xa0")
    yield unicodedata.normalize("NFD", level)
    if column.day_first is not None and (moment := dates.parse_date(level)):
        yield from _date_spellings(moment[0], column)
    whole, _, fraction = level.partition(".")
    if (whole.removeprefix("-") + fraction).replace("e-", "", 1).isdecimal() and level.isascii():
        yield from _number_spellings(level, column)


def _number_spellings(level: str, column: Column) -> Iterator[str]:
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


def _date_spellings(seconds: float, column: Column) -> Iterator[str]:
    moment = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=seconds)
    clocks = ("", " {0:%H:%M}", " {0:%H:%M:%S}") if seconds % dates.DAY else ("",)
    yield from ((day + clock).format(moment) for day in _DAYS for clock in clocks)
    if not 1 < moment.year < 9999:
        return
    zones = [dt.timezone(dt.timedelta(minutes=minutes)) for minutes in {0, *column.offsets}]
    for stamp in moment, *(moment.replace(tzinfo=dt.UTC).astimezone(zone) for zone in zones):
        for precision in "minutes", "seconds", "milliseconds", "microseconds":
            for text in stamp.isoformat(" ", precision), stamp.isoformat("T", precision):
                yield from (text, text.replace("+00:00", "Z"))
    yield moment.isoformat("T", "microseconds") + "000"  # NumPy's nanoseconds
