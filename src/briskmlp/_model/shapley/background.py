"""Choosing the few training rows that a model carries, to compare other rows with."""

import numpy as np

from ..._arrays import Array
from ..._table.dataset import Dataset, numbered
from ..._table.table import Table
from ..ensemble import Forward
from ..model import Model

MOST_CARRIED_ROWS = 500
_CANDIDATES = 8  # for each row that is chosen


def choose_background(
    model: Model, sample: Dataset | None, count: int, forward: Forward
) -> Table | None:
    """Up to `count` rows, drawn by weight, whose predictions are spread like those of all."""
    if not (count and sample):
        return None
    drawn = np.arange(len(sample))
    is_weighted = sample.weights is not None and np.ptp(sample.weights) > 0
    if is_weighted or len(sample) > count:
        # Even steps through the running weight of the rows, in the order of their targets. A heavy
        # row is drawn many times.
        drawn = np.random.default_rng(0).permutation(drawn)
        y = sample.y.reshape(len(drawn), -1)[drawn, 0]
        drawn = drawn[np.argsort(y if y.dtype.kind in "biuf" else numbered(y), kind="stable")]
        ends = np.cumsum(np.ones(len(drawn)) if sample.weights is None else sample.weights[drawn])
        steps = (np.arange(count * _CANDIDATES) + 0.5) / (count * _CANDIDATES)
        drawn = drawn[ends.searchsorted(steps * ends[-1])]
    used = Table({c.name: sample.table[c.name] for c in model.schema.used}, len(sample))
    candidates = used.take(drawn)
    return candidates.take(representatives(model.predict(candidates, forward), count))


def ranked(predictions: Array) -> Array:
    """Rows in an order that puts like predictions (rows, outputs) together."""
    return np.lexsort([predictions.max(axis=1), predictions.argmax(axis=1)])


def representatives(predictions: Array, count: int) -> Array:
    """Of each of `count` equal bands of like predictions, the row nearest to the band's mean."""
    rows = len(predictions)
    if rows <= count:
        return np.arange(rows)
    bands = np.split(ranked(predictions), np.arange(1, count) * rows // count)
    distances = (np.abs(predictions[b] - predictions[b].mean(axis=0)).sum(axis=1) for b in bands)
    return np.array([band[own.argmin()] for band, own in zip(bands, distances, strict=True)])
