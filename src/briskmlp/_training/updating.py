"""Training a fitted model on, with new rows and without its old ones.

The networks start from their own weights. Beside the new rows, each rehearses made-up rows that it
has labelled itself, and whose weight in all goes by the rows that the model has learned from.
"""

import math
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._model.encoder import Encoder
from .._model.ensemble import Ensemble
from .._model.losses import Calibration, HeldOut
from .._model.model import Model
from .._model.target import Target
from .._table.cells import Objects
from .._table.dataset import Dataset
from .._table.features import Category
from .._table.table import Table
from .distillation import row_maker
from .ensemble import Bag, held_out_mix, sharpened, usable
from .fit import Fitted, mean_curves, sketch_of, training_record
from .growth import grown
from .intervals import refreshed
from .learner import Member
from .monotone import projected, signs_of
from .presets import PLAIN, Overrides
from .problem import Problem, Report, Settings
from .recipe import Recipe
from .search import targets_to_derive_from
from .source import RowSource
from .splits import NO_FOLD, Folds, splittable
from .trainer import Trainer

_FOLDS, _FEWEST_ROWS_TO_HOLD_OUT = 10, 200
_REHEARSED_ROWS, _MOST_NUMBERS = (2000, 200_000), 20_000_000
_FEWEST_FROM_BACKGROUND = 300  # of the rows that the rehearsed ones are made up from
# What an old row counts for beside a new one. Rows with times have aged, and may be outdated.
_WEIGHT_OF_OLD, _WEIGHT_OF_EARLIER = 0.5, 0.01
_SHARE_OF_A_FIT, _MOST_EPOCHS, _FEWEST_STEPS = 0.25, 60, 40
_USUALLY_SPENT = 0.5  # of a search's budget
_RATE, _DROPOUT = 0.7, 0.1  # of a fit's rate, and the dropout, if the new rows were all the rows
_OLD_ROWS_IF_UNKNOWN = 3000


def old_rows_of(model: Model, new_rows: int) -> int:
    """The rows that a model has learned from. Files of formats 1 and 2 do not say."""
    return model.training.rows if model.training else max(_OLD_ROWS_IF_UNKNOWN, new_rows)


def update(model: Model, source: RowSource, settings: Settings, report: Report) -> Fitted:
    """Train the model's networks on. Its other parts are refreshed where the rows are enough."""
    data = source.parts.reduce(lambda _, part: part, Dataset.joined)
    assert data is not None
    old_rows, problem = old_rows_of(model, len(data)), Problem.continuing(model, data, settings)
    share, new = len(data) / (old_rows + len(data)), problem.weighted(data)
    if not len(new):
        raise InputError("class_weight gives every new row the weight zero.")
    target = model.target.including(data.y)
    has_times = new.times is not None or bool(model.training and model.training.span)
    ensemble = grown(model.ensemble, new.table, problem.directions)
    problem = replace(problem, encoder=ensemble.encoder, rows=old_rows + len(data))
    both = _with_rehearsal(new, model, old_rows, has_times, settings)
    count = _FOLDS if len(new) >= _FEWEST_ROWS_TO_HOLD_OUT else 0
    folds = Folds.deal(splittable(new, _FOLDS), problem.copies, count, settings.seed)
    of_rows = np.pad(folds.of_rows, (0, len(both) - len(new)), constant_values=NO_FOLD)
    folds = replace(folds, of_rows=of_rows)
    trainer = Trainer(
        both, problem, settings, folds, folds.splits(), rehearsed=len(both) - len(new)
    )
    members = trainer.train(_recipes(ensemble, problem, settings, len(both), share), report)
    if trainer.interrupted:
        raise KeyboardInterrupt
    ensemble, rows, g = _with_members(ensemble, usable(members), problem, share)
    # Only now, or the networks would have seen each new row's target in its own statistics.
    ensemble = replace(ensemble, encoder=_with_statistics(ensemble.encoder, new, target, old_rows))
    intervals, sketch = model.intervals, sketch_of(source, problem)
    if intervals:  # room for drift is not given back
        intervals = refreshed(intervals, new.take(rows), g, settings.n_jobs, not has_times)
    updated = replace(
        model,
        ensemble=ensemble,
        intervals=intervals,
        target=target,
        training=model.training and training_record(source, data, problem.rows, model.training),
        sketch=model.sketch.extended(sketch) if model.sketch else sketch,
    )
    return Fitted(updated, *mean_curves(members), sample=data)


def _with_statistics(encoder: Encoder, new: Dataset, target: Target, old_rows: int) -> Encoder:
    """The encoder with the new rows merged into its derived columns."""
    y = new.y if target.loss.output == "softmax" else targets_to_derive_from(new.y, target)[1]
    weights = np.ones(len(new)) if new.weights is None else new.weights
    derived = (each.updated(new.table, y, weights, old_rows) for each in encoder.derived)
    return replace(encoder, derived=tuple(derived))


