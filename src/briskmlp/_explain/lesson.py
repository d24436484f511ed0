"""A whole run, recorded: its first updates number by number, then the model after many epochs."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_classif, f_regression

from .._arrays import Array
from .._network import reference
from .._network.architecture import Network
from .._training.loop import InMemory
from ..plots._boundary import padded_range
from .batch import Batch, prepare
from .problems import Problem
from .step import Step
from .tracing import trace

_SNAPSHOTS = 80
_GRID_SIDE = 72
_CURVE_POINTS = 120
_MOST_CONTRIBUTIONS = 24


@dataclass(frozen=True)
class View:
    """The plane, or for regression the line, of inputs on which the model is watched."""

    features: list[int]  # one or two; the others are held at their means
    axes: list[Array]
    grid: Array  # (points, inputs), the first axis varying fastest


@dataclass(frozen=True)
class Snapshot:
    epoch: int
    loss: float  # the textbook's mean over all rows
    correct: int | None  # rows, for classes
    surface: Array  # (points, classes) probabilities, or (points, 1) predictions
    contributions: Array | None  # (points, units): v_j h_j of the last hidden layer, for regression


@dataclass(frozen=True)
class Lesson:
    problem: Problem
    model: Any  # fitted
    view: View
    snapshots: list[Snapshot]


def first_steps(model: Any, problem: Problem, count: int) -> Iterator[tuple[Array, Step]]:
    """The rows and the trace of each of the first updates of `model.fit`, which takes them all."""
    batch = prepare(model, problem.x, problem.y, None, None, None)
    if model.solver == "lbfgs":  # its later iterations cannot be taken singly
        yield batch.examples.chosen, trace(model, problem.x, problem.y)
        return
    classes = {"classes": batch.estimator.classes_} if problem.is_classification else {}
    learner = clone(model).set_params(shuffle=False)
    for rows in islice(_batches(batch), count):
        x, y = problem.x[rows], problem.y[rows]
        learner.set_params(batch_size=len(rows))
        yield rows, trace(learner, x, y, **classes)
        learner.partial_fit(x, y, **classes)


def _batches(batch: Batch) -> Iterator[Array]:
    model, examples = batch.estimator, batch.examples
    source = InMemory(examples.rows, examples.chosen, batch.rng if model.shuffle else None)
    size = 200 if model.batch_size == "auto" else model.batch_size
    for _ in range(model.max_iter):
        for _, order in source.epoch():
            yield from np.split(order.copy(), range(size, len(order), size))


def record_run(model: Any, problem: Problem) -> Lesson:
    """Fit a copy of `model`, looking at it most often in the early epochs, where most changes."""
    batch, view = prepare(model, problem.x, problem.y, None, None, None), _view_of(problem)
    wanted = set(np.ceil(model.max_iter * np.linspace(0, 1, _SNAPSHOTS + 1) ** 2).tolist())
    start = copy.copy(batch.estimator)
    start._publish(batch.network)
    snapshots = [_snapshot(start, 0, batch, view, problem)]

    def look(learner: Any) -> None:
        if learner.n_iter_ in wanted:
            snapshots.append(_snapshot(learner, learner.n_iter_, batch, view, problem))

    fitted = clone(model).set_params(callback=look)
    with warnings.catch_warnings():
        # Running for exactly max_iter epochs is the plan, and the page shows how it went.
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted.fit(problem.x, problem.y)
    if snapshots[-1].epoch != fitted.n_iter_:
        snapshots.append(_snapshot(fitted, fitted.n_iter_, batch, view, problem))
    return Lesson(problem, fitted, view, snapshots)


def _snapshot(model: Any, epoch: int, batch: Batch, view: View, problem: Problem) -> Snapshot:
    network: Network = model._network()
    with np.errstate(over="ignore", invalid="ignore"):  # a diverging fit goes on to say so itself
        loss = float(batch.losses_and_delta(reference.forward(network, batch.x).z)[0].mean())
        if problem.is_classification:
            correct = int((model.predict(problem.x) == problem.y).sum())
            return Snapshot(epoch, loss, correct, model.predict_proba(view.grid), None)
        passed = reference.forward(network, view.grid)
        shares = (passed.h[-1] * network.weights[-1][:, 0])[:, :_MOST_CONTRIBUTIONS]
    return Snapshot(epoch, loss, None, passed.g, shares.copy() if passed.a else None)


def _view_of(problem: Problem) -> View:
    x, is_plane = problem.x, problem.is_classification
    features = sorted(_telling_features(problem)[: 1 + is_plane])
    axes = [
        np.linspace(*_range(x[:, feature]), _GRID_SIDE if is_plane else _CURVE_POINTS)
        for feature in features
    ]
    mesh = np.meshgrid(*axes)
    grid = np.tile(x.mean(axis=0), (mesh[0].size, 1))
    grid[:, features] = np.column_stack([values.ravel() for values in mesh])
    return View(features, axes, grid)


def _range(values: Array) -> tuple[float, float]:
    low, high = padded_range(values)
    extra = 0.2 * (high - low) if len(np.unique(values)) <= 2 else 0.0  # room around the corners
    return low - extra, high + extra


def _telling_features(problem: Problem) -> list[int]:
    """By how much each says about the target alone; numbers come before indicators."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # a constant feature scores NaN
        scores, _ = (f_classif if problem.is_classification else f_regression)(problem.x, problem.y)
    is_indicator = [len(np.unique(column)) <= 2 for column in problem.x.T]
    return np.lexsort((-np.nan_to_num(scores), is_indicator)).tolist()
