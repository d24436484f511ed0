"""One call's checked rows, their split into training and validation, and the latter's score."""

import functools
import inspect
import math
import warnings
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.utils import _safe_indexing

from ..._arrays import Array
from ..._engine.engine import Engine
from ..._engine.rows import Matrix, Rows
from ..._engine.threads import serial_blas
from ..._errors import InputError


@dataclass(frozen=True)
class Examples:
    """Checked rows with their targets and weights, as the kernels and a scorer take them."""

    matrix: Matrix
    rows: Rows
    chosen: Array  # the rows that count
    given: tuple[Any, Array]  # X and y in the user's own form, for a scorer
    sample_weight: Array | None  # without class weights, for a scorer

    def subset(self, chosen: Array) -> "Examples":
        return replace(self, chosen=chosen)

    @functools.cached_property
    def y(self) -> Array:
        return self.rows.y[self.chosen]

    @functools.cached_property
    def weights(self) -> Array | None:
        return self.rows.weights[self.chosen] if len(self.rows.weights) else None

    def thinned(self, most: int) -> "Examples":
        """At most this many rows, evenly spread."""
        return self.subset(self.chosen[:: -(-len(self.chosen) // most)])

    def fingerprint(self, earlier: int = 0) -> int:
        """A checksum of a sample of the rows, which tells new data from the same data again."""
        sample = self.thinned(64)
        sums = np.asarray(self.matrix[sample.chosen].sum(axis=1))
        parts = [part.tobytes() for part in (sums, sample.y, sample.weights) if part is not None]
        return zlib.crc32(b"".join(parts), (earlier + len(self.chosen)) % 2**32)


def split_off_validation(
    examples: Examples, fraction: float, is_binary: bool, rng: np.random.RandomState
) -> tuple[Examples, Examples]:
    """Split the rows as scikit-learn does, which stratifies only for two classes."""
    strata = np.where(examples.y[:, 0] > 0, "True", "False") if is_binary else None
    training, validation = examples.chosen, examples.chosen[:0]
    if fraction > 0:
        training, validation = train_test_split(
            examples.chosen, test_size=fraction, stratify=strata, random_state=rng
        )
    if len(validation) < 2:
        raise InputError(
            "The validation set is too small. It needs 2 rows: raise validation_fraction, "
            "give more rows, or pass X_val and y_val."
        )
    return examples.subset(training), examples.subset(validation)


class Validation:
    """The held-out rows of a run, and the scorer that the estimator names for them."""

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
