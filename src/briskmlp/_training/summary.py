"""What the encoder and the target are fitted on, gathered part by part in bounded memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .._derived.text.fitting import with_text
from .._model.encoder import Encoder
from .._model.target import ClassTarget, is_present
from .._table.columns import Column
from .._table.dataset import Dataset
from .._table.schema import Schema
from .._table.table import Table


@dataclass(frozen=True)
class Summary:
    """An even sample of the rows, and exactly that which a sample would miss."""

    sample: Dataset
    rows: int
    columns: dict[Column, Any]  # each one's own summary
    target_values: Array  # the classes, some of each label's, or each number's least and greatest
    class_totals: Array | None  # the weight of each class
    classifies: bool

    @classmethod
    def of(
        cls,
        columns: Sequence[Column],
        classifies: bool,
        rate: float,
        seed: int,
        position: int,
        part: Dataset,
    ) -> "Summary":
        """Summarise a part of the rows, of which a share `rate` joins the sample."""
        sample = part
        if rate < 1:
            keys = np.random.default_rng([seed, position, 2]).random(len(part))
            sample = part.take(np.flatnonzero(keys < rate))
        own = {column: column.summary(part.table[column.name]) for column in columns}
        return cls(sample, len(part), own, *_targets(part.y, part.weights, classifies), classifies)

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
            {c: c.merged([part.columns[c] for part in parts]) for c in first.columns},
            *_targets(np.concatenate(values), totals, first.classifies),
            first.classifies,
        )

    def encoder(self, schema: Schema) -> Encoder:
        return encoder_for(schema, self.sample.table, self.columns)


def encoder_for(
    schema: Schema, table: Table, summaries: Mapping[Column, Any] | None = None
) -> Encoder:
    """Fit all of the encoding that is learned with no target."""
    return with_text(Encoder.fit(schema, table, summaries), schema, table)


def _targets(y: Array, weights: Array | None, classifies: bool) -> tuple[Array, Array | None]:
    if not classifies:
        y = y.reshape(len(y), -1)
        return np.stack([np.fmin.reduce(y), np.fmax.reduce(y)]), None
    if y.ndim == 2:  # several labels, of which a third class is enough to refuse
        found = (list(dict.fromkeys(own[is_present(own)].tolist())) for own in y.T)
        return np.array([[*own, None, None, None][:3] for own in found], object).T, None
    classes = ClassTarget.fit(y)
    return classes.labels, np.bincount(classes.encode(y), weights).astype(np.float64)
