"""Forward validation: trials in which networks predict rows later than those they train on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._model.ensemble import Ensemble
from .._model.losses import Calibration
from .._table.dataset import Dataset
from .learner import Member
from .presets import forward_recipe
from .problem import Problem, Recency, Settings
from .recipe import Recipe
from .splits import Folds, Split, forward_splits
from .trainer import Trainer

_FEWEST_ROWS, _MOST_ROWS = 300, 30_000  # of a trial; with fewer, it is mostly chance
_CUTS_FOR_RECENCY, _CUTS_FOR_ERRORS = (0.7, 0.85), (0.6, 0.75, 0.87)
_HALF_LIVES = (0.25, 0.06)  # as shares of the time that the rows span
_FOR_LATER_ROWS = 0.85  # on a classifier's logits
_LEAST_GAIN = 0.03  # on every split


def with_recency(problem: Problem, sample: Dataset, settings: Settings) -> Problem:
    """The problem with more weight on recent rows, if that predicts later rows better."""
    if sample.times is None or len(sample) < _FEWEST_ROWS:
        return problem
    latest, span = float(sample.times.max()), float(np.ptp(sample.times))
    data = problem.weighted(sample.take(np.arange(0, len(sample), -(-len(sample) // _MOST_ROWS))))
    assert data.times is not None
    times, splits = data.times, forward_splits(data.times, _CUTS_FOR_RECENCY)
    if not splits:
        return problem
    recipe = forward_recipe(problem.plan(settings, len(data)).members[0])
    folds = Folds.deal(data, problem.copies, 0, settings.seed)

    def loss(split: Split, half_life: float) -> float:
        rows = Recency(times[split.unseen].min(), half_life).weighted(data)
        members = _trained(Trainer(rows, problem, settings, folds, [split]), [recipe])
        held_out = members[0].held_out if members else None
        return problem.target.loss.calibrated(held_out)[0] if held_out else np.nan

    best = [loss(split, np.inf) for split in splits]
    for half_life in (share * span for share in _HALF_LIVES):
        losses = [loss(split, half_life) for split in splits]
        if not np.less(losses, np.multiply(best, 1 - _LEAST_GAIN)).all():
            break
        problem, best = replace(problem, recency=Recency(latest, half_life)), losses
    return problem


def later_predictions(trained: Trainer, recipe: Recipe) -> tuple[Array, Array] | None:
    """Some late rows' positions, and their outputs from networks that saw only earlier rows."""
    data, loss = trained.data, trained.problem.target.loss
    if data.times is None or trained.validation is not None:
        return None
    trainer = replace(trained, splits=forward_splits(data.times, _CUTS_FOR_ERRORS), checkpoint=None)
    trainer.shared = trained.shared
    members = _trained(trainer, [replace(recipe, split=at) for at in range(len(trainer.splits))])
    found = [(m.held, loss.predictions(m.held_out.z, Calibration())) for m in members if m.held_out]
    if not found:
        return None
    rows, outputs = zip(*found, strict=True)
    return np.concatenate(rows), np.concatenate(outputs)


def softened(ensemble: Ensemble) -> Ensemble:
    """A classifier's ensemble made less sure, as later rows are harder than held-out blocks.

    The factor is fixed: one fitted on the few forward splits of a table was mostly chance.
    """
    networks = map(Calibration(_FOR_LATER_ROWS).applied_to, ensemble.networks)
    return replace(ensemble, networks=tuple(networks))


def _trained(trainer: Trainer, recipes: Sequence[Recipe]) -> list[Member]:
    members = trainer.train(recipes, lambda done: None) if recipes else []
    if trainer.interrupted:
        raise KeyboardInterrupt
    return members
