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
from .splits import Folds
from .temporal import later_predictions
from .trainer import Trainer

FEWEST_ROWS = 20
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
    problem = replace(
        problem, encoder=Encoder((*own.numbers, *numbers), own.categories), target=target
    )
    y = np.repeat(errors / size, ANCHORS, axis=1)
    data = replace(held, table=held.table.with_columns(columns), y=y)
    plan = anchor_plan(len(data), settings.overrides.precision)
    folds = Folds.deal(data, problem.copies, plan.folds, settings.seed)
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


def _require_rows(y: Array) -> None:
    if (count := int((y == y).sum(axis=0).min())) < FEWEST_ROWS:
        raise InputError(
            f"intervals=True needs at least {FEWEST_ROWS} held-out rows to calibrate on, and there "
            f"are {count}."
        )


def _positions(anchors: Ensemble, rows: Dataset, g: Array, n_jobs: int | None) -> Array:
    table = rows.table.with_columns(prediction_columns(g))
    outputs = anchors.outputs(table, partial(kernel_forward, n_jobs))
    return positions_among(outputs.reshape(*g.shape, ANCHORS), rows.y - g)


def _widened(tables: Array, positions: Array, weights: Array | None) -> Array:
    """Stretch each target's table about its middle, until it holds its share of `positions`.

    Both sides stretch alike, as the next drift may go the other way.
    """
    middles = np.median(tables, axis=1, keepdims=True)
    low, high = np.quantile(tables - middles, [0.05, 0.95], axis=1).clip(
        [[-np.inf], [1e-3]], [[-1e-3], [np.inf]]
    )
    offsets = positions - middles.T
    needed = np.maximum(offsets / low, offsets / high)
    factors = np.nanquantile(needed, 0.9, axis=0, weights=weights, method="inverted_cdf")
    return middles + np.fmax(factors, 1)[:, None] * (tables - middles)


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
    steps = np.interp(np.arange(1, count + 1) / (count + 1), ranks, values[order]) * _STEPS
    # Rounded away from the middle: none is one row's exact error, and no interval gets narrower.
    return np.sort(np.where(np.arange(count) < count / 2, np.floor(steps), np.ceil(steps))) / _STEPS
