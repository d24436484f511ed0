"""Targets as the numbers that a network is trained on, and the way back. Each owns its loss."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._arrays import Array
from .._errors import InputError, require
from .._messages import counted, listing, quoted
from .._records.values import Labels
from .._table.disclosure import FEWEST_ROWS, inner_range, widened_range
from .._table.kinds.categories import label_positions
from .._table.table import Table, warn_of
from .losses import LogLoss, Loss, RegressionLoss, SquaredError
from .part import ModelPart

if TYPE_CHECKING:
    from .model import Model

MOST_CLASSES = 10_000


def target_array(y: Any, name: str = "y") -> Array:
    """Any container as an array of shape (rows,) or (rows, targets), with nothing missing."""
    if y is None:
        raise InputError(f"This estimator requires {name} to be passed, but the target y is None.")
    label = getattr(y, "name", None)
    where = f"{name} (column {quoted(label)})" if isinstance(label, str) and label else name
    if hasattr(y, "toarray"):
        raise InputError(f"{where} is sparse; make it dense with toarray().")
    if hasattr(y, "npartitions") and hasattr(y, "divisions"):
        warn_of([
            f"{where} is a Dask series, and is computed apart from X: after a sort or merge, their "
            "rows may be in different orders. Use briskmlp.distributed, or compute one frame first."
        ])  # fmt: skip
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


def is_present(values: Array) -> Array:
    """Whether each value of a column is there."""
    return ~_missing(values) if values.dtype.kind in "fmMO" else np.ones(len(values), bool)


def _missing(values: Array) -> Array:
    if values.dtype.kind in "fmM":
        return np.isnan(values)
    if values.dtype != object:
        return np.zeros(0, bool)
    return np.array(
        [v is None or type(v).__name__ == "NAType" or v != v for v in values.flat], bool
    )


@dataclass(frozen=True)
class Target(ModelPart):
    """The way from a target's values to the numbers that networks are trained on, and back."""

    tagged_by: ClassVar[str] = "kind"
    kind: ClassVar[str]
    classifies: ClassVar[bool]
    names: tuple[str, ...] = field(default=(), kw_only=True)  # of their columns, if they had any

    if TYPE_CHECKING:  # each is a field or a property

        @property
        def n_outputs(self) -> int: ...
        @property
        def loss(self) -> Loss: ...

    def encode(self, y: Array) -> Array:
        raise NotImplementedError

    def as_outputs(self, encoded: Array) -> Array:
        """Encoded targets as the outputs (rows, outputs) that would be exactly right."""
        return encoded.reshape(len(encoded), -1).astype(np.float64)

    def decode(self, g: Array) -> Array:
        raise NotImplementedError

    def including(self, y: Array) -> "Target":
        """The target with any bounds on its predictions widened to those of further rows."""
        return self

    @property
    def shown_names(self) -> list[str]:
        """The name of each target, made up if it had none."""
        return list(self.names or _numbered_names(self.n_outputs))

    def transform(self, g: Array, table: Table, model: "Model") -> Array:
        return self.decode(g)


