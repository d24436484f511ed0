"""A model's background rows in the model file: words in the description, and numbers beside it."""

from typing import Any

import numpy as np

from .._model.shapley.background import MOST_CARRIED_ROWS
from .._table.cells import Objects
from .._table.schema import Schema
from .._table.table import Table
from .container import Tensors
from .fields import OrNull, require

BACKGROUND = {"rows": int, "words": [[OrNull(str)]]}
_NUMBERS = "background/numbers"
_WORDED = ("categorical", "text")


def write_background(schema: Schema, table: Table, tensors: Tensors) -> dict[str, Any]:
    """Its record. The numbers, dates and lists are added to `tensors`, side by side."""
    numbers = [table[column.name] for column in schema.used if column.kind not in _WORDED]
    if numbers:
        tensors[_NUMBERS] = np.column_stack(numbers).astype(np.float64)
    words = [table[column.name].to_array() for column in schema.used if column.kind in _WORDED]
    return {"rows": table.height, "words": words}


def read_background(schema: Schema, record: dict[str, Any], tensors: Tensors) -> Table:
    """`record` has been checked against BACKGROUND. Its array is removed from `tensors`."""
    rows, words = record["rows"], record["words"]
    worded = [column.name for column in schema.used if column.kind in _WORDED]
    others = [column for column in schema.used if column.kind not in _WORDED]
    ends = np.cumsum([0, *(column.length or 1 for column in others)])
    require(0 < rows <= MOST_CARRIED_ROWS, "the background has no rows, or too many")
    numbers = tensors.pop(_NUMBERS, np.zeros((rows, 0)))
    require(
        numbers.shape == (rows, ends[-1]) and list(map(len, words)) == [rows] * len(worded),
        "the background does not have the model's columns",
    )
    require(not np.isinf(numbers).any(), "the background holds infinity")
    columns: dict[str, Any] = {n: Objects(list(own)) for n, own in zip(worded, words, strict=True)}
    for column, start, end in zip(others, ends, ends[1:], strict=False):
        values = np.array(numbers[:, start:end], np.float32 if column.length else np.float64)
        columns[column.name] = values if column.length else values[:, 0]
    return Table({column.name: columns[column.name] for column in schema.used}, rows)
