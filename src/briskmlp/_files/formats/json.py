"""Read JSON Lines, and JSON documents that hold a table."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from types import UnionType
from typing import Any

import numpy as np
import polars as pl

from ..._errors import InputError
from ..._table.columns import default_names, unique_names
from ..._table.inference import looks_like_value
from ..matching import folded
from ..options import MAX_JSON_BYTES, ReadContext, check_width
from ..series import series_of
from ..sources import OpenFile, numbered_lines, utf8_chunks

_SPACE = re.compile(r"\s*")
_FEWEST_ROWS = 10  # that a key needs, once keys are so many that most cells are empty

Record = dict[str, Any]


def read_json_lines(file: OpenFile, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield one frame for each block. Nested objects become columns such as `address.city`."""
    context.note("format", "Format: JSON Lines.")
    blocks = numbered_lines(file, context)
    rows = ([_row(line, f"{file.name}, line {n:,}") for n, line in lines] for lines in blocks)
    return _frames(rows, file.name, context)


def read_json(file: OpenFile, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the table of a document, which is read whole."""
    context.note("format", "Format: JSON.")
    content = bytearray()
    for chunk in utf8_chunks(file, context):
        content += chunk
        if len(content) > MAX_JSON_BYTES:
            raise InputError(
                f"{file.name} is larger than the limit of {MAX_JSON_BYTES // 10**6} MB for a JSON "
                "document. Write it as JSON Lines, with one object on each line."
            )
    try:
        values = list(_values(content.decode().strip()))
        records = _records(values[0] if len(values) == 1 else values, context)
        rows = [dict(_flattened(record, "")) for record in records]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name} is not a table in JSON: {error}.") from error
    return _frames([rows], file.name, context)


def _values(text: str) -> Iterator[Any]:
    """The values that follow one another, as jq prints them."""
    decoder, position = json.JSONDecoder(), 0
    while position < len(text):
        value, position = decoder.raw_decode(text, position)
        position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
        yield value


def _records(document: Any, context: ReadContext) -> list[Record]:
    """The rows of an array, of an object in one of pandas' orients, or of a lone record."""
    if isinstance(document, list):
        if _all(document, dict):
            return document
        if _all(document, list):
            return _named(default_names(len(document[0])), document)
        raise ValueError("its rows must all be objects, or all be arrays")
    if not _all((document.get(column.name, {}) for column in context.columns), dict | list):
        return [document]
    parts = list(document.values())
    if _all([document.get("columns"), document.get("data")], list) and _all(document["data"], list):
        return _named(unique_names([str(name) for name in document["columns"]]), document["data"])
    arrays = [part for part in parts if isinstance(part, list) and part and _all(part, dict)]
    if len(arrays) == 1:  # wrapped, as in {"count": 2, "data": [{...}, {...}]}
        return arrays[0]
    if len(parts) > 1 and _all(parts, list):
        if len(set(map(len, parts))) > 1:
            raise ValueError("its columns differ in length")
        return _named(list(document), zip(*parts, strict=True))
    if parts and _all(parts, dict):  # row labels are numbers or dates, and column names seldom are
        labels = dict.fromkeys(label for part in parts for label in part)
        if all(map(looks_like_value, labels)):
            return _named(list(document), ([part.get(row) for part in parts] for row in labels))
        if all(map(looks_like_value, document)):
            return parts
        if len(parts) > 1 and all(len(part) == len(labels) > 1 for part in parts):
            raise ValueError('rows cannot be told from columns. Write it with orient="records"')
    return [document]


def _all(values: Iterable[Any], kind: type | UnionType) -> bool:
    return all(isinstance(value, kind) for value in values)


def _named(names: list[str], rows: Iterable[Any]) -> list[Record]:
    records = []
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise ValueError(f"row {number:,} has {len(row):,} values, not {len(names):,}")
        records.append(dict(zip(names, row, strict=True)))
    return records


def _row(line: str, place: str) -> Record:
    try:
        row = json.loads(line)
        if isinstance(row, dict):
            return dict(_flattened(row, ""))
        fault = "it is not an object"
    except (ValueError, RecursionError) as error:
        fault = getattr(error, "msg", "too long or too deeply nested").lower()
    raise InputError(
        f"{place} is not one JSON object ({fault}). JSON Lines has one whole object on each line."
    )


def _flattened(record: Record, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value) if isinstance(value, list) else value


def _frames(
    blocks: Iterable[list[Record]], source: str, context: ReadContext
) -> Iterator[pl.DataFrame]:
    """One frame for each block of rows. Ever new keys must not make a square table."""
    context.columns_vary = True
    known: set[str] = set()
    wanted = {*map(folded, context.keep), *(folded(column.name) for column in context.columns)}
    height = values = fewest = 0
    for rows in blocks:
        counts = Counter(name for row in rows for name in row)
        height, values = height + len(rows), values + counts.total()
        if height * len(known.union(counts)) > max(500_000, 100 * values):
            fewest = _FEWEST_ROWS
        known |= {key for key, count in counts.items() if count >= fewest or folded(key) in wanted}
        if not known.issuperset(counts):
            text = f"Left out the keys that under {fewest} rows have, as there are so many."
            context.note("columns", text, warning=True)
        if height * len(known) > max(10_000_000, 500 * values):
            raise InputError(
                f"{source} has {len(known):,} different keys, and each is in very few rows. "
                "Where a key is data, such as an ID, make it the value of one key."
            )
        check_width(len(known), source)
        yield _frame(rows, [name for name in counts if name in known], context)


def _frame(rows: list[Record], names: list[str], context: ReadContext) -> pl.DataFrame:
    found: dict[str, dict[int, Any]] = {name: {} for name in names}
    for number, row in enumerate(rows):
        for name in row.keys() & found.keys():
            found[name][number] = row[name]
    columns = []
    for name, cells in found.items():
        label = name.encode(errors="replace").decode()
        column = series_of(label, [*cells.values(), None], context.options.decimal)
        places = np.full(len(rows), len(cells))
        places[list(cells)] = np.arange(len(cells))
        columns.append(column.gather(places))
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=len(rows))
