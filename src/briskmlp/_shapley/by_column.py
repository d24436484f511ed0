"""Paths on which one column moves at each step, and is credited with what that step changes."""

import numpy as np

from .._arrays import Array
from .._model.ensemble import Ensemble, Forward
from .._model.target import RegressionTarget
from .sampling import Batch, whole_paths
from .sources import Encoded, Sources

_PIECE_NUMBERS = 1 << 21  # of the paths' points, held at a time


class ColumnWalk:
    """One batch of paths, made ready to be walked to any rows.

    Rows are encoded once, and a path's points are mixed from their features.
    """

    def __init__(
        self, sources: Sources, batch: Batch, background: Encoded, forward: Forward
    ) -> None:
        self.sources, self.batch, self.forward = sources, batch, forward
        network = sources.model.ensemble.networks[batch.network]
        self.alone = Ensemble(sources.encoder, (network,), (1.0,))
        self.starts = Encoded(*(each[batch.starts] for each in background))
        self.at_starts = forward(self.alone, self.starts.features)[:, None]
        count = len(sources.encoder.numbers)  # each has two encoded columns
        features = np.r_[:count, : len(sources.left)]
        left, right = sources.left[features], sources.right[features]
        between = batch.has_moved[:, :, 1:-1]
        self.has_left, self.paired = between[..., left], np.flatnonzero(left != right)
        self.has_right = between[..., right[self.paired]]

    def credits(self, encoded: Encoded, crossed: Array) -> Array:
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
