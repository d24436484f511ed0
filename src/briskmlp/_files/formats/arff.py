"""Read Weka's ARFF, dense or sparse. SciPy's reader takes neither strings nor sparse rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from ..._errors import InputError
from ..._messages import counted, quoted
from ..._table.columns import unique_names
from ..lines import numbered_lines
from ..options import Job, check_width
from ..sources import OpenFile

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_FIELD = re.compile(rf"\s*+({_QUOTED}|(?!['\"])[^,]*+)\s*+(,|%.*|$)")
_SPARSE_FIELD = re.compile(rf"\s*+([0-9]{{1,9}})\s++({_QUOTED}|(?!['\"])[^,]*+)\s*+(,|$)")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Cells = list[str | None]


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str  # "numeric", "nominal" or "text"
    omitted: str | None  # what a sparse row means by leaving it out


def read_arff(file: OpenFile, job: Job) -> Iterator[pl.DataFrame]:
    """Yield one frame for each block. Nominal attributes are categorical, even if digits."""
    job.note("format", "Format: ARFF.")
    attributes: list[_Attribute] = []
    in_data = False
    for lines in numbered_lines(file, job):
        rows: dict[int, Cells] = {}
        for number, line in lines:
            try:
                if line.startswith("%"):
                    continue
                if in_data:
                    rows[number] = _row(line, attributes)
                elif line.lower().startswith("@data") and attributes:
                    in_data = True
                elif not line.lower().startswith("@relation"):
                    attributes.append(_attribute(line, job))
            except InputError as error:
                raise InputError(f"{file.name}, line {number:,}: {error}") from None
            check_width(len(attributes), file.name)
        if in_data:
            yield _frame(rows, attributes, file.name)
    if not in_data:
        raise InputError(f"{file.name} has no @data line, so it holds no rows. Is it cut short?")


def _attribute(line: str, job: Job) -> _Attribute:
    declared = _ATTRIBUTE.fullmatch(line)
    if declared is None:
        raise InputError(f"expected '@attribute NAME TYPE' or '@data', not {quoted(line)}.")
    name, kind = _unquoted(declared[1]), declared[2]
    if kind.startswith("{"):
        first = _FIELD.match(kind[1:].rpartition("}")[0])
        return _Attribute(name, "nominal", _cell(first[1]) if first else None)
    if kind.lower().startswith(("numeric", "real", "integer")):
        return _Attribute(name, "numeric", "0")
    if kind.lower().startswith(("string", "date")):
        if order := re.match(r"""(?i:date)\s+['"]?(d|M)""", kind):
            job.declared_day_first = order[1] == "d"
        return _Attribute(name, "text", None)
    raise InputError(
        f"attribute {quoted(name)} has the type {quoted(kind)}. "
        "The types that can be read are numeric, nominal, string and date."
    )


def _row(line: str, attributes: list[_Attribute]) -> Cells:
    if line.startswith("{") and line.endswith("}"):
        return _sparse_row(line[1:-1].strip(), attributes)
    if "," not in line and len(attributes) > 1:
        fields = _WORD.findall(line)
    elif "'" in line or '"' in line:
        fields = [field[1] for field in _fields(line, _FIELD)]
    else:
        fields = re.split(r"\s%", line, maxsplit=1)[0].split(",")
    if len(fields) == len(attributes) + 1 and not fields[-1].strip():
        fields.pop()
    if len(fields) != len(attributes):
        raise InputError(
            f"found {counted(len(fields), 'field')} where the header declares "
            f"{len(attributes):,}. Correct the line."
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


def _frame(rows: dict[int, Cells], attributes: list[_Attribute], source: str) -> pl.DataFrame:
    names = unique_names([attribute.name for attribute in attributes])
    cells = zip(*rows.values(), strict=True) if rows else [()] * len(names)
    columns = []
    for name, attribute, values in zip(names, attributes, cells, strict=True):
        text = pl.Series(name, values, pl.String)
        if attribute.kind == "numeric":
            numbers = text.cast(pl.Int64, strict=False)
            if numbers.null_count() > text.null_count():
                numbers = text.cast(pl.Float64, strict=False)
            for row in (numbers.is_null() & text.is_not_null()).arg_true():
                raise InputError(
                    f"{source}, line {list(rows)[row]:,}: {quoted(name)} is declared numeric, "
                    f"but has {quoted(text[row])}. Correct it, or write ? for a missing value."
                )
            columns.append(numbers)
        else:
            columns.append(text.cast(pl.Categorical) if attribute.kind == "nominal" else text)
    return pl.DataFrame(columns)
