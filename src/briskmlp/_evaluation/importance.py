"""What a model relies on: permutation importance, and the effect of the leading columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from .._arrays import Array
from .._table.columns import Column
from .._table.levels import as_text
from .audit import strengths
from .contest import Contest
from .curves import MOST_LINES, commonest
from .metrics import main_loss
from .outcomes import label_text, positions, widened

_MOST_ROWS = 2000
_SHUFFLED_ROWS = 4000  # rows × repeats, for each column
_EFFECT_ROWS = 300
_EFFECTS = 4
_GRID_POINTS = 20
_MOST_LEVELS = 8


@dataclass(frozen=True)
class Importance:
    column: str
    rise: float  # of the log loss or RMSE, when the column is shuffled


@dataclass(frozen=True)
class Effect:
    """The mean prediction if every row had each of these values (partial dependence)."""

    column: Column
    values: list[Any]  # numbers, datetimes or level names
    lines: dict[str, Array]  # by class; one line named "" for regression


@dataclass(frozen=True)
class Reliance:
    rows: int
    loss: float  # with nothing shuffled
    importances: list[Importance]  # the greatest first
    unprobed: int  # columns of a very wide table that were not shuffled
    effects: list[Effect]


class _Probe:
    def __init__(self, contest: Contest) -> None:
        self.rng = np.random.default_rng(0)
        used = sum(column.kind != "ignored" for column in contest.columns)
        count = int(np.clip(400_000 // max(used, 1), 200, _MOST_ROWS))
        rows = contest.test.take(self.rng.permutation(len(contest.test))[:count])
        self.predictor, self.labels = contest.predictor, contest.outcomes.labels
        self.frame = self.predictor.readable(rows.frame)
        self.truth = rows.y if self.labels is None else positions(rows.y, self.labels)
        self.weights = np.ones(len(rows)) if rows.weights is None else rows.weights

    def outputs(self, frame: pl.DataFrame) -> Array:
        outputs, known = self.predictor.outputs(frame), self.predictor.labels
        return (
            outputs
            if known is None or self.labels is None
            else widened(outputs, known, self.labels)
        )

    def loss(self, frame: pl.DataFrame) -> float:
        """Of a frame that holds the rows once or several times over."""
        copies = frame.height // len(self.truth)
        truth, weights = np.tile(self.truth, copies), np.tile(self.weights, copies)
        return main_loss(truth, self.outputs(frame), weights / weights.sum())


def reliance(contest: Contest) -> Reliance:
    """Measured on test rows, after the fact: nothing about the model depends on it."""
    probe = _Probe(contest)
    used = {column.name: column for column in contest.columns if column.kind != "ignored"}
    names = _worth_probing(probe, list(used))
    rows, loss = probe.frame.height, probe.loss(probe.frame)
    copies = int(np.clip(min(_SHUFFLED_ROWS, 400_000 // max(len(used), 1)) // rows, 1, 10))
    stacked, importances = probe.frame[np.tile(np.arange(rows), copies)], []
    for name in names:
        order = np.concatenate([probe.rng.permutation(rows) for _ in range(copies)])
        shuffled = stacked.with_columns(probe.frame[name].gather(order))
        importances.append(Importance(name, probe.loss(shuffled) - loss))
    importances.sort(key=lambda importance: -importance.rise)
    leading = [used[each.column] for each in importances[:_EFFECTS] if each.rise > 0]
    effects = [_effect(probe, column, contest.outcomes.positive) for column in leading]
    return Reliance(rows, loss, importances, len(used) - len(names), effects)


def _worth_probing(probe: _Probe, names: Sequence[str]) -> Sequence[str]:
    """Each shuffle reads the whole width, so a very wide table gets only its likeliest columns."""
    most = max(20, 40_000 // max(len(names), 1))
    if len(names) <= most:
        return names
    if not probe.predictor.is_tabular:
        names = [name for name in names if probe.frame[name].dtype.is_numeric()]
    typed = pl.DataFrame([probe.frame[name] for name in names])
    found = strengths(typed, probe.truth, probe.labels is not None)
    return sorted(names, key=lambda name: -found[name])[:most]


def _effect(probe: _Probe, column: Column, positive: int) -> Effect:
    series, rows = probe.frame[column.name], min(probe.frame.height, _EFFECT_ROWS)
    is_scale = column.kind != "categorical" and series.dtype != pl.String
    grid = _spread_values(series) if is_scale else _common_values(series)
    stacked = probe.frame[np.tile(np.arange(rows), len(grid))]
    outputs = probe.outputs(stacked.with_columns(grid.gather(np.arange(len(grid)).repeat(rows))))
    means = np.average(outputs.reshape(len(grid), rows, -1), 1, probe.weights[:rows])
    if (labels := probe.labels) is None:
        lines = {"": means[:, 0]}
    else:
        shown = [positive] if len(labels) == 2 else commonest(probe.truth, len(labels), MOST_LINES)
        lines = {label_text(labels[k]): means[:, k] for k in shown}
    values = grid if is_scale else as_text(grid).fill_null("(missing)")
    return Effect(column, values.to_list(), lines)


def _spread_values(series: pl.Series) -> pl.Series:
    """Values that occur, from the 2nd to the 98th percentile."""
    present = series.drop_nulls().sort()
    if present.n_unique() > _GRID_POINTS:
        places = np.linspace(0.02, 0.98, _GRID_POINTS) * (len(present) - 1)
        inner = present.gather(places.round().astype(np.intp))
        present = inner if inner.n_unique() > 1 else present.gather([0, len(present) - 1])
    return present.unique(maintain_order=True)


def _common_values(series: pl.Series) -> pl.Series:
    counts = series.alias("level").value_counts(name="rows")
    commonest_first = counts.sort("rows", "level", descending=[True, False])["level"]
    return commonest_first.head(_MOST_LEVELS).alias(series.name)
