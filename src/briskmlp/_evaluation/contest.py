"""Fit a model and its baselines on training rows, and have them all predict the test rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from .._arrays import Array
from .._errors import InputError
from .._estimators.checks import weigh_classes
from .._messages import counted, listing
from .._model.encoder import Encoder
from .._model.encoder_fitting import fit_encoder
from .._model.target import ClassTarget
from .._table.columns import Column
from .._table.conversion import typed_frame
from .._table.inference import infer_columns
from . import audit
from .baselines import Baselines, fit_baselines
from .dataset import Dataset, numbered
from .outcomes import NETWORK, Outcomes, label_text, positions, widened, with_new_labels
from .predictor import Predictor
from .provenance import Provenance
from .splits import split_rows

_TIME_BLOCKS = 20  # neighbours in time err alike, so stretches of it are the independent units


@dataclass(frozen=True)
class Method:
    """How a model is made. Both functions only ever see training rows."""

    infer: Callable[[pl.DataFrame], tuple[Column, ...]]
    fit: Callable[[Dataset, tuple[Column, ...]], Any]  # gives the fitted estimator
    classifies: bool
    class_weight: Any = None


@dataclass(frozen=True)
class Entrants:
    """A fitted estimator, and baselines fitted on the same rows."""

    predictor: Predictor
    encoder: Encoder
    baselines: Baselines
    hashes: Array  # of those rows


@dataclass(frozen=True)
class Contest:
    outcomes: Outcomes
    warnings: list[str]
    #: The last fold's model, its columns and its test rows.
    predictor: Predictor
    columns: tuple[Column, ...]
    test: Dataset
    entrants: Entrants | None = None


def fit_entrants(method: Method, train: Dataset, columns: tuple[Column, ...]) -> Entrants:
    predictor = Predictor(method.fit(train, columns), train.given)
    typed = typed_frame(train.frame, columns)
    own_encoder = predictor.is_tabular
    encoder = predictor.estimator._model.encoder if own_encoder else fit_encoder(typed, columns)
    baselines = _baselines(encoder, typed, train, predictor.labels, method.class_weight)
    return Entrants(
        predictor, encoder, baselines, audit.row_hashes(typed, train.y, method.classifies)
    )


def _baselines(
    encoder: Encoder, typed: pl.DataFrame, train: Dataset, labels: Any, class_weight: Any
) -> Baselines:
    if labels is None:
        return fit_baselines(encoder, typed, train.y, None, train.weights)
    truth = positions(train.y, labels)
    of_class = weigh_classes(class_weight, np.asarray(labels), truth, train.weights)
    return fit_baselines(encoder, typed, truth, len(labels), train.weights, of_class)


def hold_contest(
    method: Method,
    folds: Iterable[tuple[Dataset, Dataset]],
    labels: Sequence[Any] | None,
    positive: int,
) -> Contest:
    """`labels` are the classes of all folds, training and test."""
    tests, predictions, repeated = [], [], 0
    leaks: list[str] = []
    unlearned: list[Any] = []
    for train, test in folds:
        columns = method.infer(train.frame)
        # Whatever is wrong with the test rows should show before the training, not after.
        typed = typed_frame(test.frame, columns)
        if labels is not None:
            unlearned += _unlearned(test.y, ClassTarget.fit(train.y).labels)
        leaks = leaks or _leaks(train, columns, method.classifies)
        entrants = fit_entrants(method, train, columns)
        predictor = entrants.predictor
        own = entrants.baselines.predict(entrants.encoder, typed)
        own[NETWORK] = _network_outputs(predictor, test)
        predictions.append(_for_all_labels(own, predictor.labels, labels))
        hashes = audit.row_hashes(typed, test.y, method.classifies)
        repeated += int(np.isin(hashes, entrants.hashes).sum())
        tests.append(replace(test, frame=pl.DataFrame(), given=None))
    outcomes = _outcomes(tests, predictions, labels, positive, method.class_weight is not None)
    warnings = leaks + audit.duplicate_warnings(repeated, len(outcomes.truth))
    warnings += _unlearned_warnings(unlearned)
    return Contest(outcomes, warnings, predictor, columns, test, entrants)


def try_fitted(
    predictor: Predictor, test: Dataset, provenance: Provenance, positive: int
) -> tuple[Contest, str]:
    """Score a model as it is. Also gives a sentence on where the baselines come from."""
    known, estimator = predictor.labels, predictor.estimator
    labels = None if known is None else with_new_labels(known.tolist(), test.y)
    warnings = [] if known is None else _unlearned_warnings(_unlearned(test.y, known))
    columns = estimator.columns_ if predictor.is_tabular else infer_columns(test.frame)
    typed, class_weight = typed_frame(test.frame, columns), getattr(estimator, "class_weight", None)
    predicted = _for_all_labels({NETWORK: _network_outputs(predictor, test)}, known, labels)
    if provenance.baselines:
        stored = provenance.baselines.predict(estimator._model.encoder, typed)
        predicted |= _for_all_labels(stored, known, labels)
        source = "The baselines were fitted on the model's own training rows."
    else:
        predicted |= _cross_fitted(test, typed, columns, labels, class_weight)
        source = "The model carries no baselines, so they were cross-validated on these rows."
    if provenance.sketch:
        hashes = audit.row_hashes(typed, test.y, known is not None)
        warnings += audit.overlap_warnings(provenance.sketch, hashes)
    warnings += _leaks(test, columns, known is not None)
    if predictor.is_tabular:
        warnings += map(str, estimator._model.encoder.surprises(typed))
    outcomes = _outcomes([test], [predicted], labels, positive, class_weight is not None)
    return Contest(outcomes, warnings, predictor, columns, test), source


def _cross_fitted(
    data: Dataset, typed: pl.DataFrame, columns: Sequence[Column], labels: Any, class_weight: Any
) -> dict[str, Array]:
    data = replace(data, groups=None, times=None, given=None)
    predicted: dict[str, Array] = {}
    if len(data) < 5:
        return predicted
    for train, test in split_rows(data, labels is not None, None, 5, 0):
        encoder = fit_encoder(typed[train], columns)
        baselines = _baselines(encoder, typed[train], data.take(train), labels, class_weight)
        for name, values in baselines.predict(encoder, typed[test]).items():
            predicted.setdefault(name, np.empty((len(data), *values.shape[1:])))[test] = values
    return predicted


def _leaks(rows: Dataset, columns: Sequence[Column], classifies: bool) -> list[str]:
    truth = numbered(rows.y) if classifies else rows.y
    return audit.leak_warnings(typed_frame(rows.frame, columns), truth, classifies)


def _network_outputs(predictor: Predictor, test: Dataset) -> Array:
    if test.given is None:
        outputs = predictor.outputs(predictor.readable(test.frame))
    else:
        outputs = predictor.outputs_of(test.given)
    several_labels = getattr(predictor.estimator, "_label_form", "column") != "column"
    if several_labels or (predictor.labels is None and outputs.ndim > 1):
        raise InputError("This model predicts several targets, and only one can be evaluated.")
    return outputs


def _for_all_labels(predicted: dict[str, Array], known: Any, labels: Any) -> dict[str, Array]:
    if labels is None:
        return predicted
    return {name: widened(chances, known, labels) for name, chances in predicted.items()}


def _unlearned(y: Array, known: Array) -> list[Any]:
    """The test targets that are of no class seen in training."""
    strange = y[positions(y, known.tolist()) < 0].tolist()
    if len(strange) == len(y) > 1:
        raise InputError(
            f"The test rows have only classes that training lacks: {_names(strange)}, against "
            f"{_names(known.tolist())}. Spell the classes alike, or check the target and the split."
        )
    return strange


def _unlearned_warnings(strange: list[Any]) -> list[str]:
    if not strange:
        return []
    rows = counted(len(strange), "test row")
    return [f"Training lacked the class of {rows}, counted as wrong: {_names(strange)}."]


def _names(labels: list[Any]) -> str:
    return listing([label_text(label) for label in dict.fromkeys(labels)])


def _outcomes(
    tests: list[Dataset],
    predictions: list[dict[str, Array]],
    labels: Sequence[Any] | None,
    positive: int,
    rebalanced: bool,
) -> Outcomes:
    def joined(name: str) -> Any:
        parts = [getattr(test, name) for test in tests]
        return None if parts[0] is None else np.concatenate(parts)

    y, groups, times = joined("y"), joined("groups"), joined("times")
    units = None if groups is None else numbered(groups)
    if times is not None:
        units = np.argsort(np.argsort(times, kind="stable")) * _TIME_BLOCKS // len(times)
    return Outcomes(
        y if labels is None else positions(y, labels),
        {name: np.concatenate([own[name] for own in predictions]) for name in predictions[0]},
        labels,
        joined("weights"),
        units,
        positive,
        rebalanced,
    )
