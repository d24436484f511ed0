"""What a tabular graph asks of its caller: one input for each column, and how to fill it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._table import zones
from .._table.columns import Column, unique_names
from .._table.table import Table
from .graph import Graph, Value

_MEANINGS = {
    "number": "The number, or NaN if it is missing.",
    "text": "The level as text, or the empty string if it is missing.",
    "datetime": "Seconds since 1970-01-01 00:00 UTC, or NaN if it is missing.",
    "local_datetime": "Seconds since 1970-01-01 00:00 on the stamp's own clock, with its offset "
    "left out, or NaN if it is missing.",
    "time": "Seconds since midnight, or NaN if it is missing.",
    "list": "The list's numbers in one row, with NaN for each that is missing.",
    "unused": "Any text. The model reads no column, so this one only counts the rows.",
}
_FORMS = {
    "numeric": "number",
    "categorical": "text",
    "datetime": "datetime",
    "list": "list",
    "ignored": "unused",
}


@dataclass(frozen=True)
class Input:
    name: str
    column: Column

    @property
    def form(self) -> str:
        form = _FORMS[self.column.kind]
        if form == "datetime" and self.column.time_of_day:
            return "time"
        return "local_datetime" if self.column.zone == zones.LOCAL else form

    @property
    def zone(self) -> str:
        """The zone to which the graph turns this input from UTC, if any."""
        return self.column.zone or "" if self.form == "datetime" else ""

    def on_training_clock(self, graph: Graph) -> Value:
        """The input (rows, 1), moved as `zones.offsets_at` says."""
        if not self.zone:
            return self.name
        moments, offsets = zones.transitions(self.zone)
        starts, found = graph.constant(np.append(-np.inf, moments)), graph.constant(np.int64(0))
        for power in reversed(range(len(moments).bit_length())):  # a binary search
            tried = graph("Min", graph("Add", found, np.int64(2**power)), np.int64(len(moments)))
            found = graph(
                "Where", graph("Less", self.name, graph("Gather", starts, tried)), found, tried
            )
        return graph("Add", self.name, graph("Gather", offsets, found))

    @property
    def dtype(self) -> type:
        return object if self.form in ("text", "unused") else np.float64

    @property
    def width(self) -> int:
        return self.column.length or 1

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.form]

    def describe(self) -> dict[str, str]:
        column, form = self.column.name, self.form
        return {"name": self.name, "column": column, "form": form, "meaning": self.meaning}

    def feed(self, table: Table) -> Array:
        """(rows, width)."""
        if self.form == "unused":
            return np.full((table.height, 1), "", object)
        values = table[self.column.name]
        if self.form == "text":
            return values.per_row(np.array([text or "" for text in values.values], object))[:, None]
        values = zones.in_utc(values, self.zone) if self.zone else values
        return values.astype(np.float64).reshape(table.height, self.width)


def inputs_for(columns: Sequence[Column]) -> list[Input]:
    """Inputs are named as their columns, but ONNX allows neither an empty name nor a NUL."""
    used = [column for column in columns if column.kind != "ignored"] or [columns[0]]
    usable = [column.name for column in used if column.name and "\0" not in column.name]
    others = [column.name for column in used if not column.name or "\0" in column.name]
    spelled = unique_names(usable + [name.replace("\0", "_") or "unnamed" for name in others])
    names = dict(zip(usable + others, spelled, strict=True))
    return [Input(names[column.name], column) for column in used]
