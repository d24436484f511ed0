"""Where values lie among their columns' knots."""

import functools
from collections.abc import Sequence

import numpy as np

from .._arrays import Array

_FEW_VALUES = 400  # up to here, searching for each beats the fixed cost of guessing
_PIECE_VALUES = 1 << 13  # guessed at a time, so that they stay in the cache
_CELLS = 1024  # of a column's grid


class Knots:
    """The knots of many columns, among which values are placed all at once.

    A position is i at knots[i], linear between knots and constant beyond them; or 0 if none.
    A column has a stretch below its first knot and one from each knot on. Complex numbers sort by
    their real part first, so column + i · knot puts the stretches of all columns in one order.
    """

    def __init__(self, knots: Sequence[Sequence[float]]) -> None:
        self._knotted = [column for column, own in enumerate(knots) if own]
        self._columns = np.arange(len(knots), dtype=np.complex128)[:, None]
        sizes = np.array([1 + len(own) for own in knots])
        ends, keys = np.cumsum(sizes), np.repeat(self._columns[:, 0], sizes)
        keys.imag = -np.inf
        self._lines = np.zeros((3, len(keys)))  # a stretch's first knot, slope and position
        for column in self._knotted:
            own = np.array(knots[column])
            stretches = slice(ends[column] - len(own), ends[column])
            keys.imag[stretches] = own
            with np.errstate(over="ignore"):
                slopes = np.minimum(1 / np.diff(own, append=np.inf), np.finfo(float).max)
            self._lines[:, stretches] = own, slopes, np.arange(len(own))
        self._edges, self._lows = keys[1:], keys.imag.copy()
        self._highs = np.roll(self._lows, -1)
        self._highs[ends - 1] = np.inf

    def positions(self, u: Array) -> Array:
        """The positions of finite values (columns, rows)."""
        if u.size <= _FEW_VALUES:
            return self._along(u, self._searched(self._columns.repeat(u.shape[1], axis=1), u))
        positions, step = np.zeros(u.shape, np.float32), max(1, _PIECE_VALUES // u.shape[1])
        for first in range(0, len(self._knotted), step):
            columns = self._knotted[first : first + step]
            for start in range(0, u.shape[1], _PIECE_VALUES):
                piece = columns, slice(start, start + _PIECE_VALUES)
                positions[piece] = self._along(own := u[piece], self._guessed(own, first))
        return positions

    def _along(self, u: Array, stretches: Array) -> Array:
        lines = self._lines.take(stretches, axis=1)
        return (u - lines[0]) * lines[1] + lines[2]

    def _searched(self, columns: Array, u: Array) -> Array:
        """Find the values' stretches by binary search. `columns` is overwritten."""
        columns.imag = u
        return self._edges.searchsorted(columns, "right")

    def _guessed(self, u: Array, first: int) -> Array:
        """Find the stretches of consecutive knotted columns by a grid, and search where it errs."""
        cells = u / (1 + np.abs(u)) * (_CELLS / 2)
        cells += (np.arange(first, first + len(u))[:, None] + 0.5) * _CELLS
        stretches = self._grid.take(cells.astype(np.intp), mode="clip")
        stretches += u >= self._highs.take(stretches)
        is_wrong = (u >= self._highs.take(stretches)) | (u < self._lows.take(stretches))
        wrong = np.flatnonzero(is_wrong)
        columns = np.take(self._knotted[first : first + len(u)], wrong // u.shape[1])
        stretches.put(wrong, self._searched(columns.astype(np.complex128), u.take(wrong)))
        return stretches

    @functools.cached_property
    def _grid(self) -> Array:
        """The stretch in which each cell begins. Cells are even steps of u / (1 + |u|)."""
        squashed = np.linspace(-1, 1, _CELLS, endpoint=False).clip(1e-9 - 1)
        columns = self._columns[self._knotted].repeat(_CELLS, axis=1)
        return self._searched(columns, squashed / (1 - np.abs(squashed))).ravel()
