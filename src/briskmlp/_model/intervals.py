"""Quantiles of the target: networks give their shape, and held-out rows their levels."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .ensemble import Ensemble

_LEAST_GAP = 1e-6  # between neighbouring anchors, in the scaled target's units


@dataclass(frozen=True, eq=False)
class Intervals:
    """Conformalised quantile regression (Romano, Patterson and Candès, 2019), at every level.

    A row's anchors are a few rough quantiles of the model's error there. Its error is measured as
    a position among them, and the positions of held-out rows say where each level lies.
    """

    anchors: Ensemble  # on the model's own encoder; gives (rows, targets · anchors)
    positions: Array  # (targets, n) ascending; the i-th of n is the level i / (n + 1)

    def errors(self, anchors: Array, levels: Array) -> Array:
        """(rows, targets, levels), from what the anchors' networks gave."""
        targets, count = self.positions.shape
        ranks = np.arange(1, count + 1) / (count + 1)
        wanted = np.array([np.interp(levels, ranks, own) for own in self.positions])
        rising = in_order(anchors.reshape(len(anchors), targets, -1))
        last = rising.shape[2] - 1
        inside = np.clip(wanted, 0, last)
        lower = np.minimum(inside.astype(np.intp), last - 1)
        low, high = (np.take_along_axis(rising, at[None], 2) for at in (lower, lower + 1))
        beyond = (wanted - inside) * _tail_width(rising, wanted[None] > 0)
        return np.minimum(low + (inside - lower) * (high - low), high) + beyond


def in_order(anchors: Array) -> Array:
    return np.sort(anchors, axis=-1) + _LEAST_GAP * np.arange(anchors.shape[-1])


def _tail_width(rising: Array, is_upper: Array) -> Array:
    """Beyond the anchors, one step is the way from the middle one to the outermost."""
    middle = rising[..., rising.shape[-1] // 2, None]
    return np.where(is_upper, rising[..., -1:] - middle, middle - rising[..., :1])


def positions_among(anchors: Array, errors: Array) -> Array:
    """The inverse of `Intervals.errors`: (rows, targets), from anchors (rows, targets, anchors)."""
    rising, errors = in_order(anchors), errors[..., None]
    passed = np.clip((errors - rising[..., :-1]) / np.diff(rising), 0, 1).sum(axis=-1)
    outside = errors - np.clip(errors, rising[..., :1], rising[..., -1:])
    return passed + (outside / _tail_width(rising, outside > 0))[..., 0]


def checked_levels(levels: object, name: str = "quantiles") -> Array:
    try:
        values = np.atleast_1d(np.asarray(levels, np.float64))
    except (TypeError, ValueError):
        values = np.array([])
    if values.ndim != 1 or not len(values) or not ((values > 0) & (values < 1)).all():
        raise InputError(f"{name} must lie between 0 and 1, as in 0.9 for 90%; got {levels!r}.")
    return values


def interval_levels(coverage: object) -> Array:
    """The two levels of a central interval."""
    shares = checked_levels(coverage, "coverage")
    if np.ndim(coverage):  # type: ignore[arg-type]
        raise InputError(f"coverage must be one number; got {coverage!r}.")
    return np.array([(1 - shares[0]) / 2, (1 + shares[0]) / 2])
