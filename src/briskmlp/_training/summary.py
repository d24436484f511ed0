"""What the encoder and the target are fitted on, gathered part by part in bounded memory."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .._derived.text.fitting import with_text
from .._model.encoder import Encoder
from .._model.encoder_fitting import Counts, fit_encoder
from .._model.target import ClassTarget
from .._table.cells import Objects
from .._table.dataset import Dataset
from .._table.schema import Schema
from .._table.table import Table

_MOST_COUNTED_LEVELS = 2**18  # past this, the rarest so far are forgotten


@dataclass(frozen=True)
class Summary:
    """An even sample of the rows, and exactly that which a sample would miss."""

    sample: Dataset
    rows: int
    ends: dict[str, Array]  # of each number: the least, the greatest, and NaN if any is missing
    levels: dict[str, dict[str | None, int]]
    target_values: Array  # the classes, or (2, targets): the least and the greatest
    class_totals: Array | None  # the weight of each class

    @classmethod
    def of(
        cls,
        classifies: bool,
        rate: float,
        seed: int,
        position: int,
        part: Dataset,
        texts: Collection[str] = (),
    ) -> "Summary":
        """`texts` are the columns of free text, of which the sample is all that is kept."""
        sample, columns = part, part.table.columns
        if rate < 1:
            keys = np.random.default_rng([seed, position, 2]).random(len(part))
            sample = part.take(np.flatnonzero(keys < rate))
        counted = {name: v for name, v in columns.items() if name not in texts}
        levels = {name: v.counts() for name, v in counted.items() if isinstance(v, Objects)}
        numbers = {name: v for name, v in counted.items() if name not in levels and v.ndim == 1}
        ends = {name: _ends(v) for name, v in numbers.items() if rate < 1}
        return cls(sample, len(part), ends, levels, *_targets(part.y, part.weights, classifies))

    @classmethod
    def merged(cls, parts: Sequence["Summary"]) -> "Summary":
        first, values = parts[0], [part.target_values for part in parts]
        if len({array.dtype.kind in "biuf" for array in values}) > 1:  # NumPy would make text
            values = [array.astype(object) for array in values]
        totals: Any = [part.class_totals for part in parts]
        totals = None if first.class_totals is None else np.concatenate(totals)
        return cls(
            Dataset.joined([part.sample for part in parts]),
            sum(part.rows for part in parts),
            {name: _ends(np.concatenate([p.ends[name] for p in parts])) for name in first.ends},
            {name: _added([part.levels[name] for part in parts]) for name in first.levels},
            *_targets(np.concatenate(values), totals, totals is not None),
        )

    def encoder(self, schema: Schema) -> Encoder:
        table = self.sample.table
        whole = {name: with_ends(table[name], ends) for name, ends in self.ends.items()}
        return encoder_for(schema, Table(table.columns | whole, table.height), self.levels)


def encoder_for(
    schema: Schema, table: Table, levels: Mapping[str, Counts] | None = None
) -> Encoder:
    """All of the encoding that is learned with no target."""
    return with_text(fit_encoder(schema, table, levels), schema, table)


def with_ends(sample: Array, ends: Array) -> Array:
    """A sample's values and those of `ends` that it lacks, so that no row is counted twice."""
    return np.concatenate([sample, ends[~np.isin(ends, sample)]])


def _ends(values: Array) -> Array:
    ends = [np.fmin.reduce(values), np.fmax.reduce(values)]
    return np.array(ends + [np.nan] * bool(np.isnan(values).any()), np.float64)


def _targets(y: Array, weights: Array | None, classifies: bool) -> tuple[Array, Array | None]:
    if not classifies:
        y = y.reshape(len(y), -1)
        return np.stack([y.min(axis=0), y.max(axis=0)]), None
    classes = ClassTarget.fit(y)
    return classes.labels, np.bincount(classes.encode(y), weights).astype(np.float64)


def _added(counts: list[dict[str | None, int]]) -> dict[str | None, int]:
    total: Counter[str | None] = Counter()
    for part in counts:
        total.update(part)
    return (
        total
        if len(total) <= _MOST_COUNTED_LEVELS
        else dict(total.most_common(_MOST_COUNTED_LEVELS))
    )
