"""Aligned partitions as a source of rows: one schema from a sample, then typed parts."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._arrays import Array
from .._errors import InputError, prefixing_errors
from .._estimators.tabular.base import BaseTabular
from .._estimators.tabular.columns import schema_for, warn_of, warn_of_ignored, with_hints
from .._estimators.tabular.rows import GivenRows
from .._table.cells import Cells, Objects, RawTable, Typed, is_missing
from .._table.columns import Column
from .._table.containers import raw_table
from .._table.dataset import Dataset
from .._table.outliers import Extremes
from .._table.schema import Schema
from .._table.table import ColumnWarning, added_up
from .._table.times import time_column_in
from .._training.checkpoint import Checkpoint
from .._training.source import RowSource, added, sampling_rate
from ._parts import ClusterParts

_BYTES_A_CELL = 12
_ROWS_FOR_SIZE = 1000
_MOST_FORMS = 60
_DIGITS_ALIKE = str.maketrans("23456789", "1" * 8)


def source_of(
    estimator: BaseTabular, parts: ClusterParts, seed: int, checkpoint: Checkpoint | None
) -> RowSource:
    """Infer one schema, and type every partition. `parts` are (X, y, weights, groups, times)."""
    heights, rows, sizes = np.array(parts.reduce(partial(_size, estimator), added)).T
    if not rows.any():
        raise InputError("X has no rows, or all have the weight zero.")
    rate = sampling_rate(int(rows.sum()), int(sizes.sum()))
    sample = parts.reduce(partial(_Sample.of, estimator, rate, seed), _Sample.merged)
    assert sample is not None
    schema = schema_for(estimator, sample.table(), sample.group, sample.time)
    times = with_hints(estimator, sample.time_table()) if sample.time else None
    time = time_column_in(schema, times, times.names[0], "time") if times else None
    warn_of_ignored(schema)
    datasets = parts.map(partial(_dataset, estimator, schema, time, np.cumsum(heights) - heights))
    found = datasets.reduce(partial(_oddities, is_classifier(estimator)), _merged_oddities)
    assert found is not None
    warn_of([*found[0].warnings(), *found[1]])
    return RowSource(schema, datasets, rate, checkpoint, time, sample.group, sample.targets)


def _present(estimator: BaseTabular, position: int, fields: Sequence[Any]) -> GivenRows | None:
    X, _, weights, *_ = fields
    if not len(X) or (weights is not None and not np.asarray(weights).any()):
        return None
    with prefixing_errors(f"In partition {position}"):
        return estimator._given(*fields)


def _size(estimator: BaseTabular, position: int, fields: Sequence[Any]) -> list[tuple[int, ...]]:
    """Count a partition's rows, those whose weight is not 0, and the bytes of those."""
    if not (present := _present(estimator, position, fields)):
        return [(len(fields[0]), 0, 0)]
    raw = present.raw
    first = raw_table(fields[0].iloc[:_ROWS_FOR_SIZE]) if hasattr(fields[0], "iloc") else raw
    row_bytes = sum(_cell_bytes(first.cells_at(at)) for at in range(len(raw.names)))
    return [(len(fields[0]), raw.height, raw.height * row_bytes)]


def _cell_bytes(cells: Cells) -> int:
    """Estimate a cell's size. Long texts and lists of numbers count for their length."""
    values = cells.sample(20) if isinstance(cells, Objects) else []
    sizes = [len(v) * (1 if isinstance(v, str) else 8) for v in values if isinstance(v, Sized)]
    return max(_BYTES_A_CELL, sum(sizes) // max(len(values), 1))


@dataclass(frozen=True)
class _Sample:
    """Rows drawn evenly, and those that hold a column's least, greatest or missing value."""

    names: list[str]
    named: bool
    columns: list[Cells]
    group: str | None  # the names of the columns with these roles
    time: str | None
    targets: tuple[str, ...]
    times: list[Cells]  # of each partition, if rows have times

    @classmethod
    def of(
        cls, estimator: BaseTabular, rate: float, seed: int, position: int, fields: Sequence[Any]
    ) -> "_Sample | None":
        if not (rows := _present(estimator, position, fields)):
            return None
        raw = rows.raw
        drawn = np.random.default_rng([seed, position, 1]).random(raw.height) < rate

        def sampled(cells: Cells) -> Cells:
            return cells[np.union1d(np.flatnonzero(drawn), _telling_rows(cells))]

        columns = [sampled(raw.cells_at(at)) for at in range(len(raw.names))]
        times = [sampled(rows.times.cells_at(0))] if rows.times else []
        return cls(raw.names, raw.named, columns, rows.group, rows.time, rows.targets, times)

    @classmethod
    def merged(cls, parts: Sequence["_Sample"]) -> "_Sample":
        columns = zip(*(part.columns for part in parts), strict=True)
        times = [cells for part in parts for cells in part.times]
        return replace(parts[0], columns=list(map(_joined, columns)), times=times)

    def time_table(self) -> RawTable:
        cells = _joined(self.times)
        return RawTable([str(self.time)], len(cells), lambda _: cells)

    def table(self) -> RawTable:
        """Its columns differ in length, which inference, going column by column, does not mind."""
        height = max(map(len, self.columns))
        return RawTable(self.names, height, self.columns.__getitem__, self.named)


def _telling_rows(cells: Cells) -> Array:
    """The rows that a sample might miss: the ends, a gap, and text of each form."""
    if isinstance(cells, Typed):
        values = cells.array
        ends = np.fmin.reduce(values), np.fmax.reduce(values)
        return np.array([(values != values).argmax(), *((values == end).argmax() for end in ends)])
    first_of_form: dict[object, int] = {}
    for code, value in enumerate(cells.values):
        text = None if is_missing(value) else value[:40] if isinstance(value, str) else ""
        first_of_form.setdefault(text and text.translate(_DIGITS_ALIKE), code)
    codes = cells.per_row(np.arange(len(cells.values)))
    firsts = np.unique(codes, return_index=True)[1]
    return firsts[list(first_of_form.values())[:_MOST_FORMS]]


def _joined(parts: Sequence[Cells]) -> Cells:
    typed = [part for part in parts if isinstance(part, Typed)]
    if len(typed) == len(parts) and len({part.array.dtype.kind for part in typed}) == 1:
        return Typed(np.concatenate([part.array for part in typed]), typed[0].zone)
    objects = [part.objects() for part in parts]
    rows = Objects.of([value for each in objects for value in each.to_array()])
    return Objects(rows.values, rows.codes, all(each.declared for each in objects))


def _dataset(
    estimator: BaseTabular,
    schema: Schema,
    time: Column | None,
    starts: Array,
    position: int,
    fields: Sequence[Any],
) -> Dataset | None:
    if not (rows := _present(estimator, position, fields)):
        return None
    with prefixing_errors(f"In partition {position}"):
        return rows.dataset(schema, time, starts[position])


Oddities = tuple[Extremes, list[ColumnWarning]]


def _oddities(classifies: bool, position: int, part: Dataset) -> Oddities:
    return Extremes.of(part, classifies), list(part.table.data_warnings)


def _merged_oddities(parts: list[Oddities]) -> Oddities:
    extremes, data_warnings = zip(*parts, strict=True)
    return Extremes.merged(extremes), added_up(added(list(data_warnings)))
