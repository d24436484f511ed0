"""Proposing derived columns, from the residuals of networks that have trained without any."""

from collections.abc import Sequence

import numpy as np

from .._arrays import Array
from .._engine.prediction import predict
from .._model.encoder import Encoder
from .._model.target import ClassTarget
from .._table.dataset import Dataset
from .derived.base import Learned
from .derived.features import Features, with_features
from .derived.pairs import find_pairs
from .derived.residuals import Residuals
from .derived.statistics import codebooks_for, find_crosses, fit_statistics
from .derived.text import fit_scores
from .member import Member
from .problem import Problem
from .trainer import Trainer

_MOST_ROWS, _MOST_OUTPUTS = 24_000, 16
# In deviations of chance. The best of many candidates reaches 2 or 3 on noise, which is worth a
# trial only where the columns are known to say something.
_LEAST_EVIDENCE, _LEAST_EVIDENCE_WITHOUT_SKILL = 2.0, 5.0
_LEAST_SKILL = 0.005  # the share of the target's variance that the scouts explain


def propose(trainer: Trainer, scouts: Sequence[Member]) -> list[str]:
    """Add to the trainer's features what is worth a trial, looking only at the scouts' folds."""
    data, problem, weights = trainer.data, trainer.problem, _weights(trainer.data)
    rows, g = _predictions(trainer, scouts)
    outputs, y = _targets(trainer)
    residuals = Residuals.of(data.table.take(rows), y[rows], g[:, outputs], weights[rows])
    errors = (
        np.square(y[rows] - each).sum(axis=1) for each in (g[:, outputs], weights @ y / len(y))
    )
    has_skill = np.divide(*(weights[rows] @ each + 1e-30 for each in errors)) < 1 - _LEAST_SKILL
    least = _LEAST_EVIDENCE if has_skill else _LEAST_EVIDENCE_WITHOUT_SKILL
    encoder = _free_features(problem)
    taken = [column.name for column in problem.schema.columns]
    taken += [number.column for number in with_features(problem.encoder, trainer.shared).numbers]

    def add(kind: str, learned: Learned, has_bins: bool) -> None:
        taken.extend(learned.derivation.names)
        trainer.features[kind] = Features.of(
            learned, has_bins, len(trainer.shared) + len(trainer.features)
        )

    pairs, evidence = find_pairs(residuals, encoder, taken)
    if evidence > least:
        add("pairs", Learned(pairs, lambda fold: pairs.columns(data.table)), has_bins=True)
    crosses, evidence = find_crosses(residuals, codebooks_for(data.table, encoder))
    if evidence > least and (
        learned := fit_statistics(crosses, data.table, y, weights, trainer.folds, taken)
    ):
        add("statistics", learned, has_bins=False)
    return list(trainer.features)


def add_text_scores(trainer: Trainer) -> None:
    """Every network reads them."""
    data, problem = trainer.data, trainer.problem
    if any(column.kind == "text" for column in problem.schema.used):
        y, weights = _targets(trainer)[1], _weights(data)
        for learned in fit_scores(
            problem.schema, problem.encoder, data.table, y, weights, trainer.folds
        ):
            trainer.shared.append(Features.of(learned, True, len(trainer.shared)))


def _weights(data: Dataset) -> Array:
    return np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()


def _predictions(trainer: Trainer, scouts: Sequence[Member]) -> tuple[Array, Array]:
    """Some rows of the scouts' folds in random order, and the predictions for them."""
    rng, rows, g = np.random.default_rng(trainer.settings.seed), [], []
    for scout in scouts:
        own = rng.permutation(np.flatnonzero(trainer.folds == scout.recipe.fold))
        rows.append(own[: _MOST_ROWS // len(scouts)])
        g.append(predict(scout.network, trainer.inputs(scout.recipe)[rows[-1]], n_jobs=1))
    order = rng.permutation(sum(map(len, rows)))
    return np.concatenate(rows)[order], np.concatenate(g)[order]


def _targets(trainer: Trainer) -> tuple[Array, Array]:
    """The outputs to look at (of many classes, the commonest), and their targets."""
    y, target = trainer.data.y, trainer.problem.target
    if isinstance(target, ClassTarget) and target.n_outputs > 1:
        outputs = np.argsort(-np.bincount(y), kind="stable")[:_MOST_OUTPUTS]
        return outputs, (y[:, None] == outputs).astype(np.float32)
    return np.arange(min(target.n_outputs, _MOST_OUTPUTS)), y.reshape(len(y), -1)[:, :_MOST_OUTPUTS]


def _free_features(problem: Problem) -> Encoder:
    """Nothing is derived from a column that must keep its direction, or carry a trend on."""
    own, bound = (
        problem.encoder.underived,
        {*problem.directions, *(problem.trend.columns if problem.trend else ())},
    )
    return Encoder(
        tuple(number for number in own.numbers if number.column not in bound),
        tuple(category for category in own.categories if category.column not in bound),
    )
