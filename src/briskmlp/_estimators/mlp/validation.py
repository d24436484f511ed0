"""Scoring a run on its held-out rows."""

import inspect
import math
import warnings
from typing import Any

from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from ..._engine.engine import Engine
from ..._engine.threads import serial_blas
from .problem import Examples


class Validation:
    def __init__(self, estimator: Any, held_out: Examples) -> None:
        self._estimator, self._held_out = estimator, held_out
        self.asks_estimator = estimator.scoring not in (None, "loss")
        if not self.asks_estimator:
            return
        self._scorer, chosen = get_scorer(estimator.scoring), held_out.chosen
        self._x_and_y = [_safe_indexing(given, chosen) for given in held_out.given]
        self._weights = {}
        if held_out.sample_weight is not None and _takes_weights(self._scorer):
            self._weights = {"sample_weight": held_out.sample_weight[chosen]}
        elif held_out.sample_weight is not None:
            message = "scoring takes no sample_weight, so the validation rows count equally."
            warnings.warn(message, stacklevel=4)

    def measure(self, engine: Engine) -> tuple[float, float]:
        """The loss and the score. If `asks_estimator`, that must hold the engine's weights."""
        model, held_out = self._estimator, self._held_out
        loss, outputs = engine.evaluate(held_out.rows, held_out.chosen)
        loss *= model._loss_scale()
        if not math.isfinite(loss):
            return loss, math.nan
        if self.asks_estimator:
            with serial_blas():  # metrics call BLAS, whose threads n_jobs would not bound
                return loss, float(self._scorer(model, *self._x_and_y, **self._weights))
        if model.scoring == "loss":
            return loss, -loss
        return loss, model._default_score(outputs, held_out.y, held_out.weights)


def _takes_weights(scorer: Any) -> bool:
    metric = getattr(scorer, "_score_func", scorer)  # what make_scorer wrapped
    return any(
        parameter.name == "sample_weight" or parameter.kind is parameter.VAR_KEYWORD
        for parameter in inspect.signature(metric).parameters.values()
    )
