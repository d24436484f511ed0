"""What a network has to beat: a constant, and a linear model with the same loss and link."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from .._arrays import Array
from .._derived.text.projection import TextProjection
from .._model.encoder import Encoder, flatten
from .._model.losses import RegressionLoss
from .._table.kinds.lists import Entries
from .._table.table import Table
from .bins import rounded
from .linear import fit_linear
from .metrics import log_losses
from .outcomes import CONSTANT, LINEAR

_MOST_INDICATORS = 1000
_MOST_NUMBERS = 20_000_000  # in the matrix that is fitted, times a tenth of the classes
_PIECE_NUMBERS = 2_000_000  # predicted at a time
_ROWS_TO_CHOOSE_ON = 3000
_NUMBERS_TO_CHOOSE_ON = 500_000  # more rows for a regression, as rare claims say little each
_PENALTIES = (1000.0, 30.0, 3.0, 0.3, 0.01, 1e-6)  # the weak ones are slow, and seldom needed


@dataclass(frozen=True)
class Baselines:
    """A fitted constant and linear model, as plain data that a model file can carry."""

    constant: Array  # each class's share, or the mean or quantile as (1,)
    weights: Array  # (features, classes or 1)
    biases: Array
    tamed: bool  # the numbers are the encoder's, whose outliers are drawn in, not the raw ones
    max_levels: int
    classifies: bool
    rows: int  # that the linear one was fitted on: a sample, if the table is very large
    metric: str = "rmse"  # that a regression's were fitted for
    log_ceiling: float | None = None  # under a log link, just above that of the largest target

    def predict(self, encoder: Encoder, table: Table) -> dict[str, Array]:
        """Probabilities (rows, classes), or values (rows,), by baseline."""
        encoder = _without_learned_columns(encoder)
        step = max(1, _PIECE_NUMBERS // max(len(self.weights), 1))
        pieces = (table.take(slice(start, start + step)) for start in range(0, table.height, step))
        z = self.biases + np.concatenate(
            [_features(encoder, x, self.tamed, self.max_levels) @ self.weights for x in pieces]
        )
        constant = np.tile(self.constant, (table.height, 1))
        if self.classifies:
            return {CONSTANT: constant, LINEAR: softmax(z, axis=1)}
        return {CONSTANT: constant[:, 0], LINEAR: _values(z, self.log_ceiling)[:, 0]}

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Baselines":
        arrays = {name: np.array(stored[name], float) for name in ("constant", "weights", "biases")}
        arrays["weights"] = arrays["weights"].reshape(-1, len(arrays["biases"]))
        fields: dict[str, Any] = stored | arrays
        return cls(**fields)


def _values(z: Array, log_ceiling: float | None) -> Array:
    """Apply any log link, with a ceiling that keeps one far row from sinking the baseline."""
    return z if log_ceiling is None else np.exp(np.minimum(z, log_ceiling))


def fit_baselines(
    encoder: Encoder,
    table: Table,
    truth: Array,
    task: int | RegressionLoss,
    weights: Array | None = None,
    class_weights: Array | None = None,
) -> Baselines:
    """Fit both baselines. `task` is a loss, or the count of classes that `truth` numbers."""
    weights = np.ones(len(truth)) if weights is None else weights / weights.max()
    n_classes, metric, has_log_link = 0, "rmse", False
    if isinstance(task, RegressionLoss):
        best = task.best_constant(truth, weights)  # a quantile is some row's target
        constant, metric = np.array([rounded(best, truth) if best in truth else best]), task.metric
        has_log_link = task.output == "exp"
    else:
        totals = np.bincount(truth, weights, n_classes := task)
        totals[totals == 0] = weights.mean() / 2  # a class with no chance would sink any score
        constant = totals / totals.sum()
    levels = _most_levels(encoder := _without_learned_columns(encoder))
    width = _features(encoder, table.take(slice(1)), True, levels).shape[1]
    count = max(2000, _MOST_NUMBERS // max(width * max(n_classes // 10, 1), 1))
    rows = np.random.default_rng(0).permutation(len(truth))
    firsts = rows[np.unique(truth[rows], return_index=True)[1]] if n_classes else rows[:0]
    rows = np.append(rows[:count], np.setdiff1d(firsts, rows[:count]))  # every class, however rare
    if class_weights is not None:
        weights = weights * class_weights[truth]
        rows = rows[weights[rows] > 0]
    y, weights = truth[rows], weights[rows] / weights[rows].mean()
    biases = np.log(constant.clip(1e-300)) if n_classes else constant
    slopes = np.zeros((width, len(biases)))
    flat = Baselines(constant, slopes, biases, True, levels, n_classes > 0, len(truth), metric)
    if not width or len(y) < 3 or y.min() == y.max():
        return flat

    def features(tamed: bool, count: int) -> tuple[Array, Array, Array]:
        x = _features(encoder, table.take(rows[:count]), tamed, levels)
        return x, *_standardise(x, len(encoder.numbers))

    unit = 1 if n_classes else (weights / len(y)) @ np.abs(y)  # so that no loss overflows
    ceiling = float(np.ceil(10 * np.log(y.max())) / 10) if has_log_link else None
    y = y if n_classes else y / unit
    # Threads only slow small products down, and they would change the result in its last digits.
    with threadpool_limits(1):
        tamed, penalty = _choose(task, lambda *form: features(*form)[0], y, weights, width)
        x, mean, spread = features(tamed, len(y))
        slopes, biases = fit_linear(task, x, y, weights, penalty)
    slopes = slopes / spread[:, None]
    biases = biases - mean @ slopes
    slopes, biases = (
        (slopes, biases + np.log(unit)) if has_log_link else (slopes * unit, biases * unit)
    )
    return replace(
        flat, weights=slopes, biases=biases, tamed=tamed, rows=len(y), log_ceiling=ceiling
    )


def _without_learned_columns(encoder: Encoder) -> Encoder:
    """Drop derived pairs, which are not linear, and statistics, which would leak the target.

    A list's entries stay, and so do a text's components, which come before its scores.
    """
    firsts: dict[str, Any] = {}
    for derivation in encoder.derived:
        if isinstance(derivation, Entries | TextProjection):
            firsts.setdefault(derivation.column, derivation)
    kept = {name for derivation in firsts.values() for name in derivation.names}
    learned = {name for derivation in encoder.derived for name in derivation.names} - kept
    numbers = tuple(number for number in encoder.numbers if number.column not in learned)
    return Encoder(numbers, encoder.categories, tuple(firsts.values()))


def _most_levels(encoder: Encoder) -> int:
    """Find how many levels of each category can have an indicator, within the limit on all."""
    sizes = np.array([category.n_codes for category in encoder.categories])
    limits = (1000, 500, 250, 120, 60, 30, 16)
    return next((n for n in limits if np.minimum(sizes, n).sum() <= _MOST_INDICATORS), 8)


def _features(encoder: Encoder, table: Table, tamed: bool, max_levels: int) -> Array:
    x = flatten(encoder, table, max_levels).astype(np.float64)
    if not tamed:  # or else a network would beat this baseline on data that is exactly linear
        x[:, : len(encoder.numbers)] = encoder.standardised(table).T
    return x


def _standardise(x: Array, numbers: int) -> tuple[Array, Array]:
    """Standardise in place. Indicators are only centred, so that a rare level counts little."""
    mean, spread = x.mean(axis=0), np.ones(x.shape[1])
    spread[:numbers] = np.maximum(x[:, :numbers].std(axis=0), 1e-6)
    x -= mean
    x /= spread
    return mean, spread


def _choose(
    task: int | RegressionLoss,
    features: Callable[[bool, int], Array],
    y: Array,
    weights: Array,
    width: int,
) -> tuple[bool, float]:
    """Choose whether to tame outliers, and the penalty, by cross-validation on the first rows.

    `features` takes the first of these, and the number of rows, which are shuffled already.
    """
    if isinstance(task, RegressionLoss):
        y, penalties = y[: max(_ROWS_TO_CHOOSE_ON, _NUMBERS_TO_CHOOSE_ON // width)], [*_PENALTIES]
    else:
        y, penalties = y[:_ROWS_TO_CHOOSE_ON], [*_PENALTIES[1:-1]]
        if len(y) * width * task > _MOST_NUMBERS:
            return True, 1.0
    folds = [(train, check) for train, check in KFold(3).split(y) if np.ptp(y[train])]

    def row_losses(z: Array, truth: Array) -> Array:
        if not isinstance(task, RegressionLoss):
            return log_losses(truth, softmax(z, axis=1))
        ceiling = np.log(y.max()) if task.output == "exp" else None
        return task.row_losses(_values(z, ceiling), truth[:, None])

    @cache
    def held_out_loss(tamed: bool, penalty: float) -> float:
        x, total = features(tamed, len(y)), 0.0
        for train, check in folds:
            slopes, biases = fit_linear(task, x[train], y[train], weights[train], penalty)
            total += float(weights[check] @ row_losses(x[check] @ slopes + biases, y[check]))
        return total

    tamed, penalty = True, penalties.pop(0)
    for _ in range(2):  # the other form may take a weaker penalty
        while penalties and held_out_loss(tamed, penalties[0]) < held_out_loss(tamed, penalty):
            penalty = penalties.pop(0)
        tamed = held_out_loss(True, penalty) < held_out_loss(False, penalty)
    return tamed, penalty
