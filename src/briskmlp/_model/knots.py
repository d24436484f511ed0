"""Where values lie among their columns' knots."""

from collections.abc import Sequence

import numpy as np

from .._arrays import Array

_FEW_ROWS = 24  # up to here, one search for all columns beats a call for each


class Knots:
    """A position is i at knots[i], linear between knots and constant beyond them; or 0 if none."""

    def __init__(self, knots: Sequence[Sequence[float]]) -> None:
        self._each = [
            (column, np.array(own), np.arange(len(own), dtype=np.float64))
            for column, own in enumerate(knots)
            if own
        ]
        # Complex numbers sort by their real part first, so column + i · knot lines all knots up.
        # A column's stretches are those below its first knot, and after each knot.
        self._columns = np.arange(len(knots), dtype=np.complex128)[:, None]
        sizes = np.array([1 + len(own) for own in knots])
        starts = np.cumsum(sizes) - sizes
        keys = np.repeat(self._columns[:, 0], sizes)
        keys.imag = -np.inf
        self._lines = np.zeros((3, len(keys)))  # a stretch's first knot, slope and position
        for column, own, steps in self._each:
            stretches = slice(starts[column] + 1, starts[column] + sizes[column])
            keys.imag[stretches] = own
            with np.errstate(over="ignore"):
                slopes = np.minimum(1 / np.diff(own, append=np.inf), np.finfo(float).max)
            self._lines[:, stretches] = own, slopes, steps
        self._edges = keys[1:]

    def positions(self, u: Array) -> Array:
        """(columns, rows), from finite values of that shape. Both ways do the same arithmetic."""
        if u.shape[1] <= _FEW_ROWS:
            keys = self._columns.repeat(u.shape[1], axis=1)
            keys.imag = u
            lines = self._lines.take(self._edges.searchsorted(keys, "right"), axis=1)
            return (u - lines[0]) * lines[1] + lines[2]
        positions = np.zeros(u.shape, np.float32)
        for column, knots, steps in self._each:
            positions[column] = np.interp(u[column], knots, steps)
        return positions
