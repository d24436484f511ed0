"""Read Weka's ARFF, dense or sparse. SciPy's reader takes neither strings nor sparse rows."""

import datetime as dt
import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from ..._errors import InputError
from ..._messages import counted, quoted
from ..._table.columns import unique_names
from ..matching import kept_names
from ..options import ReadContext, check_width
from ..series import series_of
from ..sources import OpenFile, numbered_lines

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_FIELD = re.compile(rf"\s*+({_QUOTED}|(?!['\"])[^,]*+)\s*+(,|$)")
_SPARSE_FIELD = re.compile(r"\s*+([0-9]{1,9})\s" + _FIELD.pattern)
_WORD = re.compile(rf"{_QUOTED}|\S+")
_BEFORE_COMMENT = re.compile(rf"(?:(?<!\w)(?:{_QUOTED})|[^%])*+")
_WEIGHT = re.compile(r"[,\s]\s*\{\s*([0-9.eE+-]+)\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's date patterns as strptime's. A letter alone stands for a run of any other length.
_DATE_FIELDS = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"},
    **{"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"},
    **{"X": "%z", "Z": "%z", "z": "%Z"},
}

Cells = list[str | None]


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str  # "numeric", "nominal", "date" or "text"
    omitted: str | None  # what a sparse row means by leaving it out
    date_format: str = ""  # for strptime


