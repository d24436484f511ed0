"""Refitting a model's probabilities or intervals on recent rows, with no network trained."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.optimize
from scipy.special import expit, softmax

from .._arrays import Array
from .._engine.prediction import predict
from .._errors import InputError
from .._model.ensemble import Ensemble, network_inputs
from .._model.losses import Calibration
from .._model.model import Model
from .._table.dataset import Dataset
from .forward import kernel_forward
from .intervals import FEWEST_ROWS, recalibrated
from .problem import Problem, Settings
from .source import RowSource

_MOST_LOGITS = 4_000_000  # of all networks together; more rows than give so many are sampled
_PRIOR = 0.5  # the weight of leaving a shift or the temperature as it is, in rows' log loss


def calibrate(model: Model, source: RowSource, settings: Settings) -> Model:
    """The model with its probabilities, or else its intervals, true to these rows."""
    data, n_jobs = source.parts.reduce(lambda _, part: part, Dataset.joined), settings.n_jobs
    assert data is not None
    if len(data) < FEWEST_ROWS:
        raise InputError(f"calibrate needs at least {FEWEST_ROWS} rows, and it got {len(data)}.")
    model = replace(model, target=model.target.including(data.y))
    data = Problem.continuing(model, data, replace(settings, class_weight=None)).weighted(data)
    if model.target.classifies:
        return replace(model, ensemble=_with_true_probabilities(model, data, n_jobs))
    if model.intervals is None:
        raise InputError(
            "calibrate refits probabilities or intervals, and this regressor has none. Fit it with "
            "intervals=True (--intervals), or use update to train it on."
        )
    g = model.ensemble.outputs(data.table, partial(kernel_forward, n_jobs))
    return replace(model, intervals=recalibrated(model.intervals, data, g, n_jobs))


def _with_true_probabilities(model: Model, data: Dataset, n_jobs: int | None) -> Ensemble:
    """Give all networks the temperature and shifts at which their mix has the least log loss."""
    ensemble, outputs = model.ensemble, model.target.n_outputs
    most = max(_MOST_LOGITS // (len(ensemble.networks) * outputs), FEWEST_ROWS)
    data = data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:most]))
    x = network_inputs(ensemble.encoder, data.table)
    is_softmax = model.target.loss.output == "softmax"
    z = np.array([predict(each, x, raw=True, n_jobs=n_jobs) for each in ensemble.networks], float)
    y = model.target.as_outputs(data.y)
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
    weights, y = weights[:, None] * ~np.isnan(y), np.nan_to_num(y)
    shares = np.array(ensemble.shares)[:, None, None]

    def loss_and_gradient(figures: Array) -> tuple[float, Array]:
        scaled = np.exp(figures[0]) * z  # (networks, rows, outputs)
        g = softmax(scaled + figures[1:], axis=2) if is_softmax else expit(scaled + figures[1:])
        if is_softmax:
            of_truth = (g * y).sum(axis=2, keepdims=True)
            own = weights[:, :1]
        else:
            of_truth, own = np.where(y > 0, g, 1 - g), weights
        mixed = np.maximum((shares * of_truth).sum(axis=0), 1e-300)
        delta = own * shares * of_truth / mixed * (g - y)  # the gradient at each logit
        gradient = np.append((delta * scaled).sum(), delta.sum(axis=(0, 1)))
        loss = _PRIOR * figures @ figures / 2 - (own * np.log(mixed)).sum()
        return loss / len(y), (gradient + _PRIOR * figures) / len(y)

    start, bounds = np.zeros(1 + outputs), [(-3, 2)] + [(None, None)] * outputs
    best = scipy.optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-7).x
    calibration = Calibration(float(np.exp(best[0])), best[1:])
    return replace(ensemble, networks=tuple(map(calibration.applied_to, ensemble.networks)))
