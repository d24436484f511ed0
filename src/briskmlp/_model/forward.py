"""An ensemble's networks in NumPy. Those of one shape run as one stacked product.

For one row the time goes to NumPy's calls and to reading the weights once, so whatever does not
depend on the row is worked out beforehand. Arrays are (networks, rows, units).
"""

import itertools
import weakref
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._arrays import Array
from .._network.activations import activation
from .._network.architecture import Network
from .ensemble import Ensemble
from .stacked_embedding import StackedEmbedding, StackedWaves

Item = TypeVar("Item")

_BLOCK_NUMBERS = 1 << 18  # in a layer of all networks at a time, so that they stay in the cache
_LEAST_UNREAD_SHARE = 0.2  # of a stack's inputs, for it to be worth leaving them out

_prepared: "weakref.WeakKeyDictionary[Ensemble, list[_Group]]" = weakref.WeakKeyDictionary()


def numpy_forward(ensemble: Ensemble, x: Array) -> Array:
    """An `ensemble.Forward`. It writes to nothing that another thread reads."""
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
    return embedding and replace(embedding, waves=0), network.architecture.output


def _shape_of(network: Network) -> Hashable:
    shape = network.architecture
    waves = shape.embedding.waves if "wave_weights" in network.parameters else 0  # type: ignore[union-attr]
    return shape.widths, waves, _is_halved(network) or (shape.activation, shape.learned_gains)


def _is_halved(network: Network) -> bool:
    """With b = a / 2, ReLU is b + |b| and SiLU is b + b tanh(b), so the two share most steps."""
    shape = network.architecture
    return shape.learned_gains and shape.activation in ("relu", "silu")


class _Group:
    """Networks with the same embedding, waves aside, and the same kind of output."""

    def __init__(self, members: list[tuple[Network, float]]) -> None:
        members = sorted(members, key=lambda member: member[0].architecture.activation)
        shapes = _grouped(members, lambda member: _shape_of(member[0]))
        networks, shares = zip(*itertools.chain(*shapes), strict=True)
        self.embedding, self.shares = StackedEmbedding(networks), np.array(shares, np.float64)
        ends = itertools.pairwise(itertools.accumulate(map(len, shapes), initial=0))
        self.stacks = [(slice(a, b), _Stack(networks[a:b], self.embedding)) for a, b in ends]
        self.biases = np.array([network.biases[-1] for network in networks])[:, None]
        self.output = networks[0].architecture.output
        numbers = sum(max(network.architecture.widths) for network in networks)
        self.block_rows = max(_BLOCK_NUMBERS // numbers, 16)

    def outputs(self, x: Array) -> Array:
        """Σ share · network(x), as float64 (rows, outputs)."""
        if len(x) > self.block_rows:
            starts = range(0, len(x), self.block_rows)
            return np.concatenate([self.outputs(x[at : at + self.block_rows]) for at in starts])
        inputs = self.embedding.inputs(x)
        z = np.empty((len(inputs), len(x), self.biases.shape[2]), np.float32)
        for own, stack in self.stacks:
            stack.run(inputs[own], x, z[own])
        z += self.biases
        g = activation(self.output, z)
        return self.shares.dot(g.reshape(len(g), -1)).reshape(g.shape[1:])


class _Stack:
    """Networks of one shape, with those that use ReLU first."""

    def __init__(self, networks: tuple[Network, ...], embedding: StackedEmbedding) -> None:
        shape, self.is_halved = networks[0].architecture, _is_halved(networks[0])
        self.activation = shape.activation
        self.relus = sum(network.architecture.activation == "relu" for network in networks)
        self.waves = StackedWaves(networks) if "wave_weights" in networks[0].parameters else None

        def stacked(name: str) -> Array:
            return np.array([network.parameters[name] for network in networks])

        first = np.array([embedding.first_weights(network) for network in networks])
        is_read = first.any(axis=(0, 2))
        self.read = np.flatnonzero(is_read) if is_read.mean() <= 1 - _LEAST_UNREAD_SHARE else None
        weights = [first if self.read is None else first[:, self.read]]
        weights += [stacked(f"weights.{layer}") for layer in range(1, shape.n_layers)]
        self.last, factor = _aligned(weights.pop()), np.float32(0.5 if self.is_halved else 1)
        self.hidden: list[tuple[Array, Array, Any, Any]] = []
        for layer, matrices in enumerate(weights):
            gains = stacked(f"gains.{layer}")[:, None] if shape.learned_gains else None
            slopes = 2 - gains if self.is_halved and gains is not None else None
            biases = factor * stacked(f"biases.{layer}")[:, None]
            self.hidden.append((_aligned(factor * matrices), biases, gains, slopes))

    def run(self, h: Array, x: Array, z: Array) -> None:
        """Write the logits, less their biases, to z."""
        if self.waves:
            h = np.concatenate([h, self.waves.inputs(x)], axis=2)
        if self.read is not None:
            h = h.take(self.read, axis=2)
        for weights, biases, gains, slopes in self.hidden:
            h = h @ weights
            h += biases
            if self.is_halved:  # a + α (f(a) - a) = (2 - α) b + α (f(a) - b)
                bent = self._bent(h)
                bent *= gains
                h *= slopes
                h += bent
            else:
                value = activation(self.activation, h)
                h = value if gains is None else h + gains * (value - h)
        np.matmul(h, self.last, z)

    def _bent(self, b: Array) -> Array:
        """f(2 b) - b."""
        if self.relus == len(b):
            return np.abs(b)
        if self.relus:
            bent = np.abs(b)
            b, smooth = b[self.relus :], bent[self.relus :]
            np.tanh(b, smooth)
        else:
            bent = smooth = np.tanh(b)
        smooth *= b
        return bent


def _aligned(array: Array) -> Array:
    """A float32 copy that starts on a cache line, from which BLAS reads it faster."""
    room = np.empty(array.size + 16, np.float32)
    start = -room.__array_interface__["data"][0] % 64 // 4
    copy = room[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy
