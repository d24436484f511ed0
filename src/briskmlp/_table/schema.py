"""The schema: each column's kind and form. Fit, predict, the model file and ONNX all read it."""

import difflib
import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._errors import InputError, require
from .._messages import counted, listing, quoted, suggestion
from .cells import NO_HINTS, OneRow, RawTable, row_name
from .columns import Column, IgnoredColumn, Reading, unique_names
from .containers import with_nested_fields
from .features import Derivation
from .table import ColumnWarning, Table

_MOST_CHECKED_KEYS = 100
_NUMBERED = re.compile(r"(?:x|column_)?([0-9]+)")  # how NumPy's, pandas' and Polars' labels appear


@dataclass(frozen=True)
class Schema:
    """The columns of the training table."""

    columns: tuple[Column, ...]
    named: bool = True  # training's columns had names of their own

    @functools.cached_property
    def used(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if not isinstance(column, IgnoredColumn))

    @functools.cached_property
    def _used_names(self) -> frozenset[str]:
        return frozenset(column.name for column in self.used)

    @functools.cached_property
    def _dotted_names(self) -> frozenset[str]:
        return frozenset(name for name in self._used_names if "." in name)

    def new_names(self, derived: Sequence[Derivation], wanted: list[str]) -> tuple[str, ...]:
        """Names for derived columns, which neither an input nor another derived column has."""
        taken = [column.name for column in self.columns] + [n for d in derived for n in d.names]
        return tuple(unique_names(taken + wanted)[len(taken) :])

    def validate(self) -> None:
        names = {column.name for column in self.columns}
        require(0 < len(names) == len(self.columns), "columns are absent or share a name")

    def read(self, raw: RawTable, owner: str = "the model") -> Table:
        """Read the used columns as their kinds. A stray value is missing, with a warning."""
        if self._dotted_names and raw.named and (absent := self._dotted_names - set(raw.names)):
            raw = with_nested_fields(raw, sorted(absent))
        positions, data_warnings = self.positions_in(raw, owner)
        columns: dict[str, Any] = {}
        conventions: dict[str, tuple[object, bool]] = {}
        row = raw.cells_at.values if isinstance(raw.cells_at, OneRow) else ()
        is_quick = row and raw.hints is NO_HINTS
        for column in self.used:
            position = positions[column.name]
            if is_quick and (values := column.read_one(row[position])) is not None:
                columns[column.name] = values
                continue
            reading = read_column(raw, position, column)
            columns[column.name] = reading.values
            if reading.strays and column.refuses_strays:
                raise InputError(
                    f"Column {quoted(column.name)} cannot be read: {first_stray(reading, raw)}. "
                    "Give every row such a value, or a missing one."
                )
            if reading.strays:
                rows, detail = sum(reading.strays.values()), first_stray(reading, raw)
                data_warnings.append(ColumnWarning(column.name, "stray", rows, detail))
            if doubt := reading.doubt.strip():
                data_warnings.append(ColumnWarning(column.name, "doubt", raw.height, doubt))
            if reading.convention:
                conventions[column.name] = reading.convention
        return Table(columns, raw.height, tuple(data_warnings), conventions)

    def positions_in(self, raw: RawTable, owner: str) -> tuple[dict[str, int], list[ColumnWarning]]:
        """Find the columns by label, or by position where one side has no labels."""
        positions = dict(zip(raw.names, itertools.count()))
        if raw.named and positions.keys() >= self._used_names:
            return positions, self._misspelt_keys(raw) if raw.partial_keys else []
        absent = [column.name for column in self.used if column.name not in positions]
        in_order = not (self.named and raw.named)
        if absent:  # the label 0 may have become "0", or the other way round
            labels = filter(None, map(_NUMBERED.fullmatch, positions))
            numbered = {label[1]: positions[label[0]] for label in labels}
            for name in absent:
                if (number := _NUMBERED.fullmatch(name)) and number[1] in numbered:
                    positions[name] = numbered[number[1]]
            absent = [name for name in absent if name not in positions]
        if (absent or not raw.named) and in_order and len(raw.names) != len(self.columns):
            if absent or not self.named:
                raise InputError(
                    f"X has {len(raw.names)} features, but {owner} is expecting "
                    f"{len(self.columns)} features as input."
                )
        elif absent and in_order:
            sides = ("X", "training") if raw.named else ("Training", "X")
            text = "{}'s columns have names and {}'s have none, so they are matched in order."
            places = {column.name: position for position, column in enumerate(self.columns)}
            return places, [ColumnWarning("", "doubt", raw.height, text.format(*sides))]
        if absent:
            spare = sorted(set(raw.names).difference(column.name for column in self.columns))
            raise InputError(
                f"{raw.source or 'The data'} lacks {counted(len(absent), 'column')} that the model "
                f"was trained on: {listing(absent, 10)}. "
                + (suggestion(absent[0], spare) or "Add what is missing, even if it is empty.")
            )
        return positions, []

    def _misspelt_keys(self, raw: RawTable) -> list[ColumnWarning]:
        """Warn of records that lack a column's key, and have one much like it."""
        unknown = raw.partial_keys.difference(column.name for column in self.columns)
        found, lacking = [], {key.casefold(): key for key in raw.partial_keys & self._used_names}
        for key in sorted(unknown)[:_MOST_CHECKED_KEYS]:
            for close in difflib.get_close_matches(key.casefold(), lacking, n=1, cutoff=0.65):
                name = lacking[close]
                pairs = zip(*(raw[each].objects().to_array() for each in (key, name)), strict=True)
                if rows := sum(given is not None and own is None for given, own in pairs):
                    text = (
                        f"Column {quoted(name)} is read as missing in {counted(rows, 'record')} "
                        f"with the key {quoted(key)} in its place. Is that misspelt?"
                    )
                    found.append(ColumnWarning(name, "doubt", rows, text))
        return found


def read_column(raw: RawTable, position: int, column: Column) -> Reading:
    if markers := [marker for marker in raw.hints.missing if marker not in column.missing]:
        column = replace(column, missing=(*column.missing, *markers))
    return column.read(raw.cells_at(position), raw.hints)


def read_strictly(raw: RawTable, column: Column) -> Reading:
    """Read a column that may have no strays: a target, weights, or one that was called numeric."""
    reading = read_column(raw, raw.names.index(column.name), column)
    if reading.strays:
        count = counted(sum(reading.strays.values()), "other value")
        raise InputError(
            f"Column {quoted(column.name)} has {count} ({first_stray(reading, raw)}). Correct "
            "such values, or mark them as missing (in a file, with --na-values)."
        )
    return reading


def first_stray(reading: Reading, raw: RawTable) -> str:
    """Say what a column should hold, and where it first does not."""
    wanted = reading.column.contents
    place = row_name(int(raw.numbered_rows()[reading.first_stray]), raw.source)
    return f"it should hold {wanted}, but has {listing(list(reading.strays), 3)}, first in {place}"
