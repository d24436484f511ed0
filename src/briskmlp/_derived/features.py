"""Derived columns as further numbers, which only some networks of an ensemble read."""

import itertools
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

_COLUMNS_AT_A_TIME = 4  # are held beside the encoded rows; with fewer, writing them is slow


@dataclass(frozen=True, eq=False)
class Features:
    """A derivation's columns as numbers, with their cross-fitted values for the training rows."""

    derivation: Derivation
    numbers: tuple[Number, ...]
    cross_fitted: Callable[[int | None], Iterable[Array]]
    rank: int  # its place among a fit's features, which is the same for every network

    @classmethod
    def of(cls, learned: Learned, rank: int) -> "Features":
        columns = zip(learned.derivation.names, learned.cross_fitted(None), strict=True)
        numbers = filter(None, (fit_number(name, values) for name, values in columns))
        own = tuple(number if learned.has_bins else replace(number, knots=()) for number in numbers)
        return cls(learned.derivation, own, learned.cross_fitted, rank)

    def encode_into(self, scaled: Array, positions: Array, fold: int | None) -> None:
        """Fill two arrays of zeros (rows, numbers), for the network that holds out `fold`."""
        names = {number.column for number in self.numbers}
        columns = zip(self.derivation.names, self.cross_fitted(fold), strict=True)
        used = (pair for pair in columns if pair[0] in names)
        for start in range(0, len(self.numbers), _COLUMNS_AT_A_TIME):
            numbers = self.numbers[own := slice(start, start + _COLUMNS_AT_A_TIME)]
            table = Table(dict(itertools.islice(used, len(numbers))), len(scaled))
            x = Encoder(numbers, ()).encode(table)
            scaled[:, own] = x[:, : len(numbers)]
            if any(number.knots for number in numbers):
                positions[:, own] = x[:, len(numbers) :]


def with_features(encoder: Encoder, features: Iterable[Features]) -> Encoder:
    for each in features:
        numbers, derived = encoder.numbers + each.numbers, (*encoder.derived, each.derivation)
        encoder = Encoder(numbers, encoder.categories, derived)
    return encoder


def spliced(x: Array, n_numbers: int, features: Sequence[Features], fold: int | None) -> Array:
    """The encoded training rows with further numbers, as `with_features` would have them."""
    edges = list(itertools.accumulate((len(f.numbers) for f in features), initial=n_numbers))
    out = np.zeros((len(x), x.shape[1] + 2 * (edges[-1] - n_numbers)), np.float32)
    scaled, positions, codes = np.hsplit(out, [edges[-1], 2 * edges[-1]])
    own = np.hsplit(x, [n_numbers, 2 * n_numbers])
    scaled[:, :n_numbers], positions[:, :n_numbers], codes[:] = own
    for each, (start, end) in zip(features, itertools.pairwise(edges), strict=True):
        each.encode_into(scaled[:, start:end], positions[:, start:end], fold)
    return out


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
