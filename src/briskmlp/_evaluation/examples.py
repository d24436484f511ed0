"""The reasons for the predictions of a few groups of similar test rows, each as an average."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .._estimators.tabular.explaining import reasons_of
from .._table.columns import Column
from .._table.disclosure import FEWEST_ROWS, GROUP_ROWS
from .._table.table import Table
from .bins import rounded
from .cross_validation import HeldOutRun
from .outcomes import NETWORK, Outcomes, label_text, positions
from .predictor import FittedEstimator

_MOST_REASONS = 5
_ERRORS = "large errors"


@dataclass(frozen=True)
class Reason:
    column: str
    value: Any  # a number, text, NaN if it is missing, or None if the rows have none in common
    effect: float  # its mean Shapley value


@dataclass(frozen=True)
class Example:
    """Means over a group of rows. base + the reasons' effects + others = prediction."""

    chosen_as: str
    rows: int
    actual: float | str  # the mean target, or the commonest class
    actual_rows: int  # that `actual` is about
    of_class: str | None  # whose probability the prediction is
    prediction: float
    base: float
    reasons: list[Reason]  # the greatest first
    others: float | None  # the effect of the remaining columns, if any remain
    row: None = None  # a released key of the JSON; a group has no row number


def explained_rows(run: HeldOutRun, outcomes: Outcomes) -> list[Example]:
    """Explain a few groups of a target's test rows, each row by its own fold's model."""
    predictor, labels = run.predictor, outcomes.labels
    if not (predictor.model and predictor.model.background):
        return []
    if not run.schema.used or (labels is not None and len(labels) < 2):
        return []
    table = Table.joined([test.table for _, test in run.folds])
    folds = np.repeat(np.arange(len(run.folds)), [len(test) for _, test in run.folds])
    places = np.arange(table.height - len(run.rows), table.height)[outcomes.rows]  # in `table`
    is_kept = places >= 0  # the kept folds are the last
    truth, predicted = outcomes.truth[is_kept], outcomes.predicted[NETWORK][is_kept]
    examples = []
    for chosen_as, members in _telling_groups(truth, predicted, outcomes.positive).items():
        rows, prediction = places[is_kept][members], predicted[members].mean(axis=0)
        if labels is None:
            actual: Any = rounded(truth[members].mean(), truth)
            count, position, of_class = len(rows), 0, None
        else:
            position = outcomes.positive if len(labels) == 2 else int(prediction.argmax())
            actual, count = Counter(label_text(labels[k]) for k in truth[members]).most_common(1)[0]
            prediction, of_class = prediction[position], label_text(labels[position])
        parts = [
            _shapley_values(run.folds[k][0], table.take(rows[folds[rows] == k]), outcomes, position)
            for k in np.unique(folds[rows])
        ]
        *effects, base = np.concatenate(parts).mean(axis=0).tolist()
        sizes = {
            column.name: size for column, size in zip(run.schema.columns, effects, strict=True)
        }
        ranked = sorted(run.schema.used, key=lambda column: -abs(sizes[column.name]))
        reasons = [
            Reason(column.name, _typical_value(column, table, rows), sizes[column.name])
            for column in ranked[:_MOST_REASONS]
        ]
        rest = [sizes[column.name] for column in ranked[_MOST_REASONS:]]
        ends = float(prediction), base
        others = sum(rest) if rest else None
        examples.append(
            Example(chosen_as, len(rows), actual, count, of_class, *ends, reasons, others)
        )
    return examples


def _shapley_values(
    predictor: FittedEstimator, table: Table, outcomes: Outcomes, position: int
) -> Array:
    """Explain a target, or its class at `position`: (rows, columns and then the base)."""
    effects, base = reasons_of(predictor.estimator, table, predictor.estimator._model.background)
    values = np.hstack([effects, np.broadcast_to(base, (table.height, 1, len(base)))])
    if outcomes.labels is None:
        return values[..., outcomes.target]
    known: Any = predictor.classes(1)[outcomes.target]
    if len(known) == 2:  # one output, for the second class
        values = values[..., [outcomes.target]] * [-1, 1]
        values[:, -1, 0] += 1
    return values @ (positions(known, outcomes.labels) == position)


def _typical_value(column: Column, table: Table, rows: Array) -> Any:
    """The value that most of the rows share, or else their rounded mean if they are numbers."""
    if table.missing(column.name)[rows].sum() >= FEWEST_ROWS:
        return math.nan
    if column.holds_lists:
        return None
    value, count = Counter(column.shown(table[column.name][rows]).tolist()).most_common(1)[0]
    if count >= FEWEST_ROWS:
        return value
    if column.kind == "categorical":
        return None
    mean = rounded(np.nanmean(values := table[column.name][rows]), table[column.name])
    if column.kind == "datetime" and np.nanmax(values) - np.nanmin(values) > 86_400:
        mean -= mean % 86_400  # the hour would mean nothing
    return column.shown(np.array([mean])).item()


def _telling_groups(truth: Array, predicted: Array, positive: int) -> dict[str, Array]:
    """Choose the groups of rows to explain, each under the reason for choosing it.

    No row is in two groups, or their difference would tell of fewer rows.
    """
    if predicted.ndim == 1:
        scores, errors, noun = predicted, np.abs(predicted - truth), "predictions"
        kinds, sides = np.zeros(len(truth)), predicted > truth
    else:
        errors, is_binary = -predicted[np.arange(len(truth)), truth], predicted.shape[1] == 2
        scores = predicted[:, positive] if is_binary else predicted.max(axis=1)
        noun = "probabilities" if is_binary else "confidence"
        kinds, sides = np.zeros(len(truth)) if is_binary else predicted.argmax(axis=1), truth
    # A group is of one kind, such as one answer, or else its rows' reasons would cancel.
    orders = {
        f"the highest {noun}": (-scores, kinds),
        f"the lowest {noun}": (scores, kinds),
        _ERRORS: (-errors, sides),
        f"middling {noun}": (np.abs(scores - np.median(scores)), kinds),
    }
    groups, free = {}, np.arange(len(truth))
    for why, (keys, of_kind) in orders.items():
        order = free[np.argsort(keys[free], kind="stable")]
        _, kind, counts = np.unique(of_kind[order], return_inverse=True, return_counts=True)
        if len(order := order[counts[kind] >= GROUP_ROWS]):
            order = order[of_kind[order] == of_kind[order[0]]]
            if why == _ERRORS:  # of the largest, those whose predictions are most like the worst's
                order = order[: int(np.clip(len(order) // 3, GROUP_ROWS, 4 * GROUP_ROWS))]
                order = order[np.argsort(np.abs(scores[order] - scores[order[0]]), kind="stable")]
            groups[why] = order[:GROUP_ROWS]
            free = np.setdiff1d(free, groups[why])
    highest, lowest, _, median = orders
    return {why: groups[why] for why in (highest, median, lowest, _ERRORS) if why in groups}
