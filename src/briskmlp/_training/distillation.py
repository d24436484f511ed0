"""One small network that learns an ensemble's outputs, on given rows and on rows made up nearby."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._arrays import Array
from .._engine.rows import Rows
from .._engine.threads import sharing_cores
from .._errors import InputError
from .._model.encoder import Encoder
from .._model.ensemble import Ensemble, Forward, network_inputs
from .._model.losses import SquaredError
from .._model.model import Model
from .._model.target import LabelsTarget, RegressionTarget, Target
from .._table.cells import Objects
from .._table.table import Table
from .fit import Fitted
from .inputs import Inputs
from .learner import Learner, ThisThread
from .monotone import directions_in, signs_of
from .presets import student_recipe, student_size
from .problem import Report, Settings
from .trainer import LearnerGroup

_FEWEST_ROWS, _HELD_OUT_SHARE, _MOST_HELD_OUT = 20, 0.1, 10_000
_MADE_UP_FOR_EACH, _MADE_UP_ROWS, _MOST_NUMBERS = 4, (60_000, 200_000), 20_000_000
_NUMBERS_AT_A_TIME = 1_000_000  # of made-up rows, before they are encoded
_NEIGHBOURS_TRIED = 16
_CHANGED_SHARES = (0.05, 0.5)  # of a made-up row's columns


def distil(
    model: Model,
    table: Table,
    forward: Forward,
    settings: Settings,
    report: Report,
) -> Fitted:
    if table.height < _FEWEST_ROWS:
        raise InputError(
            f"distill needs at least {_FEWEST_ROWS} rows, best those of training; it got "
            f"{table.height}."
        )
    rng, teacher = np.random.default_rng(settings.seed), model.ensemble
    order = rng.permutation(table.height)
    held, given = np.split(order, [min(int(_HELD_OUT_SHARE * len(order)), _MOST_HELD_OUT)])
    size = student_size(model.target.n_outputs)
    most = int(size * _MOST_NUMBERS) // (teacher.encoder.n_columns + model.target.n_outputs)
    count = min(int(size * np.clip(_MADE_UP_FOR_EACH * len(given), *_MADE_UP_ROWS)), most)
    real = table.take(np.sort(given[:most]))
    x = _with_made_up_rows(teacher.encoder, real, count, rng)
    rows = Inputs(Rows.of(x, forward(teacher, x), dtype=np.float32))
    target = model.target
    if isinstance(target, RegressionTarget) and target.loss.output == "identity":
        target = replace(target, loss=SquaredError())  # the outputs have no noise to be robust to
    directions = directions_in(model.schema, teacher.encoder, settings.monotone)
    recipe = student_recipe(
        table.height, size, signs_of(teacher.encoder, directions), settings.overrides.precision
    )
    shuffled, architecture = rng.permutation(len(x)), recipe.architecture(teacher.encoder, target)
    network = recipe.first_network(architecture, rows, shuffled, rng)
    engine = recipe.engine(network, target.loss, 0, settings.n_jobs)
    learner = Learner(recipe, target.loss, (settings.seed, 0), engine, rows, shuffled[:0], math.inf)
    with sharing_cores():
        run = LearnerGroup([learner], ThisThread(rows, shuffled), settings.deadline)
        run.train(report)
    (member,) = run.members()
    student = replace(model, ensemble=Ensemble(teacher.encoder, (member.network,), (1.0,)))
    unseen = table.take(np.sort(held))
    answers = model.predict(unseen, forward), student.predict(unseen, forward)
    return Fitted(
        student,
        member.training_losses,
        [],
        agreement=_agreement(*answers, target),
    )


def _with_made_up_rows(
    encoder: Encoder, real: Table, count: int, rng: np.random.Generator
) -> Array:
    """The encoded rows of `real`, followed by those of `count` rows made up from them."""
    x = np.empty((real.height + count, max(encoder.n_columns, 1)), np.float32)
    x[: real.height], make_up = network_inputs(encoder, real), row_maker(encoder, real, rng)
    step = max(1, _NUMBERS_AT_A_TIME // x.shape[1])
    for start in range(real.height, len(x), step):
        piece = x[start : start + step]
        piece[:] = network_inputs(encoder, make_up(len(piece)))
    return x


def row_maker(encoder: Encoder, table: Table, rng: np.random.Generator) -> Callable[[int], Table]:
    """A function that makes up so many rows near those of a table."""
    x, numbers = network_inputs(encoder.underived, table), len(encoder.underived.numbers)
    compared = rng.permutation(np.r_[:numbers, 2 * numbers : x.shape[1]])[:64]
    return partial(_made_up, table, x[:, compared], rng)


def _made_up(table: Table, x: Array, rng: np.random.Generator, count: int) -> Table:
    """Rows that take some values from a neighbour, as in MUNGE (Buciluă et al., 2006).

    Neighbours are near in `x`. A number that changes lands anywhere around the two values.
    """
    own = rng.integers(table.height, size=count)
    tried = rng.integers(table.height, size=(_NEIGHBOURS_TRIED, count))
    start = x[own]
    distances = [np.minimum(np.abs(x[each] - start), 1).sum(axis=1) for each in tried]
    neighbour = tried[
        np.argmin(np.where(tried == own, np.inf, distances), axis=0), np.arange(count)
    ]
    share, columns = rng.uniform(*_CHANGED_SHARES, count), {}
    for name, values in table.columns.items():
        is_changed = rng.random(count) < share
        columns[name] = values[np.where(is_changed, neighbour, own)]
        if not isinstance(values, Objects) and values.ndim == 1 and (values[:1000] % 1 > 0).any():
            way = rng.uniform(-0.25, 1.25, count) * is_changed
            between = values[own] + way * (values[neighbour] - values[own])
            columns[name] = np.where(np.isfinite(between), between, columns[name])
    return Table(columns, count)


def _agreement(teacher: Array, student: Array, target: Target) -> dict[str, float]:
    gaps = np.abs(student - teacher)
    if target.classifies:
        is_same = teacher.argmax(axis=1) == student.argmax(axis=1)
        if isinstance(target, LabelsTarget):
            is_same, gaps = (teacher >= 0.5) == (student >= 0.5), gaps.mean(axis=1, keepdims=True)
        same = float(is_same.mean())
        return {
            "rows": len(gaps),
            "same_class": same,
            "probability_gap": float(gaps.max(axis=1).mean()),
        }
    squared, spread = np.square(gaps).mean(axis=0), teacher.var(axis=0)
    r2 = np.mean(1 - squared / np.maximum(spread, np.finfo(float).tiny))
    return {"rows": len(gaps), "rmse": float(np.sqrt(squared.mean())), "r2": float(r2)}


def agreement_text(agreement: dict[str, float]) -> str:
    rows = f"On {agreement['rows']:,.0f} rows that it did not learn from, it"
    if "r2" in agreement:
        r2, rmse = agreement["r2"], agreement["rmse"]
        return f"{rows} matches the ensemble with R² {r2:.4f} (RMSE {rmse:.4g})."
    return (
        f"{rows} gives the ensemble's class for {agreement['same_class']:.1%}, and its "
        f"probabilities are off by {agreement['probability_gap']:.3f} on average."
    )
