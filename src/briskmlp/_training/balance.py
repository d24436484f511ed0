"""Making a log-link model's predictions add up to its training targets."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._arrays import Array
from .._engine.prediction import predict
from .._model.ensemble import Ensemble
from .._model.losses import Calibration
from .._model.model import Model
from .._table.dataset import Dataset
from .parts import Parts, added

_ROUNDS = 3  # one is exact, unless predictions are clipped


def balanced(
    model: Model, parts: Parts, sample: Dataset, n_jobs: int | None
) -> tuple[Model, Array]:
    """The model scaled to predict the mean of all training targets, and each target's factor.

    Held-out folds cannot settle this: under a heavy tail, most of them lack the largest amounts.
    """
    totals = parts.reduce(_totals, added)
    assert totals is not None
    g = model.ensemble.outputs(sample.table, partial(_forward, n_jobs))
    wanted, factor = totals[1:] / totals[0], np.ones(g.shape[1])
    for _ in range(_ROUNDS):
        mean = np.average(model.decoded(factor * g, sample.table), axis=0, weights=sample.weights)
        factor *= np.divide(wanted, mean, out=np.ones_like(mean), where=(wanted > 0) & (mean > 0))
    networks = map(Calibration(shift=np.log(factor)).applied_to, model.ensemble.networks)
    return replace(model, ensemble=replace(model.ensemble, networks=tuple(networks))), factor


def _totals(position: int, part: Dataset) -> Array:
    """The rows' weight, followed by the weighted sum of each target."""
    weights = np.ones(len(part)) if part.weights is None else part.weights
    return np.append(weights.sum(), weights @ part.y.reshape(len(part), -1))


def _forward(n_jobs: int | None, ensemble: Ensemble, x: Array) -> Array:
    members = zip(ensemble.networks, ensemble.shares, strict=True)
    return added([np.float64(share) * predict(each, x, n_jobs=n_jobs) for each, share in members])