@dataclass(frozen=True)
class ClassTarget(Target):
    kind, classifies = "classes", True
    labels: Labels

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
    def loss(self) -> LogLoss:
        return LogLoss(len(self.labels))

    def encode(self, y: Array) -> Array:
        """Each label's position in `labels`."""
        if y.ndim > 1:
            _require_columns(y, 1)
        is_coded = y.dtype != object
        distinct, codes = np.unique(y, return_inverse=True) if is_coded else (y, slice(None))
        positions = label_positions(distinct, self.labels)
        if unknown := [str(label) for label in _distinct(distinct[positions < 0]).tolist()]:
            raise InputError(f"The target has classes that training did not: {listing(unknown)}.")
        return positions[codes]

    def as_outputs(self, encoded: Array) -> Array:
        positions = super().as_outputs(encoded)
        return positions if self.n_outputs == 1 else 1.0 * (positions == np.arange(self.n_outputs))

    @property
    def classes(self) -> Array:
        return self.labels

    @property
    def shown_names(self) -> list[str]:
        return list(self.names) or ["y"]  # its outputs are classes, of one target

    def decode(self, g: Array) -> Array:
        """Probabilities (rows, classes) that sum to 1."""
        if len(self.labels) == 1:
            return np.ones_like(g)
        if self.n_outputs == 1:
            return np.concatenate([1 - (g := np.minimum(g, 1)), g], axis=1)
        return g / g.sum(axis=1, keepdims=True)

    def decide(self, probabilities: Array, threshold: float | None) -> Array:
        """The most probable label or, with a threshold, the second where it is that probable."""
        if threshold is None:
            return self.labels[probabilities.argmax(axis=1)]
        self.check_threshold(threshold)
        return self.labels[(probabilities[:, 1] >= threshold).astype(np.intp)]

    def check_threshold(self, threshold: float | None) -> None:
        if threshold is not None and len(self.labels) != 2:
            raise InputError(
                f"threshold is for two classes, and the target has {len(self.labels):,}."
            )


class ClassPairs(list[Array]):
    """Each target's two classes: a list, with the shape that `cross_val_predict` asks for."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), 2


@dataclass(frozen=True)
class LabelsTarget(Target):
    """Several targets of two classes each, with a sigmoid output for each second class."""

    kind, classifies = "labels", True
    pairs: tuple[Labels, ...]

    @classmethod
    def fit(cls, y: Array, names: tuple[str, ...]) -> "LabelsTarget":
        """Find each column's classes. One that shows a single class takes the pair of another."""
        shown, found = names or _numbered_names(y.shape[1]), []
        for name, column in zip(shown, y.T, strict=True):
            values = _distinct(column[is_present(column)]).tolist()
            if len(values) > 2:
                raise InputError(
                    f"Of several targets, each must have two classes, and {quoted(name)} has more. "
                    "Numbers and classes cannot be mixed: give it a model of its own."
                )
            found.append(ClassTarget.fit(target_array(values, name)).labels)
        pairs = []
        for name, own in zip(shown, found, strict=True):
            whole = (each for each in (own, *found) if len(each) == 2 and len(own))
            pairs.append(next((each for each in whole if own[0] in each.tolist()), own))
            if len(pairs[-1]) < 2:
                raise InputError(f"The target {quoted(name)} has only one class, or none. Drop it.")
        return cls(tuple(pairs), names=names)

    @property
    def n_outputs(self) -> int:
        return len(self.pairs)

    @property
    def loss(self) -> LogLoss:
        return LogLoss(2)

    @property
    def classes(self) -> list[Array]:
        return ClassPairs(self.pairs)

    def encode(self, y: Array) -> Array:
        """0 for a first class, 1 for a second and NaN for none, as (rows, targets)."""
        _require_columns(y.reshape(len(y), -1), self.n_outputs)
        encoded = np.full(y.shape, np.nan)
        for at, pair in enumerate(self.pairs):
            rows = is_present(y[:, at])
            encoded[rows, at] = ClassTarget(pair).encode(y[rows, at])
        return encoded

    def decode(self, g: Array) -> Array:
        """The probability of each second class, as (rows, targets)."""
        return np.minimum(g, 1)

    def decide(self, probabilities: Array, threshold: float | None) -> Array:
        """Each target's second class where it is that probable, and else its first."""
        is_second = probabilities >= (0.5 if threshold is None else threshold)
        kinds = {pair.dtype.kind for pair in self.pairs}
        is_mixed = len(kinds) > 1 and not kinds <= set("iuf")
        pairs = np.array([pair.astype(object) if is_mixed else pair for pair in self.pairs])
        return pairs[np.arange(self.n_outputs), is_second.astype(np.intp)]

    def validate(self) -> None:
        require(set(map(len, self.pairs)) == {2} and self.n_outputs > 1, "a label lacks its pair")
        require(len(self.names) in (0, self.n_outputs), "the targets' lists differ")


