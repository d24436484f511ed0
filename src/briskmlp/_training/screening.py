"""Screening: the features that say nothing of the target, which networks may do better without.

Each network's list comes from its own training rows, so that its held-out loss stays honest.
"""

import numpy as np

from .._arrays import Array
from .._derived.search import evidence, standardised

_COARSE_BINS, _FINE_BINS = 4, 12
_STRONGEST, _ROWS_FOR_A_STEP, _MOST_STEPS = 6, 32, 64
# In deviations of chance. The second look asks for more, as it gives noise a second chance.
_LEAST_EVIDENCE, _LEAST_EVIDENCE_IF_MASKED = 2.5, 4.0
_DECIDING_SHARE = 0.8  # of the target's variance, from which one feature all but decides it
_NUMBERS_IN_ALL, _FEWEST_ROWS, _ROWS_FOR_EDGES = 16_000_000, 4000, 2048
_NUMBERS_AT_A_TIME = 1 << 17


class Screen:
    """What each feature says of the target, in some encoded rows. Numbers precede categories."""

    def __init__(self, x: Array, numbers: int, y: Array, weights: Array, rows: Array) -> None:
        """`y` is (rows of `x`, outputs), and `rows` are positions in random order."""
        rows = rows[: max(_FEWEST_ROWS, _NUMBERS_IN_ALL // x.shape[1])]
        self._numbers = np.ascontiguousarray(x[rows, :numbers].T)
        self._codes = x[rows, 2 * numbers :].T.astype(np.intp) + 1  # an unseen level may be -1
        self._weights = weights[rows]
        self._y = self._less_means(y[rows], np.zeros(len(rows), np.intp))
        self._alone = self._evidence(self._y, np.arange(numbers + len(self._codes)))

    def irrelevant(self) -> Array:
        """Whether each says nothing alone, nor of what the strongest leave, which may mask it."""
        is_doubted, left = self._alone < _LEAST_EVIDENCE, self._y
        if is_doubted.any():
            for feature in np.argsort(-self._alone, kind="stable")[:_STRONGEST]:
                left = left if is_doubted[feature] else self._left_by(feature, left)
            doubted = np.flatnonzero(is_doubted)
            is_doubted[doubted] = self._evidence(left, doubted) < _LEAST_EVIDENCE_IF_MASKED
        return is_doubted

    def overshadowed(self) -> Array:
        """Whether another feature than each all but decides the target."""
        best = int(np.argmax(self._alone))
        left, whole = (
            self._weights @ np.square(each).sum(axis=1)
            for each in (self._left_by(best, self._y), self._y)
        )
        return (np.arange(len(self._alone)) != best) & (left < (1 - _DECIDING_SHARE) * whole)

    def _left_by(self, feature: int, y: Array) -> Array:
        """What a step function of one feature leaves of `y`."""
        if feature >= len(self._numbers):
            return self._less_means(y, self._codes[feature - len(self._numbers)])
        count = int(np.clip(len(y) // _ROWS_FOR_A_STEP, _COARSE_BINS, _MOST_STEPS))
        return self._less_means(y, _binned(self._numbers[[feature]], count)[0])

    def _less_means(self, y: Array, groups: Array) -> Array:
        totals = np.maximum(np.bincount(groups, self._weights), 1e-30)
        means = np.array([np.bincount(groups, self._weights * own) / totals for own in y.T])
        return y - means.T[groups]

    def _evidence(self, y: Array, features: Array) -> Array:
        """The evidence for some features, in rising order. Few bins show a slope, more a bump."""
        y, step = standardised(y * self._weights[:, None]), max(1, _NUMBERS_AT_A_TIME // len(y))
        numbers, categories = np.split(features, [features.searchsorted(len(self._numbers))])
        found = []
        for start in range(0, len(numbers), step):
            values = self._numbers[numbers[start : start + step]]
            each = [evidence(_binned(values, n), y, 2 * n) for n in (_COARSE_BINS, _FINE_BINS)]
            found.append(np.max(each, axis=0))
        for codes in self._codes[categories - len(self._numbers)]:
            found.append(evidence(codes[None], y, codes.max() + 1))
        return np.concatenate(found)


def _binned(values: Array, count: int) -> Array:
    """The quantile bin, under 2 · `count`, of each of (features, rows). A tie is a bin too."""
    sample = np.sort(values[:, :_ROWS_FOR_EDGES], axis=1)
    edges = sample[:, np.arange(1, count) * sample.shape[1] // count]
    bins = np.zeros(values.shape, np.uint8)
    for edge in edges.T:
        bins += values > edge[:, None]
        bins += values >= edge[:, None]
    return bins
