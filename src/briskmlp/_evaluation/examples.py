"""A few test rows with the reasons for their predictions, for a model that can give them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .._estimators.tabular.explaining import reasons_of
from .._model.shapley.explanation import shown_values
from .cross_validation import HeldOutRun
from .outcomes import NETWORK, label_text, positions

_MOST_REASONS = 5


@dataclass(frozen=True)
class Reason:
    column: str
    value: Any  # a number, text, or NaN if it is missing
    effect: float  # its Shapley value


@dataclass(frozen=True)
class Example:
    """base + the reasons' effects + others = prediction."""

    chosen_as: str
    row: int | None  # from 1 in a file, and from 0 in Python
    actual: float | str
    of_class: str | None  # whose probability the prediction is
    prediction: float
    base: float
    reasons: list[Reason]  # the greatest first
    others: float | None  # the effect of the remaining columns, if any remain


def explained_rows(run: HeldOutRun) -> list[Example]:
    estimator, outcomes, test = run.predictor.estimator, run.outcomes, run.test
    if not run.predictor.is_tabular or estimator._model.background is None:
        return []
    known, labels = run.predictor.labels, outcomes.labels
    if not run.schema.used or (known is not None and len(known) < 2):
        return []
    # The last fold's rows come last.
    truth, predicted = outcomes.truth[-len(test) :], outcomes.predicted[NETWORK][-len(test) :]
    chosen = _telling_rows(truth, predicted, outcomes.positive)
    rows = test.take(np.array(list(chosen)))
    effects, base = reasons_of(estimator, rows.table, estimator._model.background)
    shown = {column.name: shown_values(column, rows.table).tolist() for column in run.schema.used}
    names, examples = [column.name for column in run.schema.columns], []
    for at, (row, chosen_as) in enumerate(chosen.items()):
        own, start, output, position = effects[at], base, 0, 0
        if known is not None:
            if len(known) == 2:  # one output, for the second class
                own, start = np.hstack([-own, own]), np.append(1 - base, base)
            is_binary = len(known) == len(labels or ()) == 2
            position = outcomes.positive if is_binary else int(predicted[row].argmax())
            output = positions(known, labels or ()).tolist().index(position)
        ranked = sorted(zip(names, own[:, output].tolist(), strict=True), key=lambda p: -abs(p[1]))
        reasons = [Reason(name, shown[name][at], size) for name, size in ranked if name in shown]
        rest = [reason.effect for reason in reasons[_MOST_REASONS:]]
        examples.append(
            Example(
                chosen_as,
                None if rows.row_numbers is None else int(rows.row_numbers[at]),
                float(truth[row]) if labels is None else label_text(labels[truth[row]]),
                None if labels is None else label_text(labels[position]),
                float(predicted[row] if labels is None else predicted[row, position]),
                float(start[output]),
                reasons[:_MOST_REASONS],
                sum(rest) if rest else None,
            )
        )
    return examples


def _telling_rows(truth: Array, predicted: Array, positive: int) -> dict[int, str]:
    """Positions of rows, each with why it was chosen."""
    if predicted.ndim == 1:
        scores, errors, noun = predicted, np.abs(predicted - truth), "prediction"
    else:
        errors, is_binary = -predicted[np.arange(len(truth)), truth], predicted.shape[1] == 2
        scores = predicted[:, positive] if is_binary else predicted.max(axis=1)
        noun = "probability" if is_binary else "confidence"
    order = np.argsort(scores, kind="stable")
    picks = {
        f"the highest {noun}": order[-1],
        f"the median {noun}": order[len(order) // 2],
        f"the lowest {noun}": order[0],
        "the largest error": errors.argmax(),
    }
    chosen: dict[int, str] = {}
    for why, row in picks.items():
        chosen.setdefault(int(row), why)
    return chosen
