"""preset="plain": one ordinary network on scaled numbers and one-hot categories.

MLPClassifier or MLPRegressor trains it. It is then saved, applied and exported like any ensemble.
"""

import math
import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils._param_validation import InvalidParameterError

from ..._arrays import Array
from ..._errors import InputError
from ..._kernels.compiling import working_time
from ..._model.encoder import Encoder
from ..._model.ensemble import Ensemble, embedding_for
from ..._model.model import Model
from ..._model.one_hot import flatten
from ..._network.architecture import Network
from ..._table.dataset import Dataset
from ..._training.fit import Fitted, RowSource, problem_of
from ..._training.folds import deal_folds
from ..._training.in_memory import InMemory
from ..._training.problem import Problem, Report, Settings
from ..mlp.classifier import MLPClassifier
from ..mlp.regressor import MLPRegressor

_MOST_LEVELS = 100  # of one category; rarer ones share an input
_ROWS_TO_VALIDATE = 200  # with fewer, a tenth of them would be too noisy to stop on
_OWN_NAMES = {"learning_rate_init=": "learning_rate=", "max_iter=": "epochs="}
_ADVICE_FOR_RAW_NUMBERS = re.compile(
    r",? or scale the data| Scale the data\.| or max_fun=\d+| The input data may[^.]*\."
    r"| \S*Tabular\w+ scales.*"
)


def fit_plain(
    estimator: Any,
    source: RowSource,
    settings: Settings,
    validation: Dataset | None,
    report: Report,
) -> Fitted:
    if not isinstance(source, InMemory):
        raise InputError('preset="plain" needs all rows in memory. Choose another preset.')
    for name, is_asked in (
        ("n_networks", settings.overrides.n_networks not in (None, 1)),
        ("monotone", settings.monotone),
        ("intervals", settings.intervals),
    ):
        if is_asked:
            raise InputError(f'{name} cannot go with preset="plain". Choose another preset.')
    problem, sample = problem_of(source, settings)
    problem = replace(problem, encoder=_with_few_levels(problem.encoder))
    mlp, data = _network_for(estimator, settings, problem.rows), problem.weighted(source.data)
    if validation is not None:
        validation = problem.weighted(validation)
    elif mlp.early_stopping:
        data, validation = _with_a_tenth_held_out(data, problem, settings)
    mlp.set_params(early_stopping=validation is not None, batch_size=min(mlp.batch_size, len(data)))
    arguments = _arguments(problem, data, "") | _arguments(problem, validation, "_val")
    interrupted = False
    try:
        _fit(mlp, arguments, settings, report)
    except KeyboardInterrupt:
        if not (interrupted := hasattr(mlp, "coefs_")):
            raise
    ensemble = Ensemble(problem.encoder, (_embedded(mlp._network(), problem.encoder),), (1.0,))
    losses, held_out = (
        [float(loss) for loss in getattr(mlp, name, None) or ()]
        for name in ("loss_curve_", "validation_loss_curve_")
    )
    return Fitted(
        Model(problem.schema, ensemble, problem.target), losses, held_out, interrupted, sample
    )


def _with_few_levels(encoder: Encoder) -> Encoder:
    categories = tuple(
        replace(category, pooled=len(category.levels) - _MOST_LEVELS + 1)
        if category.n_codes > _MOST_LEVELS
        else category
        for category in encoder.categories
    )
    return replace(encoder, categories=categories)


def _network_for(estimator: Any, settings: Settings, rows: int) -> Any:
    """With `epochs`, exactly that many on all rows; else until the loss stops falling."""
    own, solver = settings.overrides, estimator.solver or "adam"
    return (MLPClassifier if settings.loss is None else MLPRegressor)(
        hidden_layer_sizes=(100,) if own.hidden is None else own.hidden,
        activation=own.activation or "relu",
        loss=estimator.loss,
        solver=solver,
        learning_rate_init=own.rate or (0.02 if solver == "sgd" else 0.005),
        batch_size=own.batch_size or (32 if rows < 10_000 else 200),
        dropout=own.dropout or 0.0,
        weight_decay=own.weight_decay or 0.0,
        max_iter=own.epochs or 1000,
        n_iter_no_change=np.inf if own.epochs else 30,
        early_stopping=not own.epochs and rows >= _ROWS_TO_VALIDATE and solver != "lbfgs",
        scoring="loss",
        random_state=estimator.random_state,
        n_jobs=settings.n_jobs,
        precision=own.precision,
        **({"tweedie_power": estimator.tweedie_power} if settings.loss else {}),
    )


def _with_a_tenth_held_out(
    data: Dataset, problem: Problem, settings: Settings
) -> tuple[Dataset, Dataset | None]:
    if data.groups is not None and len(np.unique(data.groups)) < 2:
        return data, None
    held = deal_folds(data, problem.copies, 10, np.random.default_rng(settings.seed)) == 1
    if settings.loss is None:
        held &= np.isin(data.y, data.y[~held])  # the network needs an output for every class
    if not held.any():
        return data, None
    return data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))


def _arguments(problem: Problem, data: Dataset | None, suffix: str) -> dict[str, Array | None]:
    if data is None:
        return {}
    x = flatten(problem.encoder, data.table, _MOST_LEVELS)
    x = x if x.shape[1] else np.ones((len(x), 1), np.float32)  # as `network_inputs` has it
    y = data.y.ravel() if data.y.shape[1:] == (1,) else data.y
    return {f"X{suffix}": x, f"y{suffix}": y, f"sample_weight{suffix}": data.weights}


def _fit(mlp: Any, arguments: dict[str, Any], settings: Settings, report: Report) -> None:
    def end_epoch(model: Any) -> bool:
        report(model.n_iter_ / model.max_iter)
        return working_time() > settings.deadline

    with warnings.catch_warnings(record=True) as caught:
        try:
            mlp.set_params(callback=end_epoch).fit(**arguments)
        except (InputError, InvalidParameterError) as error:
            raise InputError(for_scaled_data(str(error))) from None
    report(1.0)
    ran_as_asked = math.isinf(mlp.n_iter_no_change)
    for warning in caught:
        text = str(warning.message)
        if not (ran_as_asked and ("Maximum iterations" in text or "failed to converge" in text)):
            warnings.warn(for_scaled_data(text), warning.category, stacklevel=5)


def for_scaled_data(message: str) -> str:
    """An MLP estimator's message in the tabular ones' names, without advice to scale the data."""
    for theirs, own in _OWN_NAMES.items():
        message = message.replace(theirs, own)
    return _ADVICE_FOR_RAW_NUMBERS.sub("", message)


def _embedded(network: Network, encoder: Encoder) -> Network:
    """With no waves, ramps or learned vectors, an embedding's output is that of `flatten`."""
    embedding = replace(embedding_for(encoder, 0, False), one_hot_limit=_MOST_LEVELS)
    parameters = {name: array.astype(np.float32) for name, array in network.parameters.items()}
    parameters["scales"] = np.ones(embedding.width, np.float32)
    return Network(replace(network.architecture, embedding=embedding), parameters)
