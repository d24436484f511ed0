"""Targets as the numbers that a network is trained on, and the way back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import counted, listing, quoted

MOST_CLASSES = 10_000


def target_array(y: Any, name: str = "y") -> Array:
    """Any container as an array of shape (rows,) or (rows, targets), with nothing missing."""
    if y is None:
        raise InputError(f"This estimator requires {name} to be passed, but the target y is None.")
    label = getattr(y, "name", None)
    where = f"{name} (column {quoted(label)})" if isinstance(label, str) and label else name
    if hasattr(y, "toarray"):
        raise InputError(f"{where} is sparse; make it dense with toarray().")
    values = np.asarray(y)
    if isinstance(y, list | tuple) and values.dtype.kind == "U":
        values = np.array(y, object) if _missing(np.array(y, object)).any() else values
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise InputError(f"{where} must be a column or a table; it has the shape {values.shape}.")
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported, but {where} holds complex numbers.")
    if count := int(_missing(values).sum()):
        raise InputError(
            f"{where} has {counted(count, 'missing value')} (NaN or null). "
            "Drop the rows that have no target."
        )
    if values.dtype == object and not any(isinstance(value, str) for value in values.flat):
        values = np.array(values.tolist())
    if values.dtype.kind == "f" and (count := int(np.isinf(values).sum())):
        raise InputError(f"{where} has {counted(count, 'infinite value')}. Drop or correct them.")
    return values


def _missing(values: Array) -> Array:
    if values.dtype.kind in "fmM":
        return np.isnan(values)
    if values.dtype != object:
        return np.zeros(0, bool)
    return np.array(
        [v is None or type(v).__name__ == "NAType" or v != v for v in values.flat], bool
    )


@dataclass(frozen=True)
class ClassTarget:
    """Two classes share one logistic output; more have a softmax output each."""

    labels: Array  # sorted

    @classmethod
    def fit(cls, y: Array) -> "ClassTarget":
        if y.dtype.kind == "f" and (y != np.round(y)).any():
            raise InputError(
                "Unknown label type: continuous. The target holds fractions, which are not "
                "classes; use regression, or turn the values into text."
            )
        try:
            labels = np.unique(_distinct(y))
        except TypeError:
            raise InputError("Unknown label type: y mixes text with other values.") from None
        if len(labels) > MOST_CLASSES:
            raise InputError(
                f"The target has {len(labels):,} classes and the limit is {MOST_CLASSES:,}. "
                "Is it an identifier, or a number to be predicted by regression?"
            )
        return cls(labels)

    @property
    def n_outputs(self) -> int:
        return len(self.labels) if len(self.labels) > 2 else 1

    @property
    def output(self) -> str:
        return "softmax" if len(self.labels) > 2 else "logistic"

    def encode(self, y: Array) -> Array:
        """Positions in `labels`."""
        position = {label: index for index, label in enumerate(self.labels.tolist())}
        if unknown := [str(label) for label in _distinct(y).tolist() if label not in position]:
            raise InputError(f"The target has classes that training did not: {listing(unknown)}.")
        if y.dtype == object or self.labels.dtype == object:
            return np.array([position[label] for label in y.tolist()], np.intp)
        return np.searchsorted(self.labels, y)

    def decode(self, g: Array) -> Array:
        """Probabilities (rows, classes) that sum to 1."""
        if len(self.labels) == 1:
            return np.ones_like(g)
        return np.hstack([1 - g, g]) if self.n_outputs == 1 else g / g.sum(axis=1, keepdims=True)


def _distinct(y: Array) -> Array:
    if y.dtype != object:
        return np.unique(y)
    return np.array(list(dict.fromkeys(y.tolist())), object)  # hashing beats sorting objects


@dataclass(frozen=True)
class RegressionTarget:
    """Each target is standardised; predictions are kept between `low` and `high`."""

    mean: tuple[float, ...]
    scale: tuple[float, ...]
    low: tuple[float, ...]  # infinite, where predictions may leave the training range
    high: tuple[float, ...]

    output = "identity"

    @classmethod
    def fit(cls, y: Array, clip: bool) -> "RegressionTarget":
        """`y` is (rows, targets)."""
        size = np.maximum(np.abs(y).max(axis=0), np.finfo(float).tiny)  # so that squares are finite
        low, high = y.min(axis=0), y.max(axis=0)
        mean = np.where(low == high, low, (y / size).mean(axis=0) * size)
        scale = np.where(low == high, 0.0, (y / size).std(axis=0) * size)
        if not clip:
            low, high = np.full_like(low, -np.inf), np.full_like(high, np.inf)
        return cls(*(tuple(values.tolist()) for values in (mean, scale, low, high)))

    @property
    def n_outputs(self) -> int:
        return len(self.mean)

    def encode(self, y: Array) -> Array:
        if y.shape[1] != self.n_outputs:
            raise InputError(f"The target has {y.shape[1]} columns; training had {self.n_outputs}.")
        return (y - self.mean) / np.where(self.scale, self.scale, 1.0)

    def decode(self, g: Array) -> Array:
        """Predictions (rows, targets) in the targets' own units."""
        return np.clip(g * self.scale + self.mean, self.low, self.high)


def as_quantities(y: Array, name: str = "y") -> Array:
    """float64 (rows, targets)."""
    try:
        numbers = y.astype(np.float64) if y.dtype.kind not in "mM" else None
    except (TypeError, ValueError):
        numbers = None
    if numbers is None or not np.isfinite(numbers).all():
        raise InputError(
            f"{name} must hold finite numbers for regression, but it holds values such as "
            f"{listing([str(value) for value in y.flat[:3]])}. For classes, use classification."
        )
    return numbers.reshape(len(y), -1)
