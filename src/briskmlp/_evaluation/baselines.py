"""What a network has to beat: a constant, and a linear model with the same loss and link."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from .._arrays import Array
from .._model.derived.lists import Entries
from .._model.derived.text import TextProjection
from .._model.encoder import Encoder
from .._model.losses import RegressionLoss
from .._model.one_hot import flatten
from .._table.table import Table
from .bins import rounded
from .linear import PENALTIES, fit_log_link, fit_logistic, fit_quantile, fit_ridge
from .losses import best_constant
from .metrics import log_losses
from .outcomes import CONSTANT, LINEAR

_MOST_INDICATORS = 1000
_MOST_NUMBERS = 20_000_000  # in the matrix that is fitted, times a tenth of the classes
_PIECE_NUMBERS = 2_000_000  # predicted at a time
_ROWS_TO_CHOOSE_ON = 3000
_NUMBERS_TO_CHOOSE_ON = 500_000  # more rows for a regression, as rare claims say little each


@dataclass(frozen=True)
class Baselines:
    """Plain data, so that a model file can carry the baselines of its own training rows."""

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
    """The ceiling keeps one far row from sinking a GLM, which would flatter its rival."""
    return z if log_ceiling is None else np.exp(np.minimum(z, log_ceiling))


class _Form(NamedTuple):
    """Standardised features. They are large, so only one form is made at a time."""

    x: Array
    mean: Array
    spread: Array

    def undo(self, slopes: Array, biases: Array) -> tuple[Array, Array]:
        """The same model, for the features as they were."""
        slopes = slopes / self.spread[:, None]
        return slopes, biases - self.mean @ slopes


_MakeForm = Callable[[bool, int], _Form]  # (tamed, how many of the first rows)
_Fit = Callable[[Array, Array, Array, float], tuple[Array, Array]]  # as in `linear`
_RowLosses = Callable[[Array, Array], Array]  # from logits and targets


def fit_baselines(
    encoder: Encoder,
    table: Table,
    truth: Array,
    task: int | RegressionLoss,
    weights: Array | None = None,
    class_weights: Array | None = None,
) -> Baselines:
    """`task` is the loss of a regression, or the number of classes that `truth` are positions in.

    The penalty, and whether to tame outliers, are chosen by cross-validation on these rows.
    """
    weights = np.ones(len(truth)) if weights is None else weights / weights.max()
    n_classes, metric, ceiling = 0, "rmse", None
    if isinstance(task, RegressionLoss):
        best = best_constant(task, truth, weights)  # a quantile is some row's target
        constant, metric = np.array([rounded(best, truth) if best in truth else best]), task.metric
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
    if not width or len(y) < 3 or y.min() == y.max():
        biases = np.log(constant.clip(1e-300)) if n_classes else constant
        flat = np.zeros((width, len(biases)))
        return Baselines(constant, flat, biases, True, levels, n_classes > 0, len(truth), metric)

    def form(tamed: bool, count: int) -> _Form:
        x = _features(encoder, table.take(rows[:count]), tamed, levels)
        return _Form(x, *_standardise(x, len(encoder.numbers)))

    # Threads only slow small products down, and they would change the result in its last digits.
    with threadpool_limits(1):
        if not isinstance(task, RegressionLoss):
            tamed, slopes, biases = _logistic(form, y, weights, task, width)
        elif metric == "rmse":
            tamed, slopes, biases = _ridge(form, y, weights)
        else:
            ceiling = float(np.ceil(10 * np.log(y.max())) / 10) if task.output == "exp" else None
            tamed, slopes, biases = _for_loss(form, y, weights, task, ceiling, width)
    return Baselines(
        constant, slopes, biases, tamed, levels, n_classes > 0, len(y), metric, ceiling
    )


def _without_learned_columns(encoder: Encoder) -> Encoder:
    """Pairs would make the model non-linear, and statistics of the target would leak into its fit.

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
    """As many for each category as keeps the indicators affordable."""
    sizes = np.array([category.n_codes for category in encoder.categories])
    limits = (1000, 500, 250, 120, 60, 30, 16)
    return next((n for n in limits if np.minimum(sizes, n).sum() <= _MOST_INDICATORS), 8)


