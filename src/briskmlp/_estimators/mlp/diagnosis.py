"""Telling the user when a fit has gone wrong, or is about to, and what to change."""

import warnings
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning

from ..._engine.engine import Engine
from ..._engine.rows import Rows
from ..._errors import DataWarning
from ..._network.architecture import Network
from .examples import Examples

_WORSE = 1.05  # times a constant's loss
_CHEAP_MULTIPLICATIONS = 2 * 10**8
_FAR_FROM_UNIT_SCALE = 1e3
_LOPSIDED = 0.85  # the share of rows in the largest class


def _rate_advice(model: Any) -> str:
    if model.solver == "lbfgs":
        return "Scale the data"
    return f"Lower learning_rate_init={model.learning_rate_init:g} or scale the data"


def divergence_message(model: Any) -> str:
    return (
        "Solver produced non-finite parameter weights. The input data may contain large values "
        f"and need to be preprocessed. Training diverged in iteration {max(model.n_iter_, 1)}. "
        f"{_rate_advice(model)}."
    )


def _sample(examples: Examples, most: int) -> Examples:
    """At most this many rows, at random: even steps could meet one class of a table that cycles."""
    if len(examples.chosen) <= most:
        return examples
    return examples.subset(np.random.default_rng(0).choice(examples.chosen, most, replace=False))


def _constant_loss(engine: Engine, examples: Examples) -> float:
    """The loss of always answering with the mean target."""
    y, weights = examples.y, examples.weights
    outputs, output = engine.architecture.widths[-1], engine.architecture.output
    if y.shape[1] < outputs:
        totals = np.bincount(y[:, 0].astype(np.intp), weights, outputs)
        mean = totals / totals.sum()
    else:
        mean = np.average(y.astype(np.float64), axis=0, weights=weights)
    if output == "logistic":
        mean = logit(np.clip(mean, 1e-7, 1 - 1e-7))
    elif output != "identity":
        mean = np.log(np.maximum(mean, 1e-30))
    dtype, sparse = engine.dtype, examples.rows.is_sparse
    constant = Network.from_layers(
        [np.zeros((1, outputs), dtype)], [mean.astype(dtype)], "relu", output
    )
    # Of the same kind as X, so that no other kernel is compiled.
    blank = type(examples.matrix)((len(y), 1)) if sparse else np.zeros((len(y), 1), dtype)
    rows = Rows.of(blank, y, weights, dtype=dtype)
    return Engine(constant, engine.objective, sparse=sparse).loss(rows, np.arange(len(y)))


def warn_if_worse_than_constant(
    model: Any, start: Network, engine: Engine, training: Examples, loss: float, stacklevel: int
) -> None:
    """Warn if a constant beats the fit. The last epoch's `loss` clears most fits at no cost."""
    if loss <= _WORSE * _constant_loss(engine, _sample(training, 1024)):
        return
    # A large network is judged on fewer rows, so that this takes a small share of a short fit.
    cheap = _CHEAP_MULTIPLICATIONS // engine.architecture.n_parameters
    affordable = max(256, cheap, model.n_iter_ * len(training.chosen) // 16)
    sample = _sample(training, min(affordable, 50_000))
    if (sample.y == sample.y[0]).all():
        return
    loss, constant = engine.loss(sample.rows, sample.chosen), _constant_loss(engine, sample)
    if loss <= _WORSE * constant:
        return
    untrained = Engine(start, engine.objective, sparse=sample.rows.is_sparse)
    advice = _rate_advice(model)
    if loss < untrained.loss(sample.rows, sample.chosen):  # on its way, so a lower rate is no cure
        advice = "Train for longer or scale the data"
        if model.solver != "lbfgs":
            advice += f", or try another rate than learning_rate_init={model.learning_rate_init:g}"
    message = (
        f"The fit is worse than a constant: its training loss is {loss:.4g}, a constant's "
        f"{constant:.4g}. {advice}. "
        f"{model._tabular_twin} scales the data and chooses the rate by itself."
    )
    warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)


def warn_if_unscaled(examples: Examples, checks_targets: bool) -> None:
    sample = examples.thinned(256)
    sizes = {
        "X": abs(examples.matrix[sample.chosen]).max(),
        "y": np.abs(sample.y).max() * checks_targets,
    }
    large = [
        f"{name} reaches {size:.3g}" for name, size in sizes.items() if size > _FAR_FROM_UNIT_SCALE
    ]
    if large:
        message = (
            f"The data looks unscaled ({' and '.join(large)}), and MLPRegressor learns well only "
            "on values near 1. Scale X and y, or use briskmlp.TabularRegressor, which does."
        )
        warnings.warn(message, DataWarning, stacklevel=4)


def warn_if_accuracy_is_flat(examples: Examples) -> None:
    totals = np.bincount(examples.y[:, 0].astype(np.intp), examples.weights)
    share = totals.max() / totals.sum()
    if _LOPSIDED <= share < 1:
        message = (
            f"One class holds {share:.0%} of the rows, so the accuracy that early_stopping watches "
            'may stay flat and stop the fit before it has learned. Pass scoring="loss".'
        )
        warnings.warn(message, DataWarning, stacklevel=4)
