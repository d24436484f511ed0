"""The points of a report's charts."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from .._arrays import Array
from .outcomes import LINEAR, NETWORK, Outcomes, label_text

MOST_LINES = 6
_MOST_POINTS = 400
_MOST_DOTS = 1500


@dataclass(frozen=True)
class Line:
    name: str
    x: Array
    y: Array


@dataclass(frozen=True)
class ClassCurves:
    roc: list[Line]
    precision_recall: list[Line]


@dataclass(frozen=True)
class Dots:
    """A sample of a regression's rows."""

    actual: Array
    predicted: Array


def dots(outcomes: Outcomes) -> Dots:
    rows = np.random.default_rng(0).permutation(len(outcomes.truth))[:_MOST_DOTS]
    return Dots(outcomes.truth[rows], outcomes.predicted[NETWORK][rows])


def class_curves(outcomes: Outcomes) -> ClassCurves:
    """Of two classes, a line for the model and one for its baseline; of more, one for each."""
    assert outcomes.labels is not None
    truth, chances, shares = outcomes.truth, outcomes.predicted[NETWORK], outcomes.shares
    if len(outcomes.labels) == 2:
        is_case = truth == outcomes.positive
        rankings = [
            (name, is_case, outcomes.predicted[model][:, outcomes.positive])
            for model, name in ((NETWORK, NETWORK), (LINEAR, "logistic baseline"))
            if model in outcomes.predicted
        ]
    else:
        leading = commonest(truth, len(outcomes.labels), MOST_LINES)
        rankings = [(label_text(outcomes.labels[k]), truth == k, chances[:, k]) for k in leading]
    roc, precision_recall = [], []
    for name, actual, scores in rankings:
        if 0 < actual.sum() < len(truth):
            false_alarms, found, _ = roc_curve(actual, scores, sample_weight=shares)
            roc.append(Line(name, *_thinned(false_alarms, found)))
            right, found, _ = precision_recall_curve(actual, scores, sample_weight=shares)
            precision_recall.append(Line(name, *_thinned(found, right)))
    return ClassCurves(roc, precision_recall)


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
