"""The numbers behind a report's charts and tables."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from .._arrays import Array
from .outcomes import LINEAR, NETWORK, Outcomes, label_text

MOST_LINES = 6
_MOST_CELLS = 12  # along a side of the confusion matrix
_MOST_POINTS = 400
_MOST_DOTS = 1500


@dataclass(frozen=True)
class Line:
    name: str
    x: Array
    y: Array
    is_baseline: bool = False


@dataclass(frozen=True)
class Confusion:
    names: list[str]
    counts: Array  # (actual, predicted)
    pooled: bool  # the last name stands for all the rarer classes


@dataclass(frozen=True)
class Threshold:
    """Shares are NaN where no row makes their denominator."""

    threshold: float
    chosen: float  # of all rows
    right: float  # of the chosen rows
    found: float = np.nan  # of the positive rows
    false_alarms: float = np.nan  # of the other rows


@dataclass(frozen=True)
class ClassViews:
    confusion: Confusion
    roc: list[Line]
    precision_recall: list[Line]
    calibration: Line
    thresholds: list[Threshold]
    prevalence: float | None  # of the positive class, if there are two


@dataclass(frozen=True)
class ValueViews:
    actual: Array  # a sample of the rows
    predicted: Array
    within: float  # the error that 9 rows in 10 stay under


def class_views(outcomes: Outcomes) -> ClassViews:
    assert outcomes.labels is not None
    truth, chances, shares = outcomes.truth, outcomes.predicted[NETWORK], outcomes.shares
    names = [label_text(label) for label in outcomes.labels]
    prevalence = None
    if len(names) == 2:
        is_hit, claimed = truth == outcomes.positive, chances[:, outcomes.positive]
        prevalence = float(shares @ is_hit)
        rankings = [
            (name, is_hit, outcomes.predicted[name][:, outcomes.positive], name == LINEAR)
            for name in (NETWORK, LINEAR)
            if name in outcomes.predicted
        ]
        low = (0.01, 0.02, 0.05) if prevalence < 0.1 else ()
        levels = (*low, *(np.arange(1, 10) / 10).tolist())
    else:
        is_hit, claimed = chances.argmax(axis=1) == truth, chances.max(axis=1)
        leading = commonest(truth, len(names), MOST_LINES)
        rankings = [(names[k], truth == k, chances[:, k], False) for k in leading]
        levels = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
    rankings = [ranking for ranking in rankings if 0 < ranking[1].sum() < len(truth)]
    roc, precision_recall = [], []
    for name, actual, scores, is_baseline in rankings:
        false_alarms, found, _ = roc_curve(actual, scores, sample_weight=shares)
        roc.append(Line(name, *_thinned(false_alarms, found), is_baseline))
        right, found, _ = precision_recall_curve(actual, scores, sample_weight=shares)
        precision_recall.append(Line(name, *_thinned(found, right), is_baseline))
    return ClassViews(
        _confusion(truth, chances.argmax(axis=1), names),
        roc,
        precision_recall,
        _calibration(is_hit, claimed, shares),
        [_at_threshold(level, is_hit, claimed >= level, shares) for level in levels],
        prevalence,
    )


def commonest(truth: Array, n_classes: int, count: int) -> Array:
    """In the order of the labels."""
    return np.sort(np.argsort(-np.bincount(truth, minlength=n_classes), kind="stable")[:count])


def _thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """Points evenly spaced along the curve, so that its steep parts keep their shape."""
    if len(x) <= _MOST_POINTS:
        return x, y
    travelled = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    kept = np.searchsorted(travelled, np.linspace(0, travelled[-1], _MOST_POINTS))
    return x[kept], y[kept]


def _confusion(truth: Array, answers: Array, names: list[str]) -> Confusion:
    if pooled := len(names) > _MOST_CELLS:
        shown = commonest(truth, len(names), _MOST_CELLS - 1)
        cell = np.full(len(names), len(shown))
        cell[shown] = np.arange(len(shown))
        truth, answers = cell[truth], cell[answers]
        names = [*(names[k] for k in shown), f"{len(names) - len(shown):,} others"]
    counts = np.bincount(truth * len(names) + answers, minlength=len(names) ** 2)
    return Confusion(names, counts.reshape(len(names), -1), pooled)


def _calibration(is_hit: Array, claimed: Array, shares: Array) -> Line:
    """In bins of about equally many rows, and at least 20."""
    count = int(np.clip(len(claimed) // 20, 1, 10))
    edges = np.quantile(claimed, np.arange(1, count) / count)
    bins = np.unique(np.searchsorted(edges, claimed), return_inverse=True)[1]
    total = np.bincount(bins, shares)
    means = (np.bincount(bins, shares * values) / total for values in (claimed, is_hit))
    return Line(NETWORK, next(means), next(means))


def _at_threshold(level: float, is_hit: Array, chosen: Array, shares: Array) -> Threshold:
    def share(part: Array, whole: Array) -> float:
        return float(shares @ (part & whole) / (shares @ whole)) if whole.any() else np.nan

    return Threshold(
        level,
        float(shares @ chosen),
        share(is_hit, chosen),
        share(chosen, is_hit),
        share(chosen, ~is_hit),
    )


def value_views(outcomes: Outcomes) -> ValueViews:
    actual, predicted = outcomes.truth, outcomes.predicted[NETWORK]
    errors = np.abs(predicted - actual)
    within = np.quantile(errors, 0.9, weights=outcomes.shares, method="inverted_cdf")
    rows = np.random.default_rng(0).permutation(len(actual))[:_MOST_DOTS]
    return ValueViews(actual[rows], predicted[rows], float(within))
