"""Walk paths to any rows: a column at a time or, for wide tables, a group of columns at a time.

With groups, a path's length does not grow with the table. The first layer is a sum over columns, so
a path's points are running sums there, and only the later layers are run at each point. A step's
change is split among its columns by DeepLIFT's rule (Shrikumar, Greenside and Kundaje, 2017): the
chain rule, with secants for derivatives.

Rows are always the first axis of a product, so that each gets the same arithmetic in any company.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._kernels.codes import PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS
from .._model.ensemble import Ensemble, Forward
from .._model.losses.base import MOST_EXPONENT
from .._model.target import RegressionTarget
from .._network.activations import activation
from .._network.architecture import Embedding, Network, level_width
from .._network.reference import forward_from
from .._network.reference_embedding import embed
from .paths import EncodedRows, Paths, Sources, whole_paths

_PIECE_NUMBERS = 1 << 21  # of the paths' points, held at a time
_CACHED_NUMBERS = 1 << 17  # of a layer's values, worked on at a time
_FLAT = 1e-12  # keeps a secant finite where nothing changed


class ColumnWalk:
    """A batch of paths on which one column moves at each step, and is credited with the change.

    Rows are encoded once, and a path's points are mixed from their features.
    """

    def __init__(
        self, sources: Sources, batch: Paths, background: EncodedRows, forward: Forward
    ) -> None:
        self.sources, self.batch, self.forward = sources, batch, forward
        network = sources.model.ensemble.networks[batch.network]
        self.alone = Ensemble(sources.encoder, (network,), (1.0,))
        self.starts = EncodedRows(*(each[batch.starts] for each in background))
        self.at_starts = forward(self.alone, self.starts.features)[:, None]
        count = len(sources.encoder.numbers)  # each has two encoded columns
        features = np.r_[:count, : len(sources.left)]
        left, right = sources.left[features], sources.right[features]
        between = batch.has_moved[:, :, 1:-1]
        self.has_left, self.paired = between[..., left], np.flatnonzero(left != right)
        self.has_right = between[..., right[self.paired]]

    def credits(self, encoded: EncodedRows, crossed: Array) -> Array:
        """Each column's weighted share of the predictions' change: (rows, columns, outputs)."""
        widest = max(encoded.features.shape[1], 8 * self.at_starts.shape[2])
        step = max(1, _PIECE_NUMBERS // (self.batch.has_moved[..., 0].size * widest))
        pieces = (slice(start, start + step) for start in range(0, len(crossed), step))
        return np.concatenate([
            self._credits(encoded.features[rows], encoded.trend[rows], crossed[rows])
            for rows in pieces
        ])  # fmt: skip

    def _credits(self, features: Array, trend: Array, crossed: Array) -> Array:
        batch, model = self.batch, self.sources.model
        points = self._points(features, crossed)
        g = self.forward(self.alone, np.vstack([features, points.reshape(-1, features.shape[1])]))
        between = g[len(features) :].reshape(*points.shape[:-1], g.shape[1])
        g = whole_paths(self.at_starts, between, g[: len(features), None, None, None])
        if model.trend:
            has_moved = batch.has_moved[..., self.sources.trending, None]
            terms = np.where(has_moved, trend[:, None, None, None], self.starts.trend[:, None])
            g = model.target.loss.shifted(g, terms.sum(axis=4))
        if isinstance(model.target, RegressionTarget):
            g = model.target.decode(g)
        changes = batch.by_group(np.diff(g, axis=3)) * batch.weights[:, None, None]
        return changes.mean(axis=1).sum(axis=1)

    def _points(self, features: Array, crossed: Array) -> Array:
        """The encoded points between the paths' ends: (rows, 2, pairs, points, columns)."""
        own, starts = features[:, None, None, None], self.starts.features[:, None]
        points = np.where(self.has_left, own, starts)
        if len(self.paired):
            halves = crossed[:, :, self.batch.starts, None]
            has_left = self.has_left[..., self.paired]
            half = np.where(has_left, halves[:, :1], halves[:, 1:])
            whole = points[..., self.paired]
            points[..., self.paired] = np.where(has_left == self.has_right, whole, half)
        return points


