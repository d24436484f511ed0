"""Fitting `Intervals` to the errors that an ensemble made on held-out rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._model.encoder import Encoder
from .._model.ensemble import Ensemble
from .._model.intervals import (
    ANCHORS,
    MOST_POSITIONS,
    Intervals,
    positions_among,
    prediction_columns,
)
from .._model.losses import Calibration
from .._model.losses.regression import Quantiles
from .._model.target import RegressionTarget
from .._table.dataset import Dataset
from .._table.features import fit_number
from .ensemble import Joined, join
from .forward import kernel_forward
from .presets import anchor_plan
from .problem import Report
from .recipe import Recipe
from .splits import Folds, splittable
from .temporal import later_predictions
from .trainer import Trainer

FEWEST_ROWS = 20
_FEWEST_ROWS_TO_REFRESH = 100
_STEPS = 64  # from one anchor to the next


def fit_intervals(trained: Trainer, joined: Joined, recipe: Recipe, report: Report) -> Intervals:
    """Train networks on the errors that an ensemble made on held-out rows, and calibrate them.

    Later rows are harder than those between the training rows. So where rows have times, the
    intervals are widened to hold the errors that networks of this `recipe` make on later rows.
    """
    problem, settings, g = trained.problem, trained.settings, joined.held_out
    held = (trained.validation or trained.data).take(joined.rows)
    _require_rows(held.y)
    errors, columns = held.y - g, prediction_columns(g)
    size = max(float(np.nanmean(np.abs(errors))), 1e-12)
    own = problem.encoder.underived
    numbers = filter(None, (fit_number(name, values) for name, values in columns.items()))
    n_outputs = errors.shape[1] * ANCHORS
    target = RegressionTarget(*[(0.0,) * n_outputs] * 4, loss=Quantiles(ANCHORS))  # type: ignore[arg-type, misc]
    encoder = Encoder((*own.numbers, *numbers), own.categories)
    problem = replace(problem, encoder=encoder, target=target)
    y = np.repeat(errors / size, ANCHORS, axis=1)
    data = replace(held, table=held.table.with_columns(columns), y=y)
    plan = anchor_plan(len(data), settings.overrides.precision)
    folds = Folds.deal(splittable(data, 2), problem.copies, plan.folds, settings.seed)
    trainer = Trainer(data, problem, settings, folds, folds.splits(), None, trained.checkpoint)
    members = trainer.train(plan.members, report)
    if trainer.interrupted:
        raise KeyboardInterrupt
    joined = join(members, problem)
    anchors = size * joined.held_out.reshape(len(joined.rows), -1, ANCHORS)
    positions = positions_among(anchors, errors[joined.rows])
    networks = tuple(map(Calibration(size).applied_to, joined.ensemble.networks))
    ensemble = replace(joined.ensemble, networks=networks)
    tables = _tables(positions, held.take(joined.rows).weights)
    if later := later_predictions(trained, recipe):
        rows = trained.data.take(later[0])
        positions = _positions(ensemble, rows, later[1], settings.n_jobs)
        tables = _widened(tables, positions, rows.weights)
    return Intervals(ensemble, tables)


def recalibrated(intervals: Intervals, rows: Dataset, g: Array, n_jobs: int | None) -> Intervals:
    """Intervals whose levels are set by new rows, for whose encoded targets the model gave `g`."""
    _require_rows(rows.y)
    positions = _positions(intervals.anchors, rows, g, n_jobs)
    return replace(intervals, positions=_tables(positions, rows.weights))


def refreshed(
    intervals: Intervals, rows: Dataset, g: Array, n_jobs: int | None, may_narrow: bool
) -> Intervals:
    """Intervals whose levels are set anew by an update's held-out rows, as far as those reach.

    A target with few rows keeps its levels, and a level that the rows cannot support only widens.
    """
    known = (rows.y == rows.y).sum(axis=0)
    if known.max() < _FEWEST_ROWS_TO_REFRESH:
        return intervals
    positions = _positions(intervals.anchors, rows, g, n_jobs)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    count = min(max(intervals.positions.shape[1], int(known.min())), MOST_POSITIONS)
    levels = _levels(count)
    tables = np.array([np.interp(levels, _levels(len(old)), old) for old in intervals.positions])
    for at in np.flatnonzero(known >= _FEWEST_ROWS_TO_REFRESH):
        own = ~np.isnan(positions[:, at])
        new = _order_statistics(positions[own, at], weights[own], count)
        wider = np.where(levels < 0.5, np.minimum(tables[at], new), np.maximum(tables[at], new))
        is_supported = np.minimum(levels, 1 - levels) * (known[at] + 1) > 1 - 1e-9
        tables[at] = np.sort(np.where(is_supported & may_narrow, new, wider))
    return replace(intervals, positions=tables)


def _levels(count: int) -> Array:
    return np.arange(1, count + 1) / (count + 1)


def _require_rows(y: Array) -> None:
    if (count := int((y == y).sum(axis=0).min())) < FEWEST_ROWS:
        whose = " for one of the targets" if y.shape[1] > 1 else ""
        raise InputError(
            f"intervals=True needs at least {FEWEST_ROWS} held-out rows to calibrate on, and there "
            f"are {count}{whose}."
        )


def _positions(anchors: Ensemble, rows: Dataset, g: Array, n_jobs: int | None) -> Array:
    table = rows.table.with_columns(prediction_columns(g))
    outputs = anchors.outputs(table, partial(kernel_forward, n_jobs))
    return positions_among(outputs.reshape(*g.shape, ANCHORS), rows.y - g)


def _widened(tables: Array, positions: Array, weights: Array | None) -> Array:
    """Stretch each target's table about its middle, until it holds its share of `positions`.

    Both sides stretch alike, as the next drift may go the other way.
    """
    weights = np.ones(len(positions)) if weights is None else weights
    stretched = tables.copy()
    for table, own in zip(stretched, positions.T, strict=True):
        if (rows := ~np.isnan(own)).any():
            middle = np.median(table)
            low, high = np.quantile(table - middle, [0.05, 0.95])
            offsets = own[rows] - middle
            needed = np.maximum(offsets / min(low, -1e-3), offsets / max(high, 1e-3))
            factor = np.quantile(needed, 0.9, weights=weights[rows], method="inverted_cdf")
            table[:] = middle + max(factor, 1) * (table - middle)
    return stretched


def _tables(positions: Array, weights: Array | None) -> Array:
    weights = np.ones(len(positions)) if weights is None else weights
    is_known = ~np.isnan(positions)
    count = min(int(is_known.sum(axis=0).min()), MOST_POSITIONS)
    known = zip(positions.T, is_known.T, strict=True)
    return np.array([_order_statistics(own[rows], weights[rows], count) for own, rows in known])


def _order_statistics(values: Array, weights: Array, count: int) -> Array:
    """`count` values, such that a new one is under the i-th with chance i / (count + 1)."""
    order = np.argsort(values, kind="stable")
    weights = weights[order] / weights.mean()
    ranks = (np.cumsum(weights) + (1 - weights) / 2) / (len(values) + 1)
    steps = np.interp(_levels(count), ranks, values[order]) * _STEPS
    # Rounded away from the middle: none is one row's exact error, and no interval gets narrower.
    return np.sort(np.where(np.arange(count) < count / 2, np.floor(steps), np.ceil(steps))) / _STEPS
