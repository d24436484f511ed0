"""What a model relies on: permutation importance, and the effect of the leading columns."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from .._arrays import Array
from .._table.cells import Objects
from .._table.columns import Column
from .._table.dataset import Dataset
from .._table.disclosure import FEWEST_ROWS
from .._table.table import Table
from .audit import strengths
from .bins import bins_along, rounded
from .cross_validation import HeldOutRun
from .curves import MOST_LINES, commonest
from .metrics import main_loss
from .outcomes import Outcomes, label_text, widened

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
    levels: int | None  # that a category has in all


@dataclass(frozen=True)
class Inspection:
    rows: int
    loss: float  # with nothing shuffled
    importances: list[Importance]  # the greatest first
    unshuffled: int  # columns of a very wide table that were not shuffled
    effects: list[Effect]


class _TestRows:
    """A sample of the test rows, each predicted by its own fold's model with a column exchanged."""

    def __init__(self, run: HeldOutRun, rng: np.random.Generator) -> None:
        commonest_shares = (
            np.unique(own.truth, return_counts=True)[1].max() / len(own.truth)
            for own in run.targets
        )
        most = _MOST_ROWS_OF_RARE_EVENTS if max(commonest_shares) > 0.8 else _MOST_ROWS
        count = int(np.clip(400_000 // max(len(run.schema.used), 1), 200, most))
        tests = [test for _, test in run.folds]
        folds = np.repeat(np.arange(len(tests)), list(map(len, tests)))
        chosen = rng.permutation(len(folds))[:count]
        self.run, self.rows, self.folds = run, Dataset.joined(tests).take(chosen), folds[chosen]
        chosen += len(run.rows) - len(folds)  # the kept folds are the last
        self.truths, self.weights = [], []  # for each target; a row that lacks it weighs 0
        for own in run.targets:
            truth, weights = np.full(len(run.rows), own.truth[0]), np.zeros(len(run.rows))
            truth[own.rows], weights[own.rows] = own.truth, own.shares
            if own.rebalanced:  # the loss weights the classes as training did
                of_class: Any = run.predictor.class_weights(own.labels, own.truth, own.weights)
                weights *= of_class[truth]
            self.truths.append(truth[chosen])
            self.weights.append(weights[chosen])

    def outputs(self, rows: Array, name: str | None = None, donors: Any = None) -> list[Array]:
        """Predict each target for the `rows`, with the column `name` taken from `donors`."""
        if name is not None:
            column = replace(self.rows, table=Table({name: self.rows.table[name]}, len(self.rows)))
        found = [
            np.empty((len(rows), len(t.labels)) if t.labels else len(rows))
            for t in self.run.targets
        ]
        for fold, (predictor, _) in enumerate(self.run.folds):
            if len(own := np.flatnonzero(self.folds[rows] == fold)):
                given = None if name is None else column.take(donors[own])
                outputs = predictor.by_target(self.rows.take(rows[own]), given)
                classes = predictor.classes(len(outputs))
                for array, t in zip(found, self.run.targets, strict=True):
                    array[own] = widened(outputs[t.target], classes[t.target], t.labels)
        return found

    def losses(self, rows: Array, name: str | None = None, donors: Any = None) -> Array:
        """Score each target's `outputs`."""
        parts = zip(self.truths, self.outputs(rows, name, donors), self.weights, strict=True)
        loss = self.run.predictor.loss
        return np.array([main_loss(y[rows], g, w[rows], loss).value for y, g, w in parts])


def inspect_model(run: HeldOutRun) -> list[Inspection]:
    """Measure each target's permutation importance and partial dependence, over all folds."""
    sample = _TestRows(run, rng := np.random.default_rng(0))
    used = {column.name: column for column in run.schema.used}
    rows = len(sample.rows)
    copies = int(np.clip(min(_SHUFFLED_ROWS, 400_000 // max(len(used), 1)) // rows, 1, 10))
    losses, rises = sample.losses(np.arange(rows)), {}
    for name in _worth_shuffling(sample):
        order = np.concatenate([rng.permutation(rows) for _ in range(copies)])
        rises[name] = sample.losses(np.tile(np.arange(rows), copies), name, order) - losses
    effects_of, found = cache(lambda name: _effects(sample, used[name])), []
    for at, weights in enumerate(sample.weights):
        importances = [Importance(name, float(rise[at])) for name, rise in rises.items()]
        importances.sort(key=lambda importance: -importance.rise)
        leading = (effects_of(each.column) for each in importances if each.rise > 0)
        effects = [own[at] for own in islice(filter(None, leading), _EFFECTS)]
        counted, unshuffled = int(np.count_nonzero(weights)), len(used) - len(rises)
        found.append(Inspection(counted, float(losses[at]), importances, unshuffled, effects))
    return found


def _worth_shuffling(sample: _TestRows) -> list[str]:
    """Choose the columns to shuffle: all, or the likeliest of a table too wide for that."""
    table, classifies = sample.rows.table, sample.run.predictor.labels is not None
    most = max(20, 40_000 // max(len(table.columns), 1))
    if len(table.columns) <= most:
        return list(table.columns)
    found = [strengths(table, truth, classifies) for truth in sample.truths]
    return sorted(table.columns, key=lambda name: -max(own[name] for own in found))[:most]


def _effects(sample: _TestRows, column: Column) -> list[Effect]:
    """Measure each target's partial dependence on a column, if it has values to vary."""
    if column.kind in ("text", "list"):
        return []
    values, rows = sample.rows.table[column.name], min(len(sample.rows), _EFFECT_ROWS)
    shown, grid = _common_levels(values) if isinstance(values, Objects) else _value_bins(values)
    if len(grid) < 2:
        return []
    shown = (shown * 1e6).astype("M8[us]") if column.kind == "datetime" else shown
    # Each row takes the value of a row of the bin, so any estimator's own container will do.
    donors = np.concatenate([np.resize(np.sort(members), rows) for members in grid])
    outputs = sample.outputs(np.tile(np.arange(rows), len(grid)), column.name, donors)
    weights = None if sample.rows.weights is None else sample.rows.weights[:rows]
    means = (np.average(own.reshape(len(grid), rows, -1), 1, weights) for own in outputs)
    return [
        Effect(column, shown.tolist(), _lines(own, outcomes), sample.run.levels.get(column.name))
        for own, outcomes in zip(means, sample.run.targets, strict=True)
    ]


def _lines(means: Array, outcomes: Outcomes) -> dict[str, Array]:
    if (labels := outcomes.labels) is None:
        return {"": means[:, 0]}
    leading = commonest(outcomes.truth, len(labels), MOST_LINES)
    drawn = [outcomes.positive] if len(labels) == 2 else leading
    return {label_text(labels[k]): means[:, k] for k in drawn}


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