def read_arff(file: OpenFile, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield one frame for each block. Nominal attributes are categorical, even if digits."""
    context.note("format", "Format: ARFF.")
    attributes: list[_Attribute] = []
    in_data = False
    for lines in numbered_lines(file, context):
        rows: dict[int, Cells] = {}
        for number, line in lines:
            try:
                if "%" in line:
                    line = _BEFORE_COMMENT.findall(line)[0].rstrip()
                if not line:
                    continue
                if in_data:
                    rows[number] = _row(line, attributes)
                elif line.lower().startswith("@data") and attributes:
                    in_data = True
                elif not line.lower().startswith("@relation"):
                    attributes.append(_attribute(line))
            except InputError as error:
                raise InputError(f"{file.name}, line {number:,}: {error}") from None
            check_width(len(attributes), file.name)
        if in_data:
            yield _frame(rows, attributes, file.name, context)
    if not in_data:
        raise InputError(f"{file.name} has no @data line, so it holds no rows. Is it cut short?")


def _attribute(line: str) -> _Attribute:
    declared = _ATTRIBUTE.fullmatch(line)
    if declared is None:
        raise InputError(f"expected '@attribute NAME TYPE' or '@data', not {quoted(line)}.")
    name, kind = _unquoted(declared[1]), declared[2]
    if kind.startswith("{"):
        first = _FIELD.match(kind[1:].rpartition("}")[0])
        return _Attribute(name, "nominal", _cell(first[1]) if first else None)
    if kind.lower().startswith(("numeric", "real", "integer")):
        return _Attribute(name, "numeric", "0")
    if kind.lower().startswith("date") and (pattern := _unquoted(kind[4:].strip())):
        return _Attribute(name, "date", None, _date_format(pattern))
    if kind.lower().startswith(("string", "date")):  # such dates are in ISO 8601
        return _Attribute(name, "text", None)
    raise InputError(
        f"attribute {quoted(name)} has the type {quoted(kind)}. "
        "The types that can be read are numeric, nominal, string and date."
    )


def _date_format(pattern: str) -> str:
    def translated(part: re.Match[str]) -> str:
        if not part[1]:
            return part[0].strip("'").replace("%", "%%") or "'"
        if part[1] not in _DATE_FIELDS:
            raise InputError(
                f"{quoted(part[0])} in the date format {quoted(pattern)} cannot be read. "
                "Declare the attribute as a string."
            )
        return _DATE_FIELDS.get(part[0], _DATE_FIELDS[part[1]])

    return re.sub(r"([A-Za-z])\1*|'[^']*'|%", translated, pattern)


def _row(line: str, attributes: list[_Attribute]) -> Cells:
    if line.endswith("}") and (weight := _WEIGHT.search(line, max(len(line) - 100, 0))):
        if not re.fullmatch(r"1(\.0*)?", weight[1]):
            raise InputError(
                f"the row has the weight {{{weight[1]}}}, and ARFF's row weights are not read. "
                "Make them a numeric attribute, and name it with --weight."
            )
        line = line[: weight.start()].rstrip(", \t")
    if line.startswith("{") and line.endswith("}"):
        return _sparse_row(line[1:-1].strip(), attributes)
    if "," not in line and len(attributes) > 1:
        fields = _WORD.findall(line)
    elif "'" in line or '"' in line:
        fields = [field[1] for field in _fields(line, _FIELD)]
    else:
        fields = line.split(",")
    if len(fields) == len(attributes) + 1 and not fields[-1].strip():
        fields.pop()
    if len(fields) != len(attributes):
        raise InputError(
            f"found {counted(len(fields), 'field')} where the header declares "
            f"{len(attributes):,}. Correct the line, and quote any value that has a comma or a %."
        )
    return [_cell(field) for field in fields]


def _sparse_row(text: str, attributes: list[_Attribute]) -> Cells:
    row = [attribute.omitted for attribute in attributes]
    for field in _fields(text, _SPARSE_FIELD) if text else ():
        if int(field[1]) >= len(row):
            raise InputError(f"there is no attribute {field[1]}; they run up to {len(row) - 1}.")
        row[int(field[1])] = _cell(field[2])
    return row


def _fields(text: str, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    position = 0
    while field := pattern.match(text, position):
        yield field
        if field.groups()[-1] != ",":
            return
        position = field.end()
    raise InputError(f"cannot read {quoted(text[position:])}. Check its quotes and commas.")


def _cell(field: str) -> str | None:
    field = field.strip()
    return None if field in ("?", "") else _unquoted(field)


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])


def _frame(
    rows: dict[int, Cells], attributes: list[_Attribute], source: str, context: ReadContext
) -> pl.DataFrame:
    names = unique_names([attribute.name for attribute in attributes])
    # ARFF's decimal mark is the point, so its numbers are not left to be read with a comma.
    as_written = set() if context.options.decimal == "," else kept_names(names, context)
    cells = zip(*rows.values(), strict=True) if rows else [()] * len(names)
    columns = []
    for name, attribute, values in zip(names, attributes, cells, strict=True):
        text = pl.Series(name, values, pl.String)
        column = _declared_type(text, attribute)
        for row in (column.is_null() & text.is_not_null()).arg_true():
            declared = "numeric" if attribute.kind == "numeric" else "a date of another format"
            raise InputError(
                f"{source}, line {list(rows)[row]:,}: {quoted(name)} is declared {declared}, "
                f"but has {quoted(text[row])}. Correct it, or write ? for a missing value."
            )
        rounded = column.dtype.is_float() and text.str.contains("^-?[0-9]{16,}$").any()
        keeps_text = rounded or (attribute.kind == "numeric" and name in as_written)
        columns.append(text if keeps_text else column)
    return pl.DataFrame(columns)


def _declared_type(text: pl.Series, attribute: _Attribute) -> pl.Series:
    """The column in its declared type, with null where the text does not fit that."""
    if attribute.kind == "numeric":
        whole = text.cast(pl.Int64, strict=False)
        fits = whole.null_count() == text.null_count()
        return whole if fits else text.cast(pl.Float64, strict=False)
    if attribute.kind != "date":
        return text.cast(pl.Categorical) if attribute.kind == "nominal" else text
    layout = attribute.date_format
    moments = series_of(text.name, [_moment(cell, layout) for cell in text])
    moments = moments.cast(pl.Datetime("us", "UTC" if "%z" in layout.lower() else None))
    return moments if re.search("%[yYmbBdj]", layout) else moments.dt.time()


def _moment(cell: str | None, layout: str) -> dt.datetime | None:
    try:
        return dt.datetime.strptime(cell, layout) if cell else None
    except (ValueError, re.error):
        return None
