"""Read JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from ..._errors import InputError
from ..lines import numbered_lines
from ..options import Job, check_width
from ..series import from_objects
from ..sources import OpenFile


def read_jsonl(file: OpenFile, job: Job) -> Iterator[pl.DataFrame]:
    """Yield one frame for each block. Nested objects become columns such as `address.city`."""
    job.note("format", "Format: JSON Lines.")
    job.columns_vary = True
    for lines in numbered_lines(file, job):
        rows = [_row(line, f"{file.name}, line {number:,}") for number, line in lines]
        names = dict.fromkeys(name for row in rows for name in row)
        check_width(len(names), file.name)
        columns = [
            from_objects(name.encode(errors="replace").decode(), [row.get(name) for row in rows])
            for name in names
        ]
        yield pl.DataFrame(columns) if columns else pl.DataFrame(height=len(rows))


def _row(line: str, place: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
        if isinstance(row, dict):
            return dict(_flattened(row, ""))
        fault = "it is not an object"
    except (ValueError, RecursionError) as error:
        fault = getattr(error, "msg", "too long or too deeply nested").lower()
    raise InputError(
        f"{place} is not one JSON object ({fault}). JSON Lines has one whole object on each line; "
        "`jq -c '.[]'` makes that from a JSON array."
    )


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value) if isinstance(value, list) else value
