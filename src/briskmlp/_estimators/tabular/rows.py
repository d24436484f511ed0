"""The arguments of `fit` and `update` as typed rows with their targets, groups and times."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import column_or_1d

from ..._arrays import Array
from ..._errors import InputError
from ..._messages import quoted
from ..._model.target import as_regression_target, is_present, target_array
from ..._table.arrays import from_column
from ..._table.cells import Cells, Objects, RawTable
from ..._table.columns import Column, find_column
from ..._table.containers import is_sequence, raw_table
from ..._table.dataset import Dataset, group_keys
from ..._table.inference import selected_column
from ..._table.schema import Schema
from ..._table.times import GIVEN_TIMES, time_column_in, times_of
from ..checks import checked_weights


@dataclass(frozen=True)
class GivenRows:
    """The rows whose weight is not 0, before their features have a schema."""

    raw: RawTable
    y: Array
    weights: Array | None
    groups: Array | None
    times: RawTable | None  # of one column
    group: str | None  # the name of the column of groups, if X has it
    targets: tuple[str, ...] = ()  # their names, if y has them

    @classmethod
    def of(
        cls, X: Any, y: Array, weights: Any, groups: Any = None, time: Any = None, suffix: str = ""
    ) -> Self:
        """Line up X with checked targets. `groups` and `time` are values, or name columns of X."""
        raw = raw_table(X)
        if len(y) != raw.height:
            raise InputError(
                f"X{suffix} and y{suffix} have inconsistent numbers of samples: "
                f"{raw.height:,} and {len(y):,}."
            )
        weights = checked_weights(weights, len(y), f"sample_weight{suffix}")
        rows: Any = slice(None) if weights is None or weights.all() else np.flatnonzero(weights)
        group = keys = times = None
        if groups is not None:
            group, cells = _column_or_values(raw, groups, "groups")
            keys = group_keys(cells)[rows]
        if time is not None:
            name, moments = _column_or_values(raw, time, "time")
            times = RawTable([name or GIVEN_TIMES], len(y), lambda _: moments, hints=raw.hints)
        if isinstance(rows, slice):
            return cls(raw, y, weights, keys, times, group)
        return cls(raw.take(rows), y[rows], weights[rows], keys, times and times.take(rows), group)

    @property
    def time(self) -> str | None:
        """The name of the times, which is a column's if X has them."""
        return None if self.times is None else self.times.names[0]

    def time_column(self, schema: Schema) -> Column | None:
        return time_column_in(schema, self.times, str(self.time), "time") if self.times else None

    def dataset(self, schema: Schema, time: Column | None = None, first_row: int = 0) -> Dataset:
        raw = replace(self.raw, row_numbers=self.raw.numbered_rows() + first_row)
        times = times_of(self.times, time, "time") if self.times and time else None
        return Dataset(schema.read(raw), self.y, self.weights, self.groups, times, raw.row_numbers)


def _column_or_values(raw: RawTable, given: Any, option: str) -> tuple[str | None, Cells]:
    if isinstance(given, str | Integral):
        name = selected_column(given, raw.names, option)
        return name, raw[name]
    if np.shape(given) not in ((raw.height,), (raw.height, 1)):
        raise InputError(
            f"{option} must name a column, or have one value for each of the {raw.height:,} rows "
            "of X."
        )
    return None, from_column(given if np.ndim(given) == 1 else np.asarray(given)[:, 0])


def targets_of(
    y: Any, name: str, classifies: bool, order: Sequence[str] = ()
) -> tuple[Array, tuple[str, ...]]:
    """Check targets, and give them as an array, with their names if they have any.

    One target is (rows,) for classes and else (rows, 1), with none missing. Several are (rows,
    targets) with NaN or None for a gap, in the `order` of names if that is given.
    """
    if not _is_table(y):
        values, own = target_array(y, name), getattr(y, "name", None)
        if not classifies:
            values = as_regression_target(values, name)
        elif values.ndim > 1 and values.shape[1] > 1:  # each cell was a list of labels
            return targets_of(values, name, classifies, order)
        else:
            values = column_or_1d(values, warn=True)
        own = next(iter(getattr(y, "column_names", getattr(y, "columns", [own]))))
        return values, (own,) if isinstance(own, str) and own else ()
    try:
        raw = raw_table(y)
    except InputError as error:
        raise InputError(re.sub(r"\bX\b", name, str(error))) from None
    names = raw.names
    if order and raw.named and len(names) > 1:
        names = [find_column(each, raw.names, option=name) for each in order]
    if len(names) == 1:
        return targets_of(_values(raw[names[0]]), name, classifies)[0], tuple(names)
    columns = [_target_column(raw[each], each, classifies) for each in names]
    if len({column.dtype.kind in "iuf" or column.dtype.kind for column in columns}) > 1:
        columns = [column.astype(object) for column in columns]
    return np.column_stack(columns), tuple(names) if raw.named else ()


def _is_table(y: Any) -> bool:
    """Whether targets come as a dict, as records, or as rows of several values."""
    if isinstance(y, list | tuple):
        return bool(y) and (isinstance(y[0], Mapping) or (is_sequence(y[0]) and len(y[0]) > 1))
    shape: Any = getattr(y, "shape", ())
    return not hasattr(y, "toarray") and (isinstance(y, dict) or (len(shape) == 2 and shape[1] > 1))


def _values(cells: Cells) -> Array:
    return cells.to_array() if isinstance(cells, Objects) else cells.array


def _target_column(cells: Cells, name: str, classifies: bool) -> Array:
    values = _values(cells)
    if classifies:
        return values
    numbers, rows = np.full(len(values), np.nan), is_present(values)
    if rows.any():
        numbers[rows] = as_regression_target(values[rows], f"The target {quoted(name)}")[:, 0]
    return numbers
