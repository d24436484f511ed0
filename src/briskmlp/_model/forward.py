"""An ensemble's networks in NumPy. Those of one shape run as one stacked product.

For one row the time goes to NumPy's calls and to reading the weights once, so whatever does not
depend on the row is worked out beforehand. Arrays are (networks, rows, units).
"""

import itertools
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from .._arrays import Array
from .._network.activations import activation
from .._network.architecture import Network
from .ensemble import Ensemble
from .stacked_embedding import StackedEmbedding, StackedPeriodic

Item = TypeVar("Item")

_BLOCK_NUMBERS = 1 << 17  # in a layer of all networks at a time, so that they stay in the cache
_LEAST_BLOCK_ROWS = 16  # with fewer, reading the weights outweighs using them
_SHARPNESS = {"silu": 0.5, "relu": 2.0**30}
_LEAST_GAIN = 1e-10  # it is divided by; one so small acts as 0 does
_LEAST_UNREAD_SHARE = 0.2  # of a stack's inputs, for it to be worth leaving them out

_prepared: "weakref.WeakKeyDictionary[Ensemble, list[_Group]]" = weakref.WeakKeyDictionary()


def numpy_forward(ensemble: Ensemble, x: Array) -> Array:
    """Run an ensemble in NumPy, writing to nothing that another thread reads."""
    groups = _prepared.get(ensemble)
    if groups is None:
        members = zip(ensemble.networks, ensemble.shares, strict=True)
        groups = [_Group(alike) for alike in _grouped(members, lambda m: _ends_of(m[0]))]
        _prepared[ensemble] = groups
    mean = groups[0].outputs(x)
    for group in groups[1:]:
        mean += group.outputs(x)
    return mean


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _ends_of(network: Network) -> Hashable:
    embedding = network.architecture.embedding
    return embedding and (embedding.levels, embedding.one_hot_limit), network.architecture.output


def _shape_of(network: Network) -> Hashable:
    shape = network.architecture
    return shape.widths[1:], _is_gated(network) or (shape.activation, shape.learned_gains)


def _waves_of(network: Network) -> int:
    return len(network.parameters.get("wave_weights", ()))


def _is_gated(network: Network) -> bool:
    return network.architecture.learned_gains and network.architecture.activation in _SHARPNESS


def _runs(groups: list[list[Item]]) -> Iterator[tuple[slice, list[Item]]]:
    """Each group with its place, when they stand one after another."""
    ends = itertools.pairwise(itertools.accumulate(map(len, groups), initial=0))
    return zip(itertools.starmap(slice, ends), groups, strict=True)


