"""Looking up a category's code in the graph, under the spellings that prediction accepts."""

import datetime as dt
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._errors import import_extra
from .._table.cells import Hints, Objects
from .._table.columns import TEXT_MARKERS
from .._table.features import DAY, Category
from .._table.kinds.categories import FRACTION, CategoryColumn
from .._table.kinds.dates import ANY_DATE, DateColumn
from .._table.kinds.numbers import DURATION, TRUTH, NumberColumn
from .graph import Graph, Value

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


def level_codes(graph: Graph, text: Value, category: Category, column: CategoryColumn) -> Value:
    """Look up the codes, int64 (rows,), of trimmed text (rows,)."""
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
        if column.float32 and level and FRACTION.fullmatch(level)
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
        yield from _number_spellings(
            level, form if isinstance(form, NumberColumn) else NumberColumn("")
        )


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
    """`str.strip` for texts (rows, 1). ONNX trims spaces alone, so a loop peels off the rest."""
    cells = _without_spaces(
        graph, graph("Reshape", graph("Concat", *texts, axis=0), np.array([-1]))
    )
    turn = _peeling(f"{cells}/peeling/")
    cells = graph("Loop", np.int64(_MOST_TURNS), _is_padded(graph, cells), cells, body=turn)
    columns = graph("Reshape", cells, np.array([len(texts), -1]))
    # Gather would do, but ONNX Runtime's copies only the first text of a row.
    each = (graph("Slice", columns, *np.array([[at], [at + 1]])) for at in range(len(texts)))
    return [graph("Reshape", column, np.array([-1])) for column in each]


def _without_spaces(graph: Any, cells: Value) -> Value:
    # Splitting no times trims. The extra word keeps one piece a row even if every row is blank.
    words = graph("Concat", cells, np.array(["x"], object), axis=0)
    pieces = graph("Reshape", graph("StringSplit", words, maxsplit=0), np.array([-1]))
    return graph("Slice", pieces, np.array([0]), np.array([-1]))


def _is_padded(graph: Any, cells: Value) -> Value:
    padded = graph("NonZero", graph("RegexFullMatch", cells, pattern=_PADDED))
    return graph("Greater", graph("Size", padded), np.int64(0))


def _peeling(prefix: str) -> Any:
    """The loop's body: mark both ends, and cut out each mark with any white space beside it."""
    onnx = import_extra("onnx", "onnx", "Export to ONNX")
    body, types = onnx.GraphProto(name="peeling"), onnx.TensorProto
    tensor, declare = onnx.numpy_helper.from_array, onnx.helper.make_tensor_value_info

    def graph(operator: str, *arguments: Any, **attributes: Any) -> Value:
        inputs = [
            a if isinstance(a, str) else graph("Constant", value=tensor(np.asarray(a)))
            for a in arguments
        ]
        name = f"{prefix}{len(body.node)}"
        results = [name, f"{name}n"] if operator == "StringSplit" else [name]
        body.node.append(onnx.helper.make_node(operator, inputs, results, **attributes))
        return name

    cuts = [cut for c in _WHITE_SPACE if c != " " for cut in (_EDGE + c, c + _EDGE)] + [_EDGE] * 2
    edge, first, second = (graph("Identity", a) for a in (np.array([_EDGE], object), 0, 1))
    cells = graph("StringConcat", graph("StringConcat", edge, f"{prefix}cells"), edge)
    cells = graph("Concat", cells, np.array(["x".join(cuts)], object), axis=0)  # so all cut in two
    for cut in cuts:
        pieces = graph("StringSplit", cells, delimiter=cut, maxsplit=1)
        cells = graph(
            "StringConcat", *(graph("Gather", pieces, i, axis=1) for i in (first, second))
        )
    cells = _without_spaces(graph, graph("Slice", cells, np.array([0]), np.array([-1])))
    body.input.extend([
        declare(f"{prefix}turn", types.INT64, []),
        declare(f"{prefix}padded", types.BOOL, []),
        declare(f"{prefix}cells", types.STRING, [None]),
    ])  # fmt: skip
    body.output.extend(
        [declare(_is_padded(graph, cells), types.BOOL, []), declare(cells, types.STRING, [None])]
    )
    return body
