"""Checks and guarantees that every estimator shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import _check_sample_weight

from .._arrays import Array
from .._errors import InputError

N_JOBS_CONSTRAINT = [
    None,
    Interval(Integral, 1, None, closed="left"),
    Interval(Integral, None, -1, closed="right"),
]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, after the estimator was left with a whole model."""


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """A fit that fails leaves the estimator as it found it."""
    before = dict(vars(estimator))
    try:
        yield
    except Interrupted:
        raise KeyboardInterrupt from None
    except BaseException:
        attributes = vars(estimator)  # never emptied, as another thread may be predicting
        attributes.update(before)
        for name in attributes.keys() - before.keys():
            del attributes[name]
        raise


def is_finite(array: Array) -> bool:
    return np.count_nonzero(np.isfinite(array)) == array.size  # on few numbers, `all` is slower


def checked_weights(weights: Any, rows: int, name: str = "sample_weight") -> Array | None:
    """float64 weights, finite, not negative and not all zero."""
    if weights is None:
        return None
    try:
        checked = _check_sample_weight(weights, np.empty((rows, 0)), dtype=np.float64)
    except ValueError as error:
        raise InputError(f"{name} cannot be used: {error}") from None
    if (checked < 0).any():
        row = int(np.argmax(checked < 0))
        raise InputError(f"{name} must not be negative, but it is {checked[row]:g} in row {row}.")
    if not checked.any():
        raise InputError(f"{name} must hold at least one weight that is not zero.")
    return checked


def combine_weights(first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        return second if first is None else first
    return first * second
