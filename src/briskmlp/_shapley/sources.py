"""The input columns behind a model's features. Most features have one, and derived ones may two."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._model.encoder import Encoder
from .._model.model import Model
from .._table.table import Table


class Encoded(NamedTuple):
    """Rows as their encoded features and the terms of their trend."""

    features: Array  # from `Encoder.encode`
    trend: Array  # (rows, trend's columns, outputs): what each adds to the link


@dataclass(frozen=True)
class Sources:
    """The input columns that a model reads, and those behind each number and category."""

    model: Model
    names: tuple[str, ...]
    left: Array  # (features,) positions in `names`
    right: Array  # the same as `left`, for a feature of one column

    @classmethod
    def of(cls, model: Model) -> "Sources":
        encoder = model.ensemble.encoder
        columns = [n.column for n in encoder.numbers] + [c.column for c in encoder.categories]
        each = list(map(encoder.sources, columns))
        read = {name for names in each for name in names}
        read.update(model.trend.columns if model.trend else ())
        names = tuple(column.name for column in model.schema.used if column.name in read)
        at = {name: position for position, name in enumerate(names)}
        left, right = (np.array([at[own[end]] for own in each], np.intp) for end in (0, -1))
        return cls(model, names, left, right)

    @property
    def encoder(self) -> Encoder:
        return self.model.ensemble.encoder

    @functools.cached_property
    def trending(self) -> Array:
        """The trend's columns, as positions in `names`."""
        columns = self.model.trend.columns if self.model.trend else ()
        return np.array([self.names.index(name) for name in columns], np.intp)

    def encoded(self, table: Table) -> Encoded:
        terms = np.zeros((table.height, 0, self.model.target.n_outputs))
        if trend := self.model.trend:
            terms = trend.standardised(table)[:, :, None] * np.array(trend.slopes)
        return Encoded(self.encoder.encode(table), terms)

    @functools.cached_property
    def paired(self) -> Array:
        """The features that have two sources. They are numbers."""
        return np.flatnonzero(self.left != self.right)

    def crossed(self, rows: Table, background: Table) -> Array:
        """The paired features, half from a row: (rows, 2, background rows, encoded columns).

        On the second axis, first the left source is the row's, and then the right.
        """
        encoder = Encoder(tuple(self.encoder.numbers[at] for at in self.paired), ())
        shape = (rows.height, 2, background.height)
        if not len(self.paired):
            return np.zeros((*shape, 0), np.float32)
        paired = {number.column for number in encoder.numbers}
        derived = tuple(d for d in self.encoder.derived if not paired.isdisjoint(d.names))
        read = list(dict.fromkeys(name for d in derived for own in d.sources for name in own))
        sides = (Table({name: t[name] for name in read}, t.height) for t in (rows, background))
        both = Table.joined(list(sides))
        row, side, start = np.indices(shape).reshape(3, -1)
        columns = {}
        # Two sources differ in some bit of their positions, and a table is mixed by that bit.
        for bit in range(len(read).bit_length()):
            bits = {name: position >> bit & 1 for position, name in enumerate(read)}
            picks = [np.where(side == value, row, rows.height + start) for value in (0, 1)]
            mixed = Table({name: both[name][picks[bits[name]]] for name in read}, len(row))
            for derivation in derived:
                wanted = [
                    (index, name, bits[own[0]])
                    for index, name in enumerate(derivation.names)
                    if name not in columns
                    and bits[(own := self.encoder.sources(name))[0]] != bits[own[-1]]
                ]
                values = derivation.columns(mixed).reshape(-1, *shape) if wanted else np.empty(0)
                for index, name, is_swapped in wanted:
                    columns[name] = values[index, :, :: -1 if is_swapped else 1].ravel()
        return encoder.encode(Table(columns, len(row))).reshape(*shape, -1)
