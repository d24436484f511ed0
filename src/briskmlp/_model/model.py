"""A fitted tabular model: a composition of parts. It knows nothing of training."""

import functools
from collections import defaultdict
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._errors import InputError, require
from .._messages import counted
from .._records.codec import AnyArray, Conversion
from .._table.cells import Objects
from .._table.columns import Column
from .._table.containers import raw_table
from .._table.schema import Schema
from .._table.table import ColumnWarning, Table
from .ensemble import Ensemble, Forward
from .intervals import Intervals
from .part import ModelPart
from .profile import Profile
from .sketch import RowSketch
from .target import Target
from .training_record import TrainingRecord
from .trend import Trend

MOST_BACKGROUND_ROWS = 500


class _StoredColumn(NamedTuple):
    numbers: AnyArray | None = None
    words: list[str | None] | None = None

    @classmethod
    def of(cls, values: Array | Objects) -> "_StoredColumn":
        return cls(None, list(values.to_array())) if isinstance(values, Objects) else cls(values)

    def values(self) -> Any:
        return Objects(self.words or []) if self.numbers is None else self.numbers


_Column = Annotated[Any, Conversion(_StoredColumn, _StoredColumn.of, _StoredColumn.values)]


@dataclass(frozen=True)
class Background(Table, ModelPart):
    """The rows that explanations compare with."""

    columns: dict[str, _Column]

    def facts(self) -> dict[str, Any]:
        return {"background_rows": self.height}

    def sentences(self) -> list[str]:
        return [f"It holds {counted(self.height, 'background row')}, for giving reasons."]

    def validate_in(self, model: "Model") -> None:
        require(0 < self.height <= MOST_BACKGROUND_ROWS, "the background has no rows, or too many")
        wanted = model.missing_rows(1).take(np.zeros(self.height, np.intp))
        require(_shapes(self) == _shapes(wanted), "the background lacks the model's columns")
        numbers = (values for values in self.columns.values() if not isinstance(values, Objects))
        require(not any(np.isinf(own).any() for own in numbers), "the background holds infinity")


def _shapes(table: Table) -> dict[str, object]:
    return {
        name: len(values) if isinstance(values, Objects) else (values.shape, values.dtype.kind)
        for name, values in table.columns.items()
    }


@dataclass(frozen=True)
class Model:
    """The schema reads a table, the ensemble maps it to outputs, and the parts transform those.

    A new part is a subclass of `ModelPart` and a field here, with None as its default.
    """

    schema: Schema
    ensemble: Ensemble
    target: Target
    trend: Trend | None = None
    intervals: Intervals | None = None
    background: Background | None = None
    training: TrainingRecord | None = None
    profile: Profile | None = None
    sketch: RowSketch | None = None

    @functools.cached_property
    def parts(self) -> list[ModelPart]:
        own = (getattr(self, field.name) for field in fields(self))
        return [part for part in own if isinstance(part, ModelPart)]

    @functools.cached_property
    def steps(self) -> list[ModelPart]:
        """The parts in the order in which they transform outputs: the target comes last."""
        return sorted(self.parts, key=lambda part: part is self.target)

    def predict(self, table: Table, forward: Forward) -> Array:
        """Predict probabilities (rows, classes), or values (rows, targets)."""
        return self.decoded(self.ensemble.outputs(table, forward), table)

    def decoded(self, g: Array, table: Table) -> Array:
        """The predictions that the ensemble's outputs `g` stand for."""
        for part in self.steps:
            g = part.transform(g, table, self)
        return g

    def quantiles(self, table: Table, levels: Array, forward: Forward) -> Array:
        """Predict quantiles: (rows, levels), or (rows, targets, levels) for several targets."""
        if self.intervals is None:
            raise InputError(
                "This model has no intervals. Fit a TabularRegressor with intervals=True (on the "
                "command line, train with --intervals)."
            )
        return self.intervals.quantiles(table, levels, self, forward)

    def data_warnings(self, table: Table) -> list[ColumnWarning]:
        return [*table.data_warnings, *self.ensemble.encoder.data_warnings(table)]

    def described_columns(self) -> tuple[Column, ...]:
        """The input columns, each with the names of what the parts make of it."""
        made: dict[str, list[str]] = defaultdict(list)
        for source, name in (pair for part in self.parts for pair in part.derived_names()):
            made[source].append(name)
        columns = self.schema.columns
        return tuple(
            c if c.holds_lists else replace(c, derived=tuple(made[c.name])) for c in columns
        )

    def missing_rows(self, count: int) -> Table:
        """Rows in which every value is missing, as the schema reads them."""
        return self.schema.read(raw_table([{c.name: None for c in self.schema.columns}] * count))

    def validate(self) -> None:
        for part in self.parts:
            part.validate_in(self)
