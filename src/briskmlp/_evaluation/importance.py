"""What a model relies on: permutation importance, and the effect of the leading columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._table.cells import Objects
from .._table.columns import Column
from .._table.table import Table
from .audit import strengths
from .cross_validation import HeldOutRun
from .curves import MOST_LINES, commonest
from .metrics import main_loss
from .outcomes import Outcomes, label_text, positions, widened

_MOST_ROWS, _MOST_ROWS_OF_RARE_EVENTS = 2000, 20_000
_SHUFFLED_ROWS = 4000  # rows × repeats, for each column
_EFFECT_ROWS = 300
_EFFECTS = 4
_GRID_POINTS = 20
_MOST_LEVELS = 8


@dataclass(frozen=True)
class Importance:
    column: str
    rise: float  # of the loss's metric, when the column is shuffled


@dataclass(frozen=True)
class Effect:
    """The mean prediction if every row had each of these values (partial dependence)."""

    column: Column
    values: list[Any]  # numbers, datetimes or level names
    lines: dict[str, Array]  # by class; one line named "" for regression


@dataclass(frozen=True)
class Inspection:
    rows: int
    loss: float  # with nothing shuffled
    importances: list[Importance]  # the greatest first
    unshuffled: int  # columns of a very wide table that were not shuffled
    effects: list[Effect]


class _Sample:
    """Some test rows, and the model's outputs on them with one column's values exchanged."""

    def __init__(self, run: HeldOutRun, rng: np.random.Generator) -> None:
        truth = run.outcomes.truth
        is_rare = np.unique(truth, return_counts=True)[1].max() > 0.8 * len(truth)
        most = _MOST_ROWS_OF_RARE_EVENTS if is_rare else _MOST_ROWS
        count = int(np.clip(400_000 // max(len(run.schema.used), 1), 200, most))
        self.rows = rows = run.test.take(rng.permutation(len(run.test))[:count])
        self.predictor, self.labels = run.predictor, run.outcomes.labels
        self.truth = rows.y if self.labels is None else positions(rows.y, self.labels)
        self.weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        self._counted = self.weights  # in the loss, which weights the classes as training did
        if run.outcomes.rebalanced:
            of_class: Any = self.predictor.class_weights(self.labels, self.truth, rows.weights)
            self._counted = self.weights * of_class[self.truth]

    def outputs(self, rows: Any, name: str | None = None, donors: Any = None) -> Array:
        """Of a dataset, with the column `name` taken from the sample's rows at `donors`."""
        if name is not None:
            column = Table({name: self.rows.table[name]}, len(self.rows))
            donors = replace(self.rows, table=column).take(donors)
        outputs, known = self.predictor.outputs(rows, donors), self.predictor.labels
        if known is None or self.labels is None:
            return outputs
        return widened(outputs, known, self.labels)

    def loss(self, outputs: Array) -> float:
        """Of outputs for the rows, once or several times over."""
        copies = len(outputs) // len(self.truth)
        truth, weights = np.tile(self.truth, copies), np.tile(self._counted, copies)
        return main_loss(truth, outputs, weights / weights.sum(), self.predictor.loss).value


def inspect_model(run: HeldOutRun) -> Inspection:
    """Measured on test rows, after the fact: nothing about the model depends on it."""
    sample = _Sample(run, rng := np.random.default_rng(0))
    used = {column.name: column for column in run.schema.used}
    names, rows = _worth_shuffling(sample), len(sample.rows)
    loss = sample.loss(sample.outputs(sample.rows))
    copies = int(np.clip(min(_SHUFFLED_ROWS, 400_000 // max(len(used), 1)) // rows, 1, 10))
    stacked, importances = sample.rows.take(np.tile(np.arange(rows), copies)), []
    for name in names:
        order = np.concatenate([rng.permutation(rows) for _ in range(copies)])
        importances.append(
            Importance(name, sample.loss(sample.outputs(stacked, name, order)) - loss)
        )
    importances.sort(key=lambda importance: -importance.rise)
    leading = [used[each.column] for each in importances if each.rise > 0]
    leading = [column for column in leading if column.kind not in ("text", "list")][:_EFFECTS]
    effects = [_effect(sample, column, run.outcomes) for column in leading]
    return Inspection(rows, loss, importances, len(used) - len(names), effects)


def _worth_shuffling(sample: _Sample) -> list[str]:
    """Each shuffle reads the whole width, so a very wide table gets only its likeliest columns."""
    names = list(sample.rows.table.columns)
    most = max(20, 40_000 // max(len(names), 1))
    if len(names) <= most:
        return names
    found = strengths(sample.rows.table, sample.truth, sample.labels is not None)
    return sorted(names, key=lambda name: -found[name])[:most]


def _effect(sample: _Sample, column: Column, outcomes: Outcomes) -> Effect:
    values, rows = sample.rows.table[column.name], min(len(sample.rows), _EFFECT_ROWS)
    if isinstance(values, Objects):
        levels = np.array([level or "(missing)" for level in values.to_array()], object)
        _, firsts, counts = np.unique(levels, return_index=True, return_counts=True)
        shown = levels[grid := firsts[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]]
    else:
        shown = values[grid := _spread_rows(values)]
        shown = (shown * 1e6).astype("M8[us]") if column.kind == "datetime" else shown
    stacked = sample.rows.take(np.tile(np.arange(rows), len(grid)))
    outputs = sample.outputs(stacked, column.name, grid.repeat(rows))
    means = np.average(outputs.reshape(len(grid), rows, -1), 1, sample.weights[:rows])
    if (labels := sample.labels) is None:
        lines = {"": means[:, 0]}
    else:
        leading = commonest(outcomes.truth, len(labels), MOST_LINES)
        drawn = [outcomes.positive] if len(labels) == 2 else leading
        lines = {label_text(labels[k]): means[:, k] for k in drawn}
    return Effect(column, shown.tolist(), lines)


def _spread_rows(values: Array) -> Array:
    """Rows whose values rise from the 2nd to the 98th percentile."""
    order = np.argsort(values)[: np.count_nonzero(values == values)]
    if len(np.unique(values[order])) > _GRID_POINTS:
        inner = order[
            (np.linspace(0.02, 0.98, _GRID_POINTS) * (len(order) - 1)).round().astype(int)
        ]
        order = inner if np.ptp(values[inner]) else order[[0, -1]]
    return order[np.unique(values[order], return_index=True)[1]]
