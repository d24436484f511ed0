"""What a model relies on: permutation importance, and the effect of the leading columns."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from .._arrays import Array
from .._table.cells import Objects
from .._table.columns import Column
from .._table.disclosure import FEWEST_ROWS
from .._table.table import Table
from .audit import strengths
from .bins import bins_along, rounded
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


class _TestRows:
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
        """Predict for a dataset, with the column `name` taken from the rows at `donors`."""
        if name is not None:
            column = Table({name: self.rows.table[name]}, len(self.rows))
            donors = replace(self.rows, table=column).take(donors)
        outputs, known = self.predictor.outputs(rows, donors), self.predictor.labels
        if known is None or self.labels is None:
            return outputs
        return widened(outputs, known, self.labels)

    def loss(self, outputs: Array) -> float:
        """Score outputs for the rows, which may be repeated several times over."""
        copies = len(outputs) // len(self.truth)
        truth, weights = np.tile(self.truth, copies), np.tile(self._counted, copies)
        return main_loss(truth, outputs, weights / weights.sum(), self.predictor.loss).value


def inspect_model(run: HeldOutRun) -> Inspection:
    """Measure permutation importance and partial dependence on the test rows."""
    sample = _TestRows(run, rng := np.random.default_rng(0))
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
    drawn = (_effect(sample, c, run.outcomes) for c in leading if c.kind not in ("text", "list"))
    effects = list(islice(filter(None, drawn), _EFFECTS))
    return Inspection(rows, loss, importances, len(used) - len(names), effects)


def _worth_shuffling(sample: _TestRows) -> list[str]:
    """Choose the columns to shuffle: all, or the likeliest of a table too wide for that."""
    names = list(sample.rows.table.columns)
    most = max(20, 40_000 // max(len(names), 1))
    if len(names) <= most:
        return names
    found = strengths(sample.rows.table, sample.truth, sample.labels is not None)
    return sorted(names, key=lambda name: -found[name])[:most]


def _effect(sample: _TestRows, column: Column, outcomes: Outcomes) -> Effect | None:
    """Measure a column's partial dependence, unless too few rows have values for it."""
    values, rows = sample.rows.table[column.name], min(len(sample.rows), _EFFECT_ROWS)
    shown, grid = _common_levels(values) if isinstance(values, Objects) else _value_bins(values)
    if len(grid) < 2:
        return None
    shown = (shown * 1e6).astype("M8[us]") if column.kind == "datetime" else shown
    stacked = sample.rows.take(np.tile(np.arange(rows), len(grid)))
    # Each row takes the value of a row of the bin, so any estimator's own container will do.
    donors = np.concatenate([np.resize(np.sort(members), rows) for members in grid])
    outputs = sample.outputs(stacked, column.name, donors)
    means = np.average(outputs.reshape(len(grid), rows, -1), 1, sample.weights[:rows])
    if (labels := sample.labels) is None:
        lines = {"": means[:, 0]}
    else:
        leading = commonest(outcomes.truth, len(labels), MOST_LINES)
        drawn = [outcomes.positive] if len(labels) == 2 else leading
        lines = {label_text(labels[k]): means[:, k] for k in drawn}
    return Effect(column, shown.tolist(), lines)


def _common_levels(values: Objects) -> tuple[Array, list[Array]]:
    """The commonest levels that are not rare, and the rows of each."""
    levels = np.array([level or "(missing)" for level in values.to_array()], object)
    names, counts = np.unique(levels, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    shown = names[order[counts[order] >= FEWEST_ROWS]]
    return shown, [np.flatnonzero(levels == name) for name in shown]


def _value_bins(values: Array) -> tuple[Array, list[Array]]:
    """Bins from the 2nd to the 98th percentile: the rounded mean of each, and its rows."""
    rows = np.argsort(values)[: np.count_nonzero(values == values)]
    inner = rows[len(rows) // 50 : len(rows) - len(rows) // 50]
    if len(np.unique(values[rows])) > _GRID_POINTS and np.ptp(values[inner]):
        rows = inner
    bins = [rows[members] for members in bins_along(values[rows], _GRID_POINTS)]
    means = [values[b].mean() if np.ptp(values[b]) else values[b[0]] for b in bins]
    return np.array(rounded(means, values)), bins
