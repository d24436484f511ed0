"""Following paths from background rows to rows through one network, and crediting each step.

The first layer is a sum over columns, so a path's points are running sums there, and only the later
layers are run at each point. A step that moves one column is that column's doing. A step that moves
several is split among them by DeepLIFT's rule: the chain rule with secants for derivatives.

Rows are always the first axis of a product, so that each gets the same arithmetic in any company.
"""

import itertools
from collections.abc import Callable

import numpy as np

from ..._arrays import Array
from ..._network.activations import activation
from ..model import Model
from ..target import RegressionTarget
from .inputs import Sources, embedded, features_of_inputs
from .sampling import Batch

_CACHED_NUMBERS = 1 << 17  # of a layer's values, worked on at a time
_FLAT = 1e-12  # keeps a secant finite where nothing changed


class Walk:
    """One batch of paths, made ready to be walked to any rows.

    A move is the change that one column makes to one input. Moves are sorted by group and column.
    """

    def __init__(self, model: Model, sources: Sources, batch: Batch, background: Array) -> None:
        """`background` is encoded."""
        self.model, self.sources, self.batch = model, sources, batch
        self.network = network = model.ensemble.networks[batch.network]
        assert network.architecture.embedding
        features = features_of_inputs(network.architecture.embedding)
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

        weights = network.parameters["scales"][:, None] * network.weights[0]
        self.weights = np.concatenate([weights, weights[self.paired]])[self.order]
        self.starts = embedded(network, background[batch.starts])
        self.origins = self.starts @ weights + network.biases[0]
        steps = np.arange(batch.groups + 1)[:, None]
        self.has_moved = (batch.step_of[:, :, None] < steps).astype(np.float32)

    def credits(self, encoded: Array, crossed: Array, trend: tuple[Array, Array] | None) -> Array:
        """Each column's weighted share of the predictions' change: (rows, columns, outputs).

        `trend` holds its terms for the rows and for the background: (rows, columns, outputs).
        """
        inputs = embedded(self.network, encoded)
        halfway = np.zeros((len(inputs), 2, len(self.starts), 0), np.float32)
        if len(self.paired):
            halfway = embedded(self.network, crossed[:, :, self.batch.starts], self.sources.paired)
        widest = max(self.network.architecture.widths[1:])
        step = max(1, _CACHED_NUMBERS // (self.has_moved[..., 0].size * widest))
        pieces = []
        for start in range(0, len(inputs), step):
            rows = slice(start, start + step)
            terms = trend and (trend[0][rows], trend[1][self.batch.starts])
            pieces.append(self._credits(self._moves(inputs[rows], halfway[rows]), terms))
        return np.concatenate(pieces)

    def _moves(self, inputs: Array, halfway: Array) -> Array:
        """(rows, 1 or 2 directions, pairs, moves)."""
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

    def _credits(self, moves: Array, trend: tuple[Array, Array] | None) -> Array:
        batch, architecture = self.batch, self.network.architecture
        rows, columns = len(moves), len(batch.group_of)
        pushes = np.stack([moves[..., span] @ self.weights[span] for span in self.spans], axis=3)
        a = self.has_moved @ pushes  # (rows, 2, pairs, points, units)
        a += self.origins[:, None]
        points, layers = a.shape[:-1], []
        a = a.reshape(rows, -1, a.shape[-1])
        for layer in range(1, architecture.n_layers):
            h = activation(architecture.activation, a)
            if architecture.learned_gains:
                h = a + self.network.parameters[f"gains.{layer - 1}"] * (h - a)
            layers.append((a.reshape(*points, -1), h.reshape(*points, -1)))
            a = h @ self.network.weights[layer]
            a += self.network.biases[layer]
        z = a.reshape(*points, -1).astype(np.float64)
        if trend:
            drifts = trend[0][:, None] - trend[1]  # (rows, pairs, columns, outputs)
            members = np.arange(batch.groups)[:, None] == batch.group_of
            z += self.has_moved @ (members @ drifts)[:, None] + trend[1].sum(axis=1)[:, None]
        g = activation(architecture.output, z if architecture.output != "exp" else z.clip(max=600))
        if isinstance(self.model.target, RegressionTarget):
            g = self.model.target.decode(g)
        weights = batch.weights[:, None, None] / 2
        if batch.groups == columns:
            return (self._by_group(np.diff(g, axis=3)) * weights).sum(axis=(1, 2))

        secants = [self._by_group(_secants(*layer)) for layer in layers]
        slopes = _output_secants(architecture.output, z, g)
        credits = np.zeros((rows, columns, z.shape[-1]))
        for output in range(z.shape[-1]):
            seeds = self._by_group(slopes(output)) * weights
            credits[:, self.movers, output] = self._split(seeds, secants, moves)
            if trend:
                credits[..., output] += (seeds.sum(1)[:, :, batch.group_of] * drifts).sum((1, 3))
        return credits

    def _by_group(self, by_step: Array) -> Array:
        """(rows, 2, pairs, steps, ...) with each group's step in the place of that group."""
        direction, pair, _ = np.indices(self.batch.step_of.shape, sparse=True)
        return by_step[:, direction, pair, self.batch.step_of]

    def _split(self, seeds: Array, secants: list[Array], moves: Array) -> Array:
        """(rows, movers), from ∂output/∂z at each group's step."""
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
