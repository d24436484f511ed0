"""`train --hidden ...`: one plain network on scaled numbers and one-hot categories.

It is trained by MLPClassifier or MLPRegressor and then held by a tabular estimator, so that it is
saved, applied and exported like any other model.
"""

import math
import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils._param_validation import InvalidParameterError

from .._arrays import Array
from .._errors import InputError
from .._estimators.checks import combine_weights
from .._estimators.mlp.classifier import MLPClassifier
from .._estimators.mlp.regressor import MLPRegressor
from .._estimators.tabular.base import BaseTabular
from .._estimators.tabular.progress import progress_bar
from .._evaluation.dataset import Dataset
from .._evaluation.splits import split_rows
from .._kernels.compiling import working_time
from .._model.encoder import Encoder
from .._model.encoder_fitting import fit_encoder
from .._model.model import Model, embedding_for
from .._model.one_hot import flatten
from .._network.architecture import Network
from .._table.columns import Column
from .._table.conversion import typed_frame

_MOST_LEVELS = 100  # of one category; rarer ones share an input
_ROWS_TO_VALIDATE = 200  # with fewer, a tenth of them would be too noisy to stop on
_FLAGS = {"learning_rate_init": "--learning-rate", "max_iter": "--epochs"}
_FLAGS |= {"hidden_layer_sizes": "--hidden", "batch_size": "--batch-size"}
_ADVICE_FOR_PYTHON = (
    r",? or scale the data| Scale the data\.",
    r" or max_fun=\d+",
    r" The input data may[^.]*\.",
    r" \S*Tabular\w+ scales.*",
)


def check_loss(loss: str | None, classifies: bool) -> None:
    suited = ("log_loss",) if classifies else ("absolute_error", "huber")
    if loss not in (None, "squared_error", *suited):
        task = "classification" if classifies else "regression"
        raise InputError(
            f"--loss {loss} is not for {task}. Use {', '.join(suited)} or squared_error."
        )


def fit_plain(
    holder: BaseTabular, parameters: dict[str, Any], rows: Dataset, columns: tuple[Column, ...]
) -> None:
    """Leave the model in `holder`, also after Ctrl-C. The holder's own parameters apply too."""
    typed = typed_frame(rows.frame, columns)
    encoder = _with_few_levels(fit_encoder(typed, columns))
    x = flatten(encoder, typed, _MOST_LEVELS)
    x = x if x.shape[1] else np.ones((len(x), 1), np.float32)  # as `network_inputs` has it
    target = holder._fit_target(holder._check_target(rows.y, "The target"))
    y = target.encode(rows.y) if is_classifier(holder) else target.encode(rows.y[:, None])[:, 0]
    of_class = holder._class_weights(target, y, rows.weights)
    weights = combine_weights(rows.weights, None if of_class is None else of_class[y])
    mlp = _estimator(holder, parameters, len(rows))
    try:
        _fit(mlp, holder, _arguments(mlp, x, y, weights, rows))
    finally:
        if hasattr(mlp, "coefs_"):
            holder._remember_columns(columns, named=True)
            _publish(
                holder, Model(encoder, (_embedded(mlp._network(), encoder),), (1.0,), target), mlp
            )


def _with_few_levels(encoder: Encoder) -> Encoder:
    categories = tuple(
        replace(category, pooled=len(category.levels) - _MOST_LEVELS + 1)
        if category.n_codes > _MOST_LEVELS
        else category
        for category in encoder.categories
    )
    return replace(encoder, categories=categories)


def _estimator(holder: BaseTabular, parameters: dict[str, Any], rows: int) -> Any:
    """With --epochs, exactly that many on all rows; else until the loss stops falling."""
    counted = "max_iter" in parameters
    settings = {
        "learning_rate_init": 0.02 if parameters.get("solver") == "sgd" else 0.005,
        "batch_size": 32 if rows < 10_000 else 200,
        "max_iter": 1000,
        "n_iter_no_change": np.inf if counted else 30,
        "early_stopping": not counted and rows >= _ROWS_TO_VALIDATE,
        "scoring": "loss",
        **parameters,
    }
    settings["batch_size"] = min(settings["batch_size"], rows)
    kind = MLPClassifier if is_classifier(holder) else MLPRegressor
    return kind(**settings, random_state=holder.random_state, n_jobs=holder.n_jobs)


def _arguments(
    mlp: Any, x: Array, y: Array, weights: Array | None, rows: Dataset
) -> dict[str, Any]:
    """For `fit`. The rows to stop on are split off as the test rows were."""
    weights = np.ones(len(y)) if weights is None else weights
    held = np.zeros(len(y), bool)
    if mlp.early_stopping and mlp.solver != "lbfgs":
        try:
            held = split_rows(rows, is_classifier(mlp), 0.1, None, mlp.random_state).parts == 0
        except InputError:  # a single group or moment
            held[:] = False
        if is_classifier(mlp):
            held &= np.isin(y, y[~held])  # the network needs an output for every class
    if not held.any():
        mlp.early_stopping = False
        return {"X": x, "y": y, "sample_weight": weights}
    training = {"X": x[~held], "y": y[~held], "sample_weight": weights[~held]}
    mlp.batch_size = min(mlp.batch_size, len(training["y"]))
    return training | {"X_val": x[held], "y_val": y[held], "sample_weight_val": weights[held]}


def _fit(mlp: Any, holder: BaseTabular, arguments: dict[str, Any]) -> None:
    deadline = working_time() + (holder.time_limit or math.inf)
    bar = progress_bar(bool(holder.verbose), "Training")
    with warnings.catch_warnings(record=True) as caught, bar as report:

        def end_epoch(model: Any) -> bool:
            report(model.n_iter_ / model.max_iter)
            return working_time() > deadline

        try:
            mlp.set_params(callback=end_epoch).fit(**arguments)
        except (InputError, InvalidParameterError) as error:
            raise InputError(_in_flags(str(error))) from None
        report(1.0)
    ran_as_asked = math.isinf(mlp.n_iter_no_change)
    for warning in caught:
        text = str(warning.message)
        if not (ran_as_asked and ("Maximum iterations" in text or "failed to converge" in text)):
            warnings.warn(_in_flags(text), warning.category, stacklevel=2)


def _in_flags(message: str) -> str:
    """An estimator's message for someone who has only flags, and whose data is scaled already."""
    for unsuited in _ADVICE_FOR_PYTHON:
        message = re.sub(unsuited, "", message)
    return re.sub(rf"({'|'.join(_FLAGS)})=", lambda found: _FLAGS[found[1]] + " ", message)


def _embedded(network: Network, encoder: Encoder) -> Network:
    """With no waves, ramps or learned vectors, an embedding's output is that of `flatten`."""
    embedding = replace(embedding_for(encoder, 0, False), one_hot_limit=_MOST_LEVELS)
    scales = np.ones(embedding.width, np.float32)
    return Network(
        replace(network.architecture, embedding=embedding), network.parameters | {"scales": scales}
    )


def _publish(holder: Any, model: Model, mlp: Any) -> None:
    holder._model, holder.n_networks_ = model, 1
    for name in ("loss_curve_", "validation_loss_curve_"):
        setattr(holder, name, [float(loss) for loss in getattr(mlp, name, None) or ()])
    if is_classifier(holder):
        holder.classes_ = model.target.labels  # type: ignore[union-attr]
