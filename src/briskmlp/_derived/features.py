"""Derived columns as further numbers, which only some networks of an ensemble read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from .._kernels.codes import PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS
from .._model.encoder import Encoder
from .._network.architecture import Network
from .._table.features import Derivation, Number, fit_number
from .._table.table import Table
from .search import Learned


@dataclass(frozen=True, eq=False)
class Features:
    """A derivation's columns as numbers, with their cross-fitted values for the training rows."""

    derivation: Derivation
    numbers: tuple[Number, ...]
    cross_fitted: Callable[[int | None], Array]
    rank: int  # its place among a fit's features, which is the same for every network

    @classmethod
    def of(cls, learned: Learned, rank: int) -> "Features":
        columns = zip(learned.derivation.names, learned.cross_fitted(None), strict=True)
        numbers = filter(None, (fit_number(name, values) for name, values in columns))
        own = tuple(number if learned.has_bins else replace(number, knots=()) for number in numbers)
        return cls(learned.derivation, own, learned.cross_fitted, rank)

    def encoded(self, fold: int | None) -> Array:
        """The training rows, for the network that holds out `fold`: (rows, 2 · numbers)."""
        columns = self.cross_fitted(fold)
        table = Table(dict(zip(self.derivation.names, columns, strict=True)), columns.shape[1])
        return Encoder(self.numbers, ()).encode(table)


def with_features(encoder: Encoder, features: Iterable[Features]) -> Encoder:
    for each in features:
        numbers, derived = encoder.numbers + each.numbers, (*encoder.derived, each.derivation)
        encoder = Encoder(numbers, encoder.categories, derived)
    return encoder


def spliced(x: Array, n_numbers: int, extras: Sequence[Array]) -> Array:
    """Encoded rows with further encoded numbers, as `with_features` would have them."""
    halves = [np.hsplit(extra, 2) for extra in extras]
    scaled, positions = ([half[side] for half in halves] for side in (0, 1))
    own = np.hsplit(x, [n_numbers, 2 * n_numbers])
    return np.hstack([own[0], *scaled, own[1], *positions, own[2]])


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