class GroupWalk:
    """A batch of paths on which a group of columns moves at each step.

    A move is the change that one column makes to one input. Moves are sorted by group and column.
    """

    def __init__(self, sources: Sources, batch: Paths, background: EncodedRows) -> None:
        self.sources, self.batch, self.start_trend = sources, batch, background.trend[batch.starts]
        self.network = network = sources.model.ensemble.networks[batch.network]
        assert network.architecture.embedding
        features = _features_of_inputs(network.architecture.embedding)
        left, right = sources.left[features], sources.right[features]
        self.paired = np.flatnonzero(left != right)
        self.is_left_first = batch.moves_first(left[self.paired], right[self.paired])
        movers = np.concatenate([left, right[self.paired]])
        self.order = np.lexsort([movers, batch.group_of[movers]])
        movers = movers[self.order]
        self.firsts = np.flatnonzero(np.diff(movers, prepend=-1))
        self.movers = movers[self.firsts]
        ends = batch.group_of[movers].searchsorted(np.arange(batch.groups + 1))
        self.spans = list(itertools.starmap(slice, itertools.pairwise(ends)))

        self.first = weights = network.parameters["scales"][:, None] * network.weights[0]
        self.weights = np.concatenate([weights, weights[self.paired]])[self.order]
        self.starts = _embedded(network, background.features[batch.starts])
        self.origins = self.starts @ weights + network.biases[0]
        self.at_starts = self._layers(self.origins[None, None, :, None])
        self.has_moved = batch.has_moved.astype(np.float32)

    def credits(self, encoded: EncodedRows, crossed: Array) -> Array:
        """Each column's weighted share of the predictions' change: (rows, columns, outputs)."""
        inputs = _embedded(self.network, encoded.features)
        halfway = np.zeros((len(inputs), 2, len(self.starts), 0), np.float32)
        if len(self.paired):
            halfway = _embedded(self.network, crossed[:, :, self.batch.starts], self.sources.paired)
        at_ends = self._layers(inputs[:, None, None, None] @ self.first + self.network.biases[0])
        widest = max(self.network.architecture.widths[1:])
        step = max(1, _CACHED_NUMBERS // (self.has_moved[..., 0].size * widest))
        pieces = []
        for start in range(0, len(inputs), step):
            rows = slice(start, start + step)
            ends = [layer[rows] for layer in at_ends]
            moves = self._moves(inputs[rows], halfway[rows])
            pieces.append(self._credits(moves, ends, encoded.trend[rows]))
        return np.concatenate(pieces)

    def _moves(self, inputs: Array, halfway: Array) -> Array:
        """The size of each move: (rows, 1 or 2 directions, pairs, moves)."""
        whole = inputs[:, None, None] - self.starts
        if not len(self.paired):
            return whole[..., self.order]
        by_left = np.where(
            self.is_left_first,
            halfway[:, :1] - self.starts[:, self.paired],
            inputs[:, None, None, self.paired] - halfway[:, 1:],
        )
        moves = np.concatenate([whole.repeat(2, axis=1), whole[..., self.paired] - by_left], axis=3)
        moves[..., self.paired] = by_left
        return moves[..., self.order]

    def _layers(self, a: Array) -> list[Array]:
        """Each hidden layer's a and h, then z, from the first sums (rows, ..., units)."""
        passed = forward_from(self.network, a.reshape(len(a), -1, a.shape[-1]))
        values = [*itertools.chain(*zip(passed.a, passed.h, strict=True)), passed.z]
        return [each.reshape(*a.shape[:-1], each.shape[-1]) for each in values]

    def _credits(self, moves: Array, at_ends: list[Array], trend: Array) -> Array:
        batch, architecture = self.batch, self.network.architecture
        rows, columns = len(moves), len(batch.group_of)
        pushes = np.stack([moves[..., span] @ self.weights[span] for span in self.spans], axis=3)
        a = self.has_moved[:, :, 1:-1] @ pushes  # (rows, 2, pairs, points between, units)
        a += self.origins[:, None]
        between = self._layers(a)
        z = whole_paths(self.at_starts[-1], between[-1], at_ends[-1]).astype(np.float64)
        drifts = (trend[:, None] - self.start_trend)[:, None]  # (rows, 1, pairs, columns, outputs)
        trending, target = self.sources.trending, self.sources.model.target
        z += self.has_moved[..., batch.group_of[trending]] @ drifts
        z += self.start_trend.sum(axis=1)[:, None]
        links = z.clip(max=MOST_EXPONENT) if architecture.output == "exp" else z
        g = activation(architecture.output, links)
        if isinstance(target, RegressionTarget):
            g = target.decode(g)
        weights = batch.weights[:, None, None] / 2

        layers = list(map(whole_paths, self.at_starts[:-1], between, at_ends))
        secants = list(map(batch.by_group, map(_secants, layers[::2], layers[1::2])))
        slopes = _output_secants(architecture.output, z, g)
        credits = np.zeros((rows, columns, z.shape[-1]))
        for output in range(z.shape[-1]):
            seeds = batch.by_group(slopes(output)) * weights
            credits[:, self.movers, output] = self._split(seeds, secants, moves)
            by_trend = seeds[:, :, :, batch.group_of[trending]] * drifts
            credits[:, trending, output] += by_trend.sum(axis=(1, 2, 4))
        return credits

    def _split(self, seeds: Array, secants: list[Array], moves: Array) -> Array:
        """Credit each column (rows, movers), from ∂output/∂z at each group's step."""
        rows, size = len(seeds), np.abs(seeds).max(axis=(1, 2, 3, 4), keepdims=True) + 1e-300
        error = (seeds / size).astype(np.float32)  # the target's units may be beyond float32
        for weights, secant in zip(self.network.weights[:0:-1], secants[::-1], strict=True):
            error = (error.reshape(rows, -1, error.shape[-1]) @ weights.T).reshape(secant.shape)
            error *= secant
        if moves.shape[1] == 1:
            error = error.sum(axis=1, keepdims=True)
        parts = [
            (error[..., group, :] @ self.weights[span].T * moves[..., span]).sum(axis=(1, 2))
            for group, span in enumerate(self.spans)
        ]
        return np.add.reduceat(np.hstack(parts), self.firsts, axis=1) * size.reshape(rows, 1)


def _features_of_inputs(embedding: Embedding) -> Array:
    """The feature, of numbers and then categories, behind each of a network's inputs."""
    numbers = np.arange(embedding.numeric)
    widths = [level_width(levels, embedding.one_hot_limit) for levels in embedding.levels]
    return np.concatenate([
        np.tile(numbers, 1 + PERIODIC_OUTPUTS if embedding.waves else 1),
        np.repeat(np.flatnonzero(embedding.bins), PIECEWISE_OUTPUTS),
        np.repeat(embedding.numeric + np.arange(len(widths)), np.array(widths, np.intp)),
    ])  # fmt: skip


def _embedded(network: Network, encoded: Array, numbers: Array | None = None) -> Array:
    """The inputs before scaling: all, or those of some numbers if `encoded` holds just these.

    They are made in float64, and so are the same among any other rows.
    """
    embedding, parameters = network.architecture.embedding, network.parameters
    assert embedding
    if numbers is not None:
        embedding = replace(embedding, bins=tuple(embedding.bins[at] for at in numbers), levels=())
        waves = {name: own[..., numbers] for name, own in parameters.items() if "wave_" in name}
        ramped = (at for at, bins in enumerate(embedding.bins) if bins)
        parameters = waves | {f"ramps.{at}": parameters[f"ramps.{numbers[at]}"] for at in ramped}
    flat = encoded.reshape(-1, encoded.shape[-1]).astype(np.float64)
    return embed(embedding, parameters, flat).astype(np.float32).reshape(*encoded.shape[:-1], -1)


def _secants(a: Array, h: Array) -> Array:
    """Δh / Δa over each step, and 0 where Δa is."""
    run = np.diff(a, axis=3)
    return np.diff(h, axis=3) * run / (run * run + _FLAT)


def _output_secants(output: str, z: Array, g: Array) -> Callable[[int], Array]:
    """For an output, the s (..., steps, outputs) with Δg = s · Δz at each step."""
    if output != "softmax":
        secants = _secants(z, g)
        return lambda index: secants * (np.arange(z.shape[-1]) == index)
    # With the logarithmic mean m of each probability, Δg = m Δlog g, and the Δg sum to 0.
    logs = np.diff(np.log(g + 1e-300), axis=3)
    is_level = np.abs(logs) < 1e-8
    m = np.where(is_level, g[..., 1:, :], np.diff(g, axis=3) / np.where(is_level, 1, logs))
    shares = m / m.sum(axis=-1, keepdims=True)
    return lambda index: m[..., index, None] * ((np.arange(z.shape[-1]) == index) - shares)
