"""The points of a report's charts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .bins import bins_along, neighbourhoods, rounded
from .metrics import main_loss
from .outcomes import AGAINST, LINEAR, NETWORK, Outcomes, label_text
from .wording import model_names

MOST_LINES = 6
_MOST_POINTS = 400
_MOST_DOTTED_ROWS = 4500


@dataclass(frozen=True)
class ChartLine:
    name: str
    x: Array
    y: Array


@dataclass(frozen=True)
class ClassCurves:
    roc: list[ChartLine]
    precision_recall: list[ChartLine]


@dataclass(frozen=True)
class Dots:
    """A regression's test rows in small groups of neighbours, each with its rounded means."""

    actual: Array
    predicted: Array
    rows: Array


@dataclass(frozen=True)
class Timeline:
    """Each model's loss in successive stretches of the test rows' time."""

    times: list[Any]  # the middle of each stretch: a number, a datetime or a period's name
    rows: list[int]
    losses: dict[str, list[float]]  # by model


def timeline(outcomes: Outcomes, times: Array, shown: Callable[[float], Any]) -> Timeline | None:
    """Score each model in up to 20 stretches of time, unless there is only one."""
    bins = bins_along(times, int(np.clip(len(times) // 20, 3, 20)))
    if len(bins) < 2:
        return None
    if isinstance(shown(times[0]), str):  # periods have no mean
        middles = [times[rows[len(rows) // 2]] for rows in bins]
    else:
        middles = rounded([times[rows].mean() for rows in bins], times)
    truth, shares, loss = outcomes.truth, outcomes.shares, outcomes.loss
    losses = {
        model: [main_loss(truth[rows], own[rows], shares[rows], loss).value for rows in bins]
        for model, own in outcomes.predicted.items()
    }
    return Timeline(list(map(shown, middles)), list(map(len, bins)), losses)


def dots(outcomes: Outcomes) -> Dots:
    rows = np.random.default_rng(0).permutation(len(outcomes.truth))[:_MOST_DOTTED_ROWS]
    actual, predicted = outcomes.truth[rows], outcomes.predicted[NETWORK][rows]
    groups = neighbourhoods(np.column_stack([predicted, actual - predicted]))
    actual, predicted = (
        np.array(rounded([values[group].mean() for group in groups], values))
        for values in (actual, predicted)
    )
    return Dots(actual, predicted, np.array([len(group) for group in groups], int))


def class_curves(outcomes: Outcomes) -> ClassCurves:
    """Trace ROC and precision-recall curves: by model for two classes, and else by class."""
    assert outcomes.labels is not None
    truth, chances, shares = outcomes.truth, outcomes.predicted[NETWORK], outcomes.shares
    if len(outcomes.labels) == 2:
        is_case = truth == outcomes.positive
        rankings = [
            (name, is_case, outcomes.predicted[model][:, outcomes.positive])
            for model, name in model_names(outcomes.predicted, ["log_loss"]).items()
            if model in (NETWORK, AGAINST, LINEAR)
        ]
    else:
        leading = commonest(truth, len(outcomes.labels), MOST_LINES)
        rankings = [(label_text(outcomes.labels[k]), truth == k, chances[:, k]) for k in leading]
    roc, precision_recall = [], []
    for name, actual, scores in rankings:
        cases, others = shares * actual, shares * ~actual
        if not (cases.any() and others.any()):
            continue
        # Points evenly spaced along the ROC curve, so that its steep parts keep their shape.
        bins = bins_along(-scores, _MOST_POINTS, cases / cases.sum() + others / others.sum())
        if bins:
            hits, alarms = np.cumsum([(cases[b].sum(), others[b].sum()) for b in bins], axis=0).T
            found, right = np.append(0, hits / hits[-1]).round(4), (hits / (hits + alarms)).round(4)
            roc.append(ChartLine(name, np.append(0, alarms / alarms[-1]).round(4), found))
            precision_recall.append(ChartLine(name, found[::-1], np.append(right[::-1], right[0])))
    return ClassCurves(roc, precision_recall)


def commonest(truth: Array, n_classes: int, count: int) -> Array:
    """Find the positions of the commonest classes, in the order of the labels."""
    return np.sort(np.argsort(-np.bincount(truth, minlength=n_classes), kind="stable")[:count])
