"""Derived columns as further numbers, which only some networks of an ensemble read."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from .._kernels.codes import PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS
from .._model.encoder import Encoder
from .._network.architecture import Network
from .._table.features import Derivation, Number, fit_number
from .._table.table import Table
from .search import Learned


@dataclass(frozen=True)
class EncodedColumns:
    """A derivation's columns for the training rows, as one network reads them."""

    #: Scaled values, and then positions if any column has knots: (cells, 1 or 2, columns of a run).
    values: Array
    cells: Array | None  # as in `Learned`. With None, each row is a cell and there is one run.
    used: Array  # the places of the columns that vary

    @classmethod
    def of(cls, learned: Learned, numbers: Iterable[Number], fold: int | None) -> "EncodedColumns":
        names, number_of = learned.derivation.names, {number.column: number for number in numbers}
        width = len(names) // (1 if learned.cells is None else learned.cells.shape[1])
        depth = 1 + any(number.knots for number in number_of.values())
        runs: list[Array] = []
        for at, (name, column) in enumerate(zip(names, learned.columns(fold), strict=True)):
            if at % width == 0:
                runs.append(np.zeros((len(column), depth, width), np.float32))
            if name in number_of:
                x = Encoder((number_of[name],), ()).encode(Table({name: column}, len(column)))
                runs[-1][:, :, at % width] = x[:, :depth]
        values = np.concatenate(runs) if runs[1:] else runs[0]
        return cls(values, learned.cells, np.flatnonzero([name in number_of for name in names]))

    @property
    def count(self) -> int:
        return len(self.used)

    def take(self, rows: Array) -> Array:
        """The values for some training rows, as (rows, 1 or 2, count)."""
        cells = rows[:, None] if self.cells is None else self.cells.take(rows, axis=0)
        values = self.values.take(cells, axis=0).swapaxes(1, 2)
        values = values.reshape(len(rows), self.values.shape[1], -1)
        return values if values.shape[2] == self.count else values.take(self.used, axis=2)


@dataclass(frozen=True, eq=False)
class Features:
    """A derivation's columns as numbers, with their cross-fitted values for the training rows."""

    learned: Learned
    numbers: tuple[Number, ...]
    rank: int  # its place among a fit's features, which is the same for every network
    shared: EncodedColumns | None  # by all networks, if the columns owe nothing to the targets

    @classmethod
    def of(cls, learned: Learned, rank: int) -> "Features":
        columns = zip(learned.derivation.names, learned.cross_fitted(None), strict=True)
        numbers = filter(None, itertools.starmap(fit_number, columns))
        own = tuple(number if learned.has_bins else replace(number, knots=()) for number in numbers)
        shared = None if learned.reads_targets else EncodedColumns.of(learned, own, None)
        return cls(learned, own, rank, shared)

    @property
    def derivation(self) -> Derivation:
        return self.learned.derivation

    def encoded(self, fold: int | None) -> EncodedColumns:
        """The columns for the network that holds out `fold`."""
        return self.shared or EncodedColumns.of(self.learned, self.numbers, fold)


def with_features(encoder: Encoder, features: Iterable[Features]) -> Encoder:
    for each in features:
        numbers, derived = encoder.numbers + each.numbers, (*encoder.derived, each.derivation)
        encoder = Encoder(numbers, encoder.categories, derived)
    return encoder


def narrowed(network: Network) -> Network:
    """The same function without the piecewise-linear embeddings that have no weights.

    A number that screening left out would else cost every prediction as much as any other.
    """
    shape, parameters = network.architecture, dict(network.parameters)
    assert shape.embedding
    bins = np.array(shape.embedding.bins, int)
    ramped = np.flatnonzero(bins)
    start = len(bins) * (1 + PERIODIC_OUTPUTS * bool(shape.embedding.waves))
    inputs = start + np.arange(PIECEWISE_OUTPUTS * len(ramped)).reshape(-1, PIECEWISE_OUTPUTS)
    is_unread = ~network.weights[0].any(axis=1)[inputs].any(axis=1)
    for number in ramped[is_unread]:
        bins[number] = 0
        del parameters[f"ramps.{number}"]
    for name in "scales", "weights.0":
        parameters[name] = np.delete(parameters[name], inputs[is_unread].ravel(), axis=0)
    embedding = replace(shape.embedding, bins=tuple(bins.tolist()))
    widths = (embedding.width, *shape.widths[1:])
    return Network(replace(shape, widths=widths, embedding=embedding), parameters)


def widened(network: Network, own: Encoder, wider: Encoder) -> Network:
    """The same function for an encoder with more numbers, whose weights are 0."""
    if len(own.numbers) == len(wider.numbers):
        return network
    old, parameters = network.architecture.embedding, network.parameters
    assert old
    count = len(wider.numbers)
    place_of = {(n.column, n.part): i for i, n in enumerate(wider.numbers)}
    places = np.array([place_of[n.column, n.part] for n in own.numbers], np.intp)
    bins = np.zeros(count, int)
    bins[places] = old.bins
    embedding = replace(old, bins=tuple(bins.tolist()))
    blocks = np.arange(1 + PERIODIC_OUTPUTS * bool(old.waves))
    ramps = (np.cumsum(bins > 0) - 1)[places[bins[places] > 0]]
    start = count * len(blocks)
    inputs = np.concatenate([
        (count * blocks[:, None] + places).ravel(),
        start + (PIECEWISE_OUTPUTS * ramps[:, None] + np.arange(PIECEWISE_OUTPUTS)).ravel(),
        np.arange(start + PIECEWISE_OUTPUTS * len(ramps), embedding.width),
    ])  # fmt: skip
    widths = (embedding.width, *network.architecture.widths[1:])
    architecture = replace(network.architecture, widths=widths, embedding=embedding)
    result = {name: np.zeros(shape, np.float32) for name, shape in architecture.shapes().items()}
    for name, values in parameters.items():
        kind, _, index = name.partition(".")
        if name in ("scales", "weights.0"):
            result[name][inputs] = values
        elif kind.startswith("wave_"):
            result[name][..., places] = values
        else:
            result[f"ramps.{places[int(index)]}" if kind == "ramps" else name] = values
    return Network(architecture, result)
