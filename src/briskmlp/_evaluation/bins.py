"""Bins and rounding, so that no figure that leaves an evaluation is one row's value."""

import math
from typing import Any

import numpy as np

from .._arrays import Array
from .._table.disclosure import FEWEST_ROWS


def rounded(values: Any, among: Array, digits: int = 3) -> Any:
    """Round numbers to so many digits of their size, or of their distance from the rest.

    The second keeps values apart that lie far from 0, such as years. A value that several rows
    share stays as it is.
    """
    distinct, counts = np.unique(among := among[np.isfinite(among)], return_counts=True)
    shared = {0.0, *distinct[counts >= FEWEST_ROWS].tolist()}
    low, middle, high = np.quantile(among, [0.25, 0.5, 0.75]) if len(among) else (0, 0, 0)

    def one(value: float) -> float:
        if value in shared or not math.isfinite(value):
            return value
        size = min(abs(value), max(high - low, abs(value - middle)) or math.inf)
        return round(value, digits - 1 - math.floor(math.log10(size)))

    return [one(float(value)) for value in values] if np.ndim(values) else one(float(values))


def bins_along(values: Array, most: int, sizes: Array | None = None) -> list[Array]:
    """Sort rows into at most so many bins by their values, and give the positions in each.

    Equal values stay together. Bins are about equally large, with each row counting as 1 or as
    `sizes` says, and none has too few rows.
    """
    order = np.argsort(values, kind="stable")
    ends = np.flatnonzero(np.diff(values[order])) + 1
    if len(ends) >= most:
        total = np.cumsum(np.ones(len(order)) if sizes is None else sizes[order])
        wanted = total[-1] * (np.arange(1, most) / most - 1e-12)
        ends = ends[np.searchsorted(total[ends - 1], wanted).clip(max=len(ends) - 1)]
    cuts = [0]
    for end in ends.tolist():
        if min(end - cuts[-1], len(order) - end) >= FEWEST_ROWS:
            cuts.append(end)
    return np.split(order, cuts[1:]) if len(order) >= FEWEST_ROWS else []


def neighbourhoods(points: Array) -> list[Array]:
    """Cut points (rows, 2) into small groups of neighbours, the leaves of a k-d tree."""
    points = points / np.where((reach := np.ptp(points, axis=0)) > 0, reach, 1)

    def leaves(rows: Array) -> list[Array]:
        if len(rows) < 2 * FEWEST_ROWS:
            return [rows]
        rows = rows[np.argsort(points[rows, np.ptp(points[rows], axis=0).argmax()], kind="stable")]
        cut = len(rows) // FEWEST_ROWS // 2 * FEWEST_ROWS
        return leaves(rows[:cut]) + leaves(rows[cut:])

    return leaves(np.arange(len(points))) if len(points) >= FEWEST_ROWS else []
