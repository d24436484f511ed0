"""Fit a model and its baselines on training rows, and have them all predict the test rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import counted, listing
from .._model.encoder import Encoder
from .._model.losses import loss_of
from .._model.target import ClassTarget
from .._table.dataset import Dataset, numbered
from .._table.schema import Schema
from .._table.table import Table
from .._training.source import RowSource
from .._training.summary import encoder_for
from . import audit
from .baselines import Baselines, fit_baselines
from .outcomes import NETWORK, Outcomes, label_text, positions, widened, with_new_labels
from .predictor import Predictor
from .provenance import Provenance
from .splits import split_rows

_TIME_BLOCKS = 20  # neighbours in time err alike, so stretches of it are the independent units


@dataclass(frozen=True)
class TrainingSet:
    source: RowSource
    sample: Dataset  # all of its rows, or as many as the baselines can hold
    rows: int


@dataclass(frozen=True)
class Trained:
    """A fitted estimator, and baselines fitted on the same rows."""

    predictor: Predictor
    encoder: Encoder  # the baselines'
    baselines: Baselines
    rows: int
    hashes: Array  # of those rows; see `audit.telling_hashes`


@dataclass(frozen=True)
class HeldOutRun:
    outcomes: Outcomes
    warnings: list[str]
    #: The last fold's model and its test rows.
    predictor: Predictor
    test: Dataset
    trained: Trained | None = None

    @property
    def schema(self) -> Schema:
        return self.predictor.schema


Fit = Callable[[TrainingSet], Predictor]


def train_with_baselines(fit: Fit, train: TrainingSet, test_hashes: Array) -> Trained:
    predictor, sample = fit(train), train.sample
    if predictor.is_tabular:
        encoder = predictor.estimator._model.ensemble.encoder
    else:
        encoder = encoder_for(predictor.schema, sample.table)
    hashes = train.source.parts.reduce(
        partial(_hashes, predictor.labels is not None, test_hashes),
        partial(audit.telling_hashes, test_hashes),
    )
    assert hashes is not None
    baselines = _baselines(encoder, sample, predictor.labels, predictor)
    return Trained(predictor, encoder, baselines, train.rows, hashes)


def _hashes(classifies: bool, test_hashes: Array, position: int, part: Dataset) -> Array:
    return audit.telling_hashes(test_hashes, [audit.row_hashes(part, classifies)])


def _baselines(encoder: Encoder, train: Dataset, labels: Any, predictor: Predictor) -> Baselines:
    if labels is None:
        return fit_baselines(encoder, train.table, train.y, predictor.loss, train.weights)
    truth = positions(train.y, labels)
    of_class = predictor.class_weights(labels, truth, train.weights)
    return fit_baselines(encoder, train.table, truth, len(labels), train.weights, of_class)


def cross_validate(
    fit: Fit,
    folds: Iterable[tuple[TrainingSet, Dataset]],
    labels: Sequence[Any] | None,
    positive: int,
) -> HeldOutRun:
    """Train and predict in each fold, and pool the predictions. `labels` are all the classes."""
    tests, predictions, bounds, repeated = [], [], [], 0
    leaks: list[str] = []
    unlearned: list[Any] = []
    losses: set[str] = set()
    for train, test in folds:
        if labels is not None:  # what is wrong with the test rows should show before the training
            unlearned += _unlearned(test.y, ClassTarget.fit(train.sample.y).labels)
        leaks = leaks or _leaks(train.sample, labels is not None)
        hashes = audit.row_hashes(test, labels is not None)
        trained = train_with_baselines(fit, train, hashes)
        losses.add(trained.baselines.metric)
        own = trained.baselines.predict(trained.encoder, test.table)
        own[NETWORK] = _network_outputs(trained.predictor, test)
        predictions.append(_for_all_labels(own, trained.predictor.labels, labels))
        bounds.append(trained.predictor.bounds(test))
        repeated += int(np.isin(hashes, trained.hashes).sum())
        tests.append(replace(test, table=Table({}, len(test))))
    if len(losses) > 1:
        raise InputError("The search chose different losses in different folds. Give it one.")
    test_rows = Dataset.joined(tests)
    outcomes = _outcomes(test_rows, predictions, bounds, labels, positive, trained.predictor)
    warnings = leaks + audit.duplicate_warnings(repeated, len(outcomes.truth))
    warnings += _unlearned_warnings(unlearned)
    return HeldOutRun(outcomes, warnings, trained.predictor, test, trained)


def apply_fitted(
    predictor: Predictor, test: Dataset, provenance: Provenance, positive: int
) -> HeldOutRun:
    """Score a model as it is, beside its own baselines or ones cross-validated on these rows."""
    known, estimator = predictor.labels, predictor.estimator
    labels = None if known is None else with_new_labels(known.tolist(), test.y)
    warnings = [] if known is None else _unlearned_warnings(_unlearned(test.y, known))
    predicted = _for_all_labels({NETWORK: _network_outputs(predictor, test)}, known, labels)
    if provenance.baselines:
        stored = provenance.baselines.predict(estimator._model.ensemble.encoder, test.table)
        predicted |= _for_all_labels(stored, known, labels)
    else:
        predicted |= _cross_fitted_baselines(test, predictor, labels)
        if known is not None and len(test) > 1 and (test.y == test.y[0]).all():
            warnings.append(
                "These rows are all of one class, so baselines fitted on them cannot lose."
            )
    if provenance.sketch:
        warnings += audit.overlap_warnings(provenance.sketch, test, known is not None)
    warnings += _leaks(test, known is not None)
    if predictor.is_tabular:
        warnings += map(str, estimator._model.data_warnings(test.table))
    outcomes = _outcomes(test, [predicted], [predictor.bounds(test)], labels, positive, predictor)
    return HeldOutRun(outcomes, warnings, predictor, test)


def _cross_fitted_baselines(data: Dataset, predictor: Predictor, labels: Any) -> dict[str, Array]:
    data = replace(data, groups=None, times=None)
    predicted: dict[str, Array] = {}
    for train, test in split_rows(data, labels is not None, None, 5, 0) if len(data) >= 5 else ():
        rows = data.take(train)
        encoder = encoder_for(predictor.schema, rows.table)
        baselines = _baselines(encoder, rows, labels, predictor)
        for name, values in baselines.predict(encoder, data.table.take(test)).items():
            predicted.setdefault(name, np.empty((len(data), *values.shape[1:])))[test] = values
    return predicted


def _leaks(rows: Dataset, classifies: bool) -> list[str]:
    return audit.leak_warnings(rows.table, numbered(rows.y) if classifies else rows.y, classifies)


def check_test_targets(estimator: Any, test: Dataset) -> None:
    """Raise if the estimator's loss is undefined on these rows."""
    try:
        loss_of(estimator).check(test.y)
    except InputError as error:
        raise InputError(f"The test rows cannot be scored: {error}") from None


def _network_outputs(predictor: Predictor, test: Dataset) -> Array:
    check_test_targets(predictor.estimator, test)
    outputs = predictor.outputs(test)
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
    test: Dataset,
    predictions: list[dict[str, Array]],
    bounds: list[Any],
    labels: Sequence[Any] | None,
    positive: int,
    predictor: Predictor,
) -> Outcomes:
    units = None if test.groups is None else numbered(test.groups)
    if test.times is not None:
        units = np.argsort(np.argsort(test.times, kind="stable")) * _TIME_BLOCKS // len(test)
    return Outcomes(
        test.y if labels is None else positions(test.y, labels),
        {name: np.concatenate([own[name] for own in predictions]) for name in predictions[0]},
        labels,
        test.weights,
        units,
        positive,
        predictor.class_weight is not None,
        predictor.loss,
        predictor.threshold(labels, positive),
        None if any(each is None for each in bounds) else np.concatenate(bounds),
    )
