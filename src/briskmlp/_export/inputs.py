"""Each kind of column as an input of the ONNX graph, and the nodes that read it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import quoted
from .._table import zones
from .._table.columns import Column, IgnoredColumn, unique_names
from .._table.features import DAY
from .._table.kinds.categories import CategoryColumn
from .._table.kinds.dates import DateColumn
from .._table.kinds.lists import ListColumn
from .._table.kinds.numbers import NumberColumn, missing_numbers
from .._table.table import Table
from .graph import Graph, Value

_DATES = {
    "datetime": "Seconds since 1970-01-01 00:00 UTC",
    "local_datetime": "Seconds since 1970-01-01 00:00 on the stamp's own clock, without its offset",
    "time": "Seconds since midnight",
}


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
        found = searched(graph, self.name, np.append(-np.inf, moments), 0, len(offsets))
        return graph("Add", self.name, graph("Gather", offsets, found))


@functools.singledispatch
def _input(column: Column, name: str) -> Input:
    raise InputError(
        f"ONNX cannot encode the {column.kind} in {quoted(column.name)}. Fit without that column, "
        "or serve the model with briskmlp.load_predictor."
    )


@_input.register
def _number(column: NumberColumn, name: str) -> Input:
    return Input(name, column, "number", "The number, or NaN if it is missing.")


@_input.register
def _date(column: DateColumn, name: str) -> Input:
    form = "local_datetime" if column.zone == zones.LOCAL else "datetime"
    form = "time" if column.time_of_day else form
    return _DateInput(name, column, form, f"{_DATES[form]}, or NaN if it is missing.")


@_input.register
def _category(column: CategoryColumn, name: str) -> Input:
    meaning = "The level as text, or the empty string if it is missing."
    return Input(name, column, "text", meaning, dtype=object)


@_input.register
def _list(column: ListColumn, name: str) -> Input:
    meaning = "The list's numbers in one row, with NaN for each that is missing."
    return Input(name, column, "list", meaning, column.length)


@_input.register
def _unused(column: IgnoredColumn, name: str) -> Input:
    meaning = "Any text. The model reads no column, so this one only counts the rows."
    return Input(name, column, "unused", meaning, dtype=object)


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


def searched(graph: Graph, values: Value, starts: Array, firsts: Any, counts: Any) -> Value:
    """The last of `starts` that each value has reached, of `counts` from `firsts` in its column.

    A binary search, as comparing with every start would take rows × columns × starts of memory.
    """
    edges, last = graph.constant(starts), graph.constant(np.asarray(firsts + counts - 1, np.int64))
    found = graph("Expand", np.asarray(firsts, np.int64), graph("Shape", values))
    for power in reversed(range(int(np.max(counts) - 1).bit_length())):
        tried = graph("Min", graph("Add", found, np.int64(2**power)), last)
        found = graph("Where", graph("Less", values, graph("Gather", edges, tried)), found, tried)
    return found
