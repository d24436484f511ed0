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
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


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


def weigh_classes(
    class_weight: Any, classes: Array, labels: Array, weights: Array | None
) -> Array | None:
    """Each class's weight. `labels` are positions in `classes`."""
    if class_weight is None:
        return None
    if class_weight == "balanced":
        totals = np.bincount(labels, weights, len(classes)).astype(np.float64)
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.ones_like(totals), where=totals > 0)
    known = classes.tolist()
    unknown = [label for label in class_weight if label not in known]
    # A fold may lack a class; but an unknown key beside an unweighted class is a slip.
    if unknown and any(label not in class_weight for label in known):
        raise InputError(f"class_weight names {unknown}, but the classes are {known}.")
    try:
        result = np.array([class_weight.get(label, 1.0) for label in known], np.float64)
    except (TypeError, ValueError):
        result = np.array([np.nan])
    if not (np.isfinite(result).all() and (result >= 0).all() and result.any()):
        raise InputError(
            f"class_weight must hold finite numbers, none negative and not all 0: {class_weight}."
        )
    return result


def combine_weights(first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        return second if first is None else first
    return first * second
