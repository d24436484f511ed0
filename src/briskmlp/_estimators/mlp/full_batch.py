"""A run of L-BFGS for the drop-in."""

import math
import warnings
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from ..._engine.engine import Engine
from ..._errors import InputError
from ..._network.architecture import Network
from ..._training.lbfgs import minimise
from ..checks import Interrupted, is_finite
from .diagnosis import divergence_message, warn_if_worse_than_constant
from .examples import Examples

_STOCHASTIC_ATTRIBUTES = (
    "loss_curve_",
    "best_loss_",
    "validation_scores_",
    "best_validation_score_",
    "validation_loss_curve_",
    "_optimizer",
)


def run_lbfgs(model: Any, network: Network, training: Examples) -> None:
    objective = model._objective(network.dtype)
    engine = Engine(network, objective, sparse=training.rows.is_sparse, n_jobs=model.n_jobs)
    for name in _STOCHASTIC_ATTRIBUTES:
        vars(model).pop(name, None)
    model.n_iter_, model.t_, model.loss_ = 0, getattr(model, "t_", 0), math.nan

    def end_iteration(loss: float) -> bool:
        model.n_iter_ += 1
        model.loss_ = loss
        if model.verbose:
            print(f"Iteration {model.n_iter_}, loss = {loss:.8f}")
        if model.callback is None:
            return False
        model._publish(engine.network())
        return bool(model.callback(model))

    options = {"maxiter": model.max_iter, "maxfun": model.max_fun, "gtol": model.tol}
    try:
        result = minimise(
            engine, training.rows, training.chosen, model._loss_scale(), options, end_iteration
        )
    except KeyboardInterrupt:
        model._publish(engine.network())
        raise Interrupted from None
    if not (is_finite(engine.flat) and math.isfinite(result.loss)):
        raise InputError(divergence_message(model))
    model._publish(engine.network())
    model.loss_ = result.loss
    if result.failure:
        message = (
            f"lbfgs failed to converge after {model.n_iter_} iteration(s): {result.failure}. "
            f"Raise max_iter={model.max_iter} or max_fun={model.max_fun}, or scale the data."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    loss = model.loss_ / model._loss_scale()
    warn_if_worse_than_constant(model, network, engine, training, loss, stacklevel=4)