def _with_rehearsal(
    new: Dataset, model: Model, old_rows: int, has_times: bool, settings: Settings
) -> Dataset:
    """The new rows, and then made-up ones, to which each network will give its own targets."""
    table = _rehearsed(model, new.table, np.random.default_rng([settings.seed, old_rows]))
    outputs = np.full((table.height, model.target.n_outputs), np.nan)
    weights = np.ones(len(new)) if new.weights is None else new.weights / new.weights.mean()
    weight = old_rows * (_WEIGHT_OF_EARLIER if has_times else _WEIGHT_OF_OLD)
    return Dataset(
        Table.joined([new.table, table]),
        np.vstack([model.target.as_outputs(new.y), outputs]),
        np.append(weights, np.full(table.height, weight / table.height)),
    )


def _rehearsed(model: Model, new: Table, rng: np.random.Generator) -> Table:
    """Rows like those that the model has learned from: made up from its background and new rows.

    A value that it has never met, such as a later time, gives way to one of the background's.
    """
    encoder, background = model.ensemble.encoder.underived, model.background
    most = _MOST_NUMBERS // (model.ensemble.encoder.n_columns + model.target.n_outputs)
    count = min(int(np.clip(new.height, *_REHEARSED_ROWS)), most)
    if background is None:
        return row_maker(encoder, new, rng)(count)
    columns = dict(new.columns)
    is_new = {
        c.column: _is_unseen(c, new[c.column]) for c in encoder.categories if c.part == "value"
    }
    for number in (number for number in encoder.numbers if number.part == "value"):
        values = new[number.column]
        is_new[number.column] = (values < number.low) | (values > number.high)
    drawn = new.height + rng.integers(background.height, size=new.height)
    both = Table.joined([new, background])
    for name, rows in is_new.items():
        columns[name] = both[name][np.where(rows, drawn, np.arange(new.height))]
    count_of_old = max(new.height // 2, _FEWEST_FROM_BACKGROUND)
    old = background.take(rng.integers(background.height, size=count_of_old))
    return row_maker(encoder, Table.joined([Table(columns, new.height), old]), rng)(count)


def _is_unseen(category: Category, levels: Objects) -> Array:
    return levels.per_row(np.array([level not in category.code_of for level in levels.values]))


def _recipes(
    ensemble: Ensemble, problem: Problem, settings: Settings, rows: int, share: float
) -> list[Recipe]:
    """A recipe that starts from each network. The fewer the new rows, the less they may move."""
    own = settings.overrides
    is_plain = settings.preset == PLAIN or ensemble.facts()["plain"]  # format 1 has no such preset
    # A network that has never had dropout would be thrown off by it.
    dropout = (0.0 if is_plain else _DROPOUT) if own.dropout is None else min(own.dropout, _DROPOUT)
    if is_plain:  # its rate, batches and epochs are for another optimiser
        own = Overrides(loss=own.loss, precision=own.precision)
        settings = replace(settings, preset="fast", overrides=own)
    plan = problem.plan(settings, problem.rows)
    usual, signs = plan.members[0], signs_of(ensemble.encoder, problem.directions)
    budget = _USUALLY_SPENT * plan.search.budget if plan.search else len(plan.members)
    budget *= _SHARE_OF_A_FIT * usual.cost(ensemble.encoder.underived, problem.target)
    batch_size, rate = min(usual.batch_size, rows), _RATE * share * usual.rate
    recipe = Recipe((), 1, batch_size, rate, dropout=dropout * share, weight_decay=0.0, checks=8)
    recipe = replace(recipe, signs=signs, loss=usual.loss, precision=usual.precision)
    recipes = [replace(recipe, start=each, split=at) for at, each in enumerate(ensemble.networks)]
    steps = budget / sum(each.cost(ensemble.encoder, problem.target) for each in recipes)
    steps = min(steps * math.sqrt(2 * min(share, 0.5)), _MOST_EPOCHS * rows / batch_size)
    return [replace(each, steps=max(math.ceil(steps), _FEWEST_STEPS)) for each in recipes]


def _with_members(
    ensemble: Ensemble, members: list[Member], problem: Problem, share: float
) -> tuple[Ensemble, Array, Array]:
    """The ensemble with its networks replaced and calibrated, and its outputs for held-out rows."""
    loss, calibration = problem.target.loss, Calibration()
    if checked := [member for member in members if member.held_out]:
        held_out = HeldOut.pooled([member.held_out for member in checked if member.held_out])
        bag = Bag(checked, loss.calibrated(held_out)[1], 1.0)
        scale, shift = (sharpened([bag], loss)[0] if problem.target.classifies else bag).calibration
        calibration = Calibration(scale**share, share * shift)  # as the old rows have their say
    trained = {
        id(m.recipe.start): calibration.applied_to(projected(m.network, m.recipe.signs))
        for m in members
    }
    networks = tuple(trained.get(id(network), network) for network in ensemble.networks)
    mix = held_out_mix([(member, Bag([member], calibration, 1.0)) for member in checked], problem)
    return replace(ensemble, networks=networks), *mix
