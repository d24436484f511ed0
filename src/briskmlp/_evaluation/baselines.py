"""What a network has to beat: a constant, and a linear or logistic model."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from .._arrays import Array
from .._model.encoder import Encoder
from .._model.one_hot import flatten
from .._model.target import RegressionTarget
from .._table.table import Table
from .metrics import row_losses
from .outcomes import CONSTANT, LINEAR

_MOST_INDICATORS = 1000
_MOST_NUMBERS = 20_000_000  # in the matrix that is fitted, times a tenth of the classes
_PIECE_NUMBERS = 2_000_000  # predicted at a time
_ROWS_TO_CHOOSE_ON = 3000
_PENALTIES = (0.01, 0.3, 3.0, 30.0, 1000.0)


@dataclass(frozen=True)
class Baselines:
    """Plain data, so that a model file can carry the baselines of its own training rows."""

    constant: Array  # each class's share, or the mean as (1,)
    weights: Array  # (features, classes or 1)
    biases: Array
    tamed: bool  # the numbers are the encoder's, whose outliers are drawn in, not the raw ones
    max_levels: int
    classifies: bool
    rows: int  # that the linear one was fitted on: a sample, if the table is very large

    def predict(self, encoder: Encoder, table: Table) -> dict[str, Array]:
        """Probabilities (rows, classes), or values (rows,), by baseline."""
        step = max(1, _PIECE_NUMBERS // max(len(self.weights), 1))
        pieces = (table.take(slice(start, start + step)) for start in range(0, table.height, step))
        z = self.biases + np.concatenate(
            [_features(encoder, x, self.tamed, self.max_levels) @ self.weights for x in pieces]
        )
        constant = np.tile(self.constant, (table.height, 1))
        if self.classifies:
            return {CONSTANT: constant, LINEAR: softmax(z, axis=1)}
        return {CONSTANT: constant[:, 0], LINEAR: z[:, 0]}

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Baselines":
        arrays = {name: np.array(stored[name], float) for name in ("constant", "weights", "biases")}
        arrays["weights"] = arrays["weights"].reshape(-1, len(arrays["biases"]))
        fields: dict[str, Any] = stored | arrays
        return cls(**fields)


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


def fit_baselines(
    encoder: Encoder,
    table: Table,
    truth: Array,
    n_classes: int | None,
    weights: Array | None = None,
    class_weights: Array | None = None,
) -> Baselines:
    """`truth` holds positions among `n_classes`, or values if that is None.

    The penalty, and whether to tame outliers, are chosen by cross-validation on these rows.
    """
    weights = np.ones(len(truth)) if weights is None else weights / weights.max()
    if n_classes is None:
        constant = np.array([(weights / weights.sum()) @ truth])
    else:
        totals = np.bincount(truth, weights, n_classes)
        totals[totals == 0] = weights.mean() / 2  # a class with no chance would sink any score
        constant = totals / totals.sum()
    levels = _most_levels(encoder)
    width = _features(encoder, table.take(slice(1)), True, levels).shape[1]
    count = max(2000, _MOST_NUMBERS // max(width * max((n_classes or 0) // 10, 1), 1))
    rows = np.random.default_rng(0).permutation(len(truth))
    firsts = rows[np.unique(truth[rows], return_index=True)[1]] if n_classes else rows[:0]
    rows = np.append(rows[:count], np.setdiff1d(firsts, rows[:count]))  # every class, however rare
    if class_weights is not None:
        weights = weights * class_weights[truth]
        rows = rows[weights[rows] > 0]
    y, weights = truth[rows], weights[rows] / weights[rows].mean()
    if not width or len(y) < 3 or y.min() == y.max():
        biases = constant if n_classes is None else np.log(constant.clip(1e-300))
        flat = np.zeros((width, len(biases)))
        return Baselines(constant, flat, biases, True, levels, n_classes is not None, len(truth))

    def form(tamed: bool, count: int) -> _Form:
        x = _features(encoder, table.take(rows[:count]), tamed, levels)
        return _Form(x, *_standardise(x, len(encoder.numbers)))

    # Threads only slow small products down, and they would change the result in its last digits.
    with threadpool_limits(1):
        if n_classes is None:
            tamed, slopes, biases = _ridge(form, y, weights)
        else:
            tamed, slopes, biases = _logistic(form, y, weights, n_classes)
    return Baselines(constant, slopes, biases, tamed, levels, n_classes is not None, len(y))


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
    target = RegressionTarget.fit(y[:, None], clip=False)
    standard = target.encode(y[:, None])[:, 0]

    def fit(tamed: bool) -> tuple[float, bool, Array, Array]:
        rows = form(tamed, len(y))
        ridge = RidgeCV((1e-6, *_PENALTIES)).fit(rows.x, standard, weights)
        biases = target.decode(np.array([ridge.intercept_]))
        return ridge.best_score_, tamed, *rows.undo(ridge.coef_[:, None] * target.scale, biases)

    return max(fit(False), fit(True), key=lambda result: result[0])[1:]


def _logistic(
    form: _MakeForm, y: Array, weights: Array, n_classes: int
) -> tuple[bool, Array, Array]:
    count = min(len(y), _ROWS_TO_CHOOSE_ON)
    folds = list(KFold(3).split(np.arange(count)))  # the rows are shuffled already
    folds = [(fit, check) for fit, check in folds if len(np.unique(y[fit])) > 1]

    @functools.cache
    def held_out_loss(tamed: bool, penalty: float) -> float:
        x, total = form(tamed, count).x, 0.0
        for fit, check in folds:
            slopes, biases = _fit_logistic(x[fit], y[fit], weights[fit], penalty, n_classes)
            chances = softmax(x[check] @ slopes + biases, axis=1)
            total += float(weights[check] @ row_losses(y[check], chances))
        return total

    tamed, penalty = True, 1.0
    if count * form(True, 1).x.shape[1] * n_classes <= _MOST_NUMBERS:
        # From the strongest penalty down, as the weak ones are slow to fit and seldom needed.
        penalty, *weaker = reversed(_PENALTIES[:4])
        while weaker and held_out_loss(True, weaker[0]) < held_out_loss(True, penalty):
            penalty = weaker.pop(0)
        tamed = held_out_loss(True, penalty) < held_out_loss(False, penalty)
    rows = form(tamed, len(y))
    return tamed, *rows.undo(*_fit_logistic(rows.x, y, weights, penalty, n_classes))


def _fit_logistic(
    x: Array, y: Array, weights: Array, penalty: float, n_classes: int
) -> tuple[Array, Array]:
    """Softmax weights for all classes. One that these rows lack is as likely as half a row."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # separable classes never converge
        warnings.filterwarnings("ignore", "The number of unique classes")
        fitted = LogisticRegression(C=1 / penalty, max_iter=200).fit(x, y, weights)
    slopes, biases = np.zeros((x.shape[1], n_classes)), np.full(n_classes, -30.0)
    biases[fitted.classes_] = 0.0
    scored = fitted.classes_[-len(fitted.coef_) :]  # of two classes, only the second
    slopes[:, scored], biases[scored] = fitted.coef_.T, fitted.intercept_
    if len(fitted.classes_) < n_classes:
        usual = logsumexp(x.mean(axis=0) @ slopes + biases)
        biases[np.setdiff1d(np.arange(n_classes), fitted.classes_)] = usual + np.log(0.5 / len(y))
    return slopes, biases
