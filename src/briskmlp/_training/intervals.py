"""Fitting `Intervals` to the errors that an ensemble made on held-out rows."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._model.encoder import Encoder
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
from .._table.features import fit_number
from .ensemble import Joined, join
from .presets import anchor_plan
from .problem import Report
from .splits import Folds
from .trainer import Trainer

FEWEST_ROWS = 20
_STEPS = 64  # from one anchor to the next


def fit_intervals(trained: Trainer, joined: Joined, report: Report) -> Intervals:
    """Train networks on the errors that an ensemble made on held-out rows, and calibrate them."""
    problem, settings, g = trained.problem, trained.settings, joined.held_out
    held = (trained.validation or trained.data).take(joined.rows)
    if len(held) < FEWEST_ROWS:
        raise InputError(
            f"intervals=True needs at least {FEWEST_ROWS} held-out rows to calibrate on, and there "
            f"are {len(held)}."
        )
    errors, columns = held.y - g, prediction_columns(g)
    size = max(float(np.abs(errors).mean()), 1e-12)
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
    weights = np.ones(len(joined.rows)) if held.weights is None else held.weights[joined.rows]
    networks = tuple(map(Calibration(size).applied_to, joined.ensemble.networks))
    tables = np.array([_order_statistics(each, weights) for each in positions.T])
    return Intervals(replace(joined.ensemble, networks=networks), tables)


def _order_statistics(values: Array, weights: Array) -> Array:
    """A new row falls under the i-th of n values with the chance i / (n + 1)."""
    order, count = np.argsort(values, kind="stable"), min(len(values), MOST_POSITIONS)
    weights = weights[order] / weights.mean()
    ranks = (np.cumsum(weights) + (1 - weights) / 2) / (len(values) + 1)
    steps = np.interp(np.arange(1, count + 1) / (count + 1), ranks, values[order]) * _STEPS
    # Rounded away from the middle: none is one row's exact error, and no interval gets narrower.
    return np.sort(np.where(np.arange(count) < count / 2, np.floor(steps), np.ceil(steps))) / _STEPS