def _numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"y{at}" for at in range(count)) if count > 1 else ("y",)


def _require_columns(y: Array, count: int) -> None:
    if y.shape[1] != count:
        raise InputError(f"The target has {y.shape[1]} columns; training had {count}.")


def _distinct(y: Array) -> Array:
    if y.dtype != object:
        return np.unique(y)
    return np.array(list(dict.fromkeys(y.tolist())), object)  # hashing beats sorting objects


@dataclass(frozen=True)
class RegressionTarget(Target):
    """Numeric targets, each scaled as its loss asks and predicted between `low` and `high`."""

    kind, classifies = "quantities", False
    mean: tuple[float, ...]
    scale: tuple[float, ...]
    low: tuple[float, ...]  # infinite, where predictions may leave the training range
    high: tuple[float, ...]
    loss: RegressionLoss = SquaredError()  # noqa: RUF009 (it is frozen)

    @classmethod
    def fit(
        cls,
        y: Array,
        clip: bool,
        loss: RegressionLoss = SquaredError(),  # noqa: B008
        weights: Array | None = None,
    ) -> "RegressionTarget":
        """Find the scale and the bounds of targets `y` (rows, targets)."""
        low, high = np.nanmin(y, axis=0), np.nanmax(y, axis=0)
        size = np.maximum(-low, high).clip(np.finfo(float).tiny)  # so that squares are finite
        mean, scale = loss.centre_and_scale(y / size, weights)
        mean = np.where(low == high, low, mean * size)
        scale = np.where(low == high, 0, scale * size)
        if not clip:
            low, high = np.full_like(low, -np.inf), np.full_like(high, np.inf)
        figures: Any = (tuple(values.tolist()) for values in (mean, scale, low, high))
        return cls(*figures, loss=loss)  # type: ignore[misc]

    @property
    def n_outputs(self) -> int:
        return len(self.mean)

    def encode(self, y: Array) -> Array:
        _require_columns(y, self.n_outputs)
        return (y - self.mean) / np.where(self.scale, self.scale, 1.0)

    def including(self, y: Array) -> "RegressionTarget":
        _require_columns(y := y.reshape(len(y), -1), self.n_outputs)
        low, high = list(self.low), list(self.high)
        for at, column in enumerate(y.T):
            if not len(own := np.sort(column[is_present(column)])):
                continue
            if not self.scale[at] and (own != self.mean[at]).any():
                raise InputError(
                    f"The target {quoted(self.shown_names[at])} was constant in training, so the "
                    "model has no scale for other values. Fit it again."
                )
            is_few, mean = len(own) < FEWEST_ROWS, self.mean[at]
            least, greatest = widened_range(mean, mean, own) if is_few else inner_range(own)
            if own[0] < low[at]:
                low[at] = min(low[at], max(least, 0.0) if own[0] >= 0 else least)
            if own[-1] > high[at]:
                high[at] = max(high[at], greatest)
        return replace(self, low=tuple(low), high=tuple(high))

    def decode(self, g: Array) -> Array:
        """Predictions (rows, targets) in the targets' own units."""
        return np.minimum(np.maximum(g * self.scale + self.mean, self.low), self.high)

    def validate(self) -> None:
        figures = self.mean, self.scale, self.low, self.high
        require(len(set(map(len, figures))) == 1, "the targets' lists differ")
        require(len(self.names) in (0, self.n_outputs), "the targets' lists differ")
        is_usable = np.isfinite(figures[:2]).all() and np.less_equal(self.low, self.high).all()
        require(is_usable, "the targets have no usable scale or range")


def as_regression_target(y: Array, name: str = "y") -> Array:
    """Targets as finite float64 (rows, targets)."""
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