def _features(encoder: Encoder, table: Table, tamed: bool, max_levels: int) -> Array:
    x = flatten(encoder, table, max_levels).astype(np.float64)
    if not tamed:  # or else a network would beat this baseline on data that is exactly linear
        x[:, : len(encoder.numbers)] = encoder.standardised(table).T
    return x


def _standardise(x: Array, numbers: int) -> tuple[Array, Array]:
    """In place. Indicators are centred but keep their size, so that a rare level counts little."""
    mean, spread = x.mean(axis=0), np.ones(x.shape[1])
    spread[:numbers] = np.maximum(x[:, :numbers].std(axis=0), 1e-6)
    x -= mean
    x /= spread
    return mean, spread


def _ridge(form: _MakeForm, y: Array, weights: Array) -> tuple[bool, Array, Array]:
    def fit(tamed: bool) -> tuple[float, bool, Array, Array]:
        rows = form(tamed, len(y))
        score, slopes, biases = fit_ridge(rows.x, y, weights)
        return score, tamed, *rows.undo(slopes, biases)

    return max(fit(False), fit(True), key=lambda result: result[0])[1:]


def _logistic(
    form: _MakeForm, y: Array, weights: Array, n_classes: int, width: int
) -> tuple[bool, Array, Array]:
    def row_losses(z: Array, truth: Array) -> Array:
        return log_losses(truth, softmax(z, axis=1))

    fit, count = partial(fit_logistic, n_classes), min(len(y), _ROWS_TO_CHOOSE_ON)
    tamed, penalty = True, 1.0
    if count * width * n_classes <= _MOST_NUMBERS:
        tamed, penalty = _choose(form, y[:count], weights, fit, row_losses, PENALTIES[:4])
    rows = form(tamed, len(y))
    return tamed, *rows.undo(*fit(rows.x, y, weights, penalty))


def _for_loss(
    form: _MakeForm,
    y: Array,
    weights: Array,
    loss: RegressionLoss,
    ceiling: float | None,
    width: int,
) -> tuple[bool, Array, Array]:
    def row_losses(z: Array, truth: Array) -> Array:
        return loss.row_losses(_values(z, ceiling), truth[:, None])

    fit = partial(fit_quantile if ceiling is None else fit_log_link, loss)
    count = max(_ROWS_TO_CHOOSE_ON, _NUMBERS_TO_CHOOSE_ON // width)
    tamed, penalty = _choose(form, y[:count], weights, fit, row_losses, PENALTIES)
    rows = form(tamed, len(y))
    return tamed, *rows.undo(*fit(rows.x, y, weights, penalty))


def _choose(
    form: _MakeForm,
    y: Array,
    weights: Array,
    fit: _Fit,
    row_losses: _RowLosses,
    penalties: tuple[float, ...],
) -> tuple[bool, float]:
    """Whether to tame outliers, and the penalty, by cross-validation on the first rows."""
    folds = KFold(3).split(y)  # the rows are shuffled already
    folds = [(train, check) for train, check in folds if np.ptp(y[train])]

    @cache
    def held_out_loss(tamed: bool, penalty: float) -> float:
        x, total = form(tamed, len(y)).x, 0.0
        for train, check in folds:
            slopes, biases = fit(x[train], y[train], weights[train], penalty)
            total += float(weights[check] @ row_losses(x[check] @ slopes + biases, y[check]))
        return total

    # From the strongest penalty down, as the weak ones are slow to fit and seldom needed.
    penalty, *weaker = reversed(penalties)
    while weaker and held_out_loss(True, weaker[0]) < held_out_loss(True, penalty):
        penalty = weaker.pop(0)
    return held_out_loss(True, penalty) < held_out_loss(False, penalty), penalty