class _Group:
    """Networks that embed categories in the same way, and have the same kind of output."""

    def __init__(self, members: list[tuple[Network, float]]) -> None:
        members = sorted(members, key=lambda member: _waves_of(member[0]))
        shapes = _grouped(members, lambda member: _shape_of(member[0]))
        networks, shares = zip(*itertools.chain(*shapes), strict=True)
        self.embedding, self.shares = StackedEmbedding(networks), np.array(shares, np.float64)
        self.stacks = [(own, _Stack(networks[own], self.embedding)) for own, _ in _runs(shapes)]
        self.biases = np.array([network.biases[-1] for network in networks])[:, None]
        self.output = networks[0].architecture.output
        numbers = sum(max(network.architecture.widths) for network in networks)
        self.block_rows = max(_BLOCK_NUMBERS // numbers, _LEAST_BLOCK_ROWS)

    def outputs(self, x: Array) -> Array:
        """Σ share · network(x), as float64 (rows, outputs)."""
        rows, (count, _, outputs) = len(x), self.biases.shape
        if rows > self.block_rows:
            starts = range(0, rows, self.block_rows)
            return np.concatenate([self.outputs(x[at : at + self.block_rows]) for at in starts])
        inputs, z = self.embedding.inputs(x), np.empty((count, rows, outputs), np.float32)
        for own, stack in self.stacks:
            z[own] = stack.logits(inputs[own], x)
        z += self.biases
        return self.shares.dot(activation(self.output, z).reshape(count, -1)).reshape(rows, outputs)


class _Stack:
    """Networks with the same layers. They may differ in ramps and waves, and in ReLU or SiLU."""

    def __init__(self, networks: Sequence[Network], embedding: StackedEmbedding) -> None:
        shape = networks[0].architecture
        self.activation, self.is_gated = shape.activation, _is_gated(networks[0])
        layers = [_folded(network, embedding.first_weights(network)) for network in networks]
        self.first = [
            (own, _FirstLayer(alike, np.array([each[0].weights for each in layers[own]])))
            for own, alike in _runs(_grouped(networks, _waves_of))
        ]
        self.units = shape.widths[1]
        self.hidden = [  # a layer's biases and gains, and the weights that follow it
            (
                np.array([each[at].biases for each in layers])[:, None],
                np.array([each[at].gains for each in layers])[:, None],
                _aligned(np.array([each[at + 1].weights for each in layers])),
            )
            for at in range(shape.n_layers - 1)
        ]

    def logits(self, inputs: Array, x: Array) -> Array:
        """The logits z (networks, rows, outputs), less their biases."""
        a = np.empty((len(inputs), len(x), self.units), np.float32)
        for own, layer in self.first:
            layer.multiply(inputs[own], x, a[own])
        for biases, gains, weights in self.hidden:
            a += biases
            if self.is_gated:
                h = np.tanh(a)
                h += gains
                h *= a
            else:
                h = activation(self.activation, a)
                h = h + (gains - 1) * (h - a)
            a = h @ weights
        return a


class _Layer(NamedTuple):
    weights: Array
    biases: Array
    gains: Array


def _folded(network: Network, first_weights: Array) -> list[_Layer]:
    """The layers, rescaled if gated so that a unit takes three steps: b (c + tanh b).

    SiLU is f(a) = a (1 + tanh(s a)) / 2 with s = ½, and so is ReLU with a huge s. With b = s a,
    a + α (f(a) - a) is then b (2 / α - 1 + tanh b) times α / 2s, which goes to the next weights.
    """
    layers = []
    carried: Array = np.ones(1, np.float32)
    weights = [first_weights, *network.weights[1:]]
    for at, (matrix, biases) in enumerate(zip(weights, network.biases, strict=True)):
        matrix = matrix * carried
        gains = network.parameters.get(f"gains.{at}", np.ones_like(biases))
        if _is_gated(network) and at < len(weights) - 1:
            sharpness = _SHARPNESS[network.architecture.activation]
            gains = np.where(np.abs(gains) < _LEAST_GAIN, _LEAST_GAIN, gains)
            matrix, biases = sharpness * matrix, sharpness * biases
            carried, gains = (gains / (2 * sharpness))[:, None], 2 / gains - 1
        layers.append(_Layer(matrix, biases, gains))
    return layers


class _FirstLayer:
    """The first layers of networks with as many waves, less the inputs that none reads."""

    def __init__(self, networks: Sequence[Network], weights: Array) -> None:
        self.waves = StackedPeriodic(networks) if _waves_of(networks[0]) else None
        is_read = weights.any(axis=(0, 2))
        self.read = np.flatnonzero(is_read) if is_read.mean() <= 1 - _LEAST_UNREAD_SHARE else None
        self.weights = _aligned(weights if self.read is None else weights[:, self.read])

    def multiply(self, inputs: Array, x: Array, out: Array) -> None:
        if self.waves:
            inputs = np.concatenate([inputs, self.waves.inputs(x)], axis=2)
        read = inputs if self.read is None else inputs.take(self.read, axis=2)
        np.matmul(read, self.weights, out)


def _aligned(array: Array) -> Array:
    """A float32 copy that starts on a cache line, from which BLAS reads it faster."""
    room = np.empty(array.size + 16, np.float32)
    start = -room.__array_interface__["data"][0] % 64 // 4
    copy = room[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy
