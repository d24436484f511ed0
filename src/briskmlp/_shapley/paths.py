"""The paths from background rows to a row: how they are dealt, and which features a step moves."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._model.encoder import Encoder
from .._model.model import Model
from .._table.table import Table

_LEAST_BATCHES = 8  # where columns move in groups, as each batch has but one grouping
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Paths:
    """Paths through one network. Columns move a group at a time, and each path has its reverse."""

    network: int
    starts: Array  # (pairs,) background rows
    weights: Array  # (pairs,), which sum to 1 over all batches
    group_of: Array  # (columns,)
    step_of: Array  # (2, pairs, groups): when each group moves, forwards and in reverse

    @property
    def groups(self) -> int:
        return self.step_of.shape[2]

    @functools.cached_property
    def has_moved(self) -> Array:
        """Whether each group has moved at each point of a path: (2, pairs, points, groups)."""
        return self.step_of[:, :, None] < np.arange(self.groups + 1)[:, None]

    def by_group(self, by_step: Array) -> Array:
        """Reorder values (rows, 2, pairs, steps, ...) so that each step is at its group."""
        direction, pair = np.arange(2)[:, None, None], np.arange(len(self.starts))[:, None]
        return by_step[:, direction, pair, self.step_of]

    def moves_first(self, left: Array, right: Array) -> Array:
        """Whether each column of `left` moves before its fellow: (2, pairs, len(left))."""
        first = self.step_of[0][:, self.group_of[left]] < self.step_of[0][:, self.group_of[right]]
        return np.stack([first, ~first])


def deal(
    shares: tuple[float, ...], ranking: Array, rounds: int, columns: int, groups: int
) -> list[Paths]:
    """Deal out paths, so that background rows weigh alike and each network has its share.

    The rows are laid along [0, 1] `rounds` times over, and that line is cut into the shares.
    `ranking` sorts them by prediction, so that any stretch can be made to hold low and high ones.
    """
    random, rows, lengths = np.random.default_rng(0), len(ranking), np.array(shares)
    if np.count_nonzero(shares) <= 1.5 * rounds:  # whole rounds leave no error from the dealing
        lengths = np.maximum(np.round(lengths * rounds), lengths > 0)
        rounds = int(lengths.sum())
    line = np.tile(ranking[np.argsort(np.argsort(np.arange(rows) * _GOLDEN % 1))], rounds)
    orders = _orders(random, rounds, rows, groups)
    parts = 1 if groups == columns else math.ceil(_LEAST_BATCHES / len(shares))
    cuts = np.cumsum([0, *np.repeat(lengths, parts)])
    cuts = np.round(cuts / cuts[-1] * len(line), 6)
    batches = []
    for index in np.flatnonzero(np.diff(cuts) > 0).tolist():
        low, high = cuts[index : index + 2]
        places = np.arange(math.floor(low), math.ceil(high))
        weights = np.minimum(places + 1, high) - np.maximum(places, low)
        weights *= shares[index // parts] / (parts * (high - low))
        steps = orders[places]
        group_of = np.arange(columns) if groups == columns else random.permutation(columns) % groups
        both = np.stack([steps, groups - 1 - steps])
        batches.append(Paths(index // parts, line[places], weights, group_of, both))
    return batches


def _orders(random: np.random.Generator, rounds: int, rows: int, groups: int) -> Array:
    """The step at which each group moves, as (rounds · rows, groups).

    A path and its reverse are exact for interactions of two columns, and wrong for three by which
    is in the middle. So a row's order is used three times, turned by a third each time.
    """
    cycles, turns = np.divmod(np.arange(rounds), 3)
    fresh = random.random((cycles[-1] + 1, rows, groups)).argsort()
    return ((fresh[cycles] + turns[:, None, None] * groups // 3) % groups).reshape(-1, groups)


def whole_paths(start: Array, between: Array, end: Array) -> Array:
    """Values at all points (rows, 2, pairs, points, n). Their shared ends are run but once."""
    shape = (*between.shape[:3], 1, between.shape[4])
    return np.concatenate([np.broadcast_to(start, shape), between, np.broadcast_to(end, shape)], 3)


class EncodedRows(NamedTuple):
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

    def encoded(self, table: Table) -> EncodedRows:
        terms = np.zeros((table.height, 0, self.model.target.n_outputs))
        if trend := self.model.trend:
            terms = trend.standardised(table)[:, :, None] * np.array(trend.slopes)
        return EncodedRows(self.encoder.encode(table), terms)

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
