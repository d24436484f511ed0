"""Fit a model and its baselines on training rows, and have them all predict the test rows."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError, prefixing_errors
from .._messages import counted, listing, quoted
from .._model.encoder import Encoder
from .._model.losses import loss_of
from .._model.target import ClassTarget
from .._table.cells import Objects
from .._table.dataset import Dataset, numbered
from .._table.schema import Schema
from .._table.table import Table
from .._training.source import RowSource
from .._training.summary import encoder_for
from . import audit
from .baselines import Baselines, fit_baselines
from .outcomes import (
    AGAINST,
    NETWORK,
    Outcomes,
    label_text,
    positions,
    target_columns,
    widened,
    with_new_labels,
)
from .predictor import FittedEstimator
from .splits import split_rows

_TIME_BLOCKS = 20  # neighbours in time err alike, so stretches of it are the independent units
_MOST_KEPT_FOLDS = 10  # whose models a report inspects


@dataclass(frozen=True)
class TrainingSet:
    source: RowSource
    sample: Dataset  # all of its rows, or as many as the baselines can hold
    rows: int


@dataclass(frozen=True)
class Trained:
    """A fitted estimator, and baselines fitted on the same rows."""

    predictor: FittedEstimator
    encoder: Encoder  # the baselines'
    baselines: list[Baselines]  # for each target
    rows: int
    hashes: Array  # of those rows; see `audit.shared_hashes`


@dataclass(frozen=True)
class Side:
    """The rows on one side of a split: their number, their groups and their times."""

    rows: int
    seen: int  # the rest is known of so many of them
    groups: int | None
    times: Array | None

    @classmethod
    def of(cls, data: Dataset, rows: int | None = None) -> "Side":
        groups = None if data.groups is None else len(np.unique(data.groups))
        return cls(rows or len(data), len(data), groups, data.times)


@dataclass(frozen=True)
class HeldOutRun:
    """The outcomes of all test rows, and the models that predicted them."""

    targets: list[Outcomes]  # one that no test row has is left out
    warnings: list[str]
    rows: Dataset  # of all folds in turn, without their features
    folds: list[tuple[FittedEstimator, Dataset]]  # the last few, each with its test rows
    sides: list[tuple[Side | None, Side]]  # the training and test rows of every fold
    levels: dict[str, int]  # how many each category has
    trained: Trained | None = None
    rival: FittedEstimator | None = None

    @property
    def predictor(self) -> FittedEstimator:
        return self.folds[-1][0]

    @property
    def test(self) -> Dataset:
        return self.folds[-1][1]

    @property
    def schema(self) -> Schema:
        return self.predictor.schema


#: For each target: the classes that the models know, if any, and each one's predictions.
_Predictions = list[tuple[Array | None, dict[str, Array]]]
Fit = Callable[[TrainingSet], FittedEstimator]


def train_with_baselines(fit: Fit, train: TrainingSet, test_hashes: Array) -> Trained:
    predictor, sample = fit(train), train.sample
    model = predictor.model
    encoder = model.ensemble.encoder if model else encoder_for(predictor.schema, sample.table)
    hashes = train.source.parts.reduce(
        partial(_hashes, predictor.labels is not None, test_hashes),
        partial(audit.shared_hashes, test_hashes),
    )
    assert hashes is not None
    baselines = [
        _baselines(encoder, own, known, predictor) for own, known in _by_target(sample, predictor)
    ]
    return Trained(predictor, encoder, baselines, train.rows, hashes)


def _hashes(classifies: bool, test_hashes: Array, position: int, part: Dataset) -> Array:
    return audit.shared_hashes(test_hashes, [audit.row_hashes(part, classifies)])


def _by_target(data: Dataset, predictor: FittedEstimator) -> list[tuple[Dataset, Array | None]]:
    """Give each target's rows, with it alone as their y, and the classes that the model knows."""
    columns = target_columns(data.y)
    own = (replace(data if len(y) == len(data) else data.take(rows), y=y) for rows, y in columns)
    return list(zip(own, predictor.classes(len(columns)), strict=True))


def _baselines(
    encoder: Encoder, train: Dataset, labels: Any, predictor: FittedEstimator
) -> Baselines:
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
    """Train and predict in each fold, and pool the predictions.

    `labels` are all the classes of a single target. Those of several are taken from the models.
    """
    tests, sides, predictions, bounds, repeated = [], [], [], [], 0
    kept: deque[tuple[FittedEstimator, Dataset]] = deque(maxlen=_MOST_KEPT_FOLDS)
    leaks: list[str] = []
    unlearned: list[Any] = []
    losses: set[str] = set()
    for train, test in folds:
        if labels is not None:  # what is wrong with the test rows should show before the training
            unlearned += _unlearned(test.y, ClassTarget.fit(train.sample.y).labels)
        hashes = audit.row_hashes(test, labels is not None)
        trained = train_with_baselines(fit, train, hashes)
        predictor = trained.predictor
        leaks = leaks or _leaks(train.sample, predictor)
        losses.add(predictor.loss.metric)
        predictions.append(_predicted(predictor, test, trained.baselines, trained.encoder))
        bounds.append(predictor.bounds(test))
        repeated += int(np.isin(hashes, trained.hashes).sum())
        tests.append(replace(test, table=Table({}, len(test))))
        sides.append((Side.of(train.sample, train.rows), Side.of(test)))
        kept.append((predictor, test))
    if len(losses) > 1:
        raise InputError("The search chose different losses in different folds. Give it one.")
    rows = Dataset.joined(tests)
    targets, warnings = _outcomes(rows, predictions, bounds, labels, positive, predictor)
    warnings += leaks + audit.duplicate_warnings(repeated, len(rows))
    warnings += _unlearned_warnings(unlearned)
    levels = _level_counts(train.sample.table, test.table)
    return HeldOutRun(targets, warnings, rows, list(kept), [*sides], levels, trained)


def apply_fitted(predictor: FittedEstimator, test: Dataset, positive: int) -> HeldOutRun:
    """Score a model as it is, beside its own baselines or ones cross-validated on these rows."""
    baselines = predictor.provenance.baselines
    encoder = predictor.model and predictor.model.ensemble.encoder
    predicted, warnings = _predicted(predictor, test, baselines, encoder), []
    for at, (rows, y) in enumerate(target_columns(test.y)):
        known, own = predicted[at]
        if known is not None:
            warnings += _unlearned_warnings(_unlearned(y, known))
        if baselines:
            continue
        labels = None if known is None else np.array(with_new_labels(known.tolist(), y), object)
        own[NETWORK] = widened(own[NETWORK], known, labels)  # type: ignore[arg-type]
        predicted[at] = labels, own | _cross_fitted_baselines(test, rows, y, predictor, labels)
        if known is not None and len(y) > 1 and (y == y[0]).all():
            warnings.append(
                "These rows are all of one class, so baselines fitted on them cannot lose."
            )
    warnings += _leaks(test, predictor) + _doubts(predictor, test)
    bounds = [predictor.bounds(test)]
    targets, lacking = _outcomes(test, [predicted], bounds, None, positive, predictor)
    folds, sides = [(predictor, test)], [(None, Side.of(test))]
    return HeldOutRun(targets, lacking + warnings, test, folds, [*sides], _level_counts(test.table))


def with_rival(run: HeldOutRun, rival: FittedEstimator, rows: Dataset, option: str) -> HeldOutRun:
    """Add another fitted model's predictions. `rows` hold the test rows, read by its schema."""
    count, numbers = rows.y.size // len(rows), rows.row_numbers
    assert numbers is not None
    if (rival.labels is None) != (run.predictor.labels is None):
        kinds = ("numbers", "classes")[:: 1 if rival.labels is None else -1]
        raise InputError("{}: that model predicts {}, and the new one {}.".format(option, *kinds))
    rows = rows.take(np.searchsorted(numbers, run.rows.row_numbers))  # type: ignore[arg-type]
    with prefixing_errors(option):
        predicted = list(zip(rival.classes(count), rival.by_target(rows), strict=True))
    names, targets = rival.names(count), []
    for outcomes in run.targets:
        at = names.index(outcomes.name) if outcomes.name in names else outcomes.target
        known, own = predicted[at]
        if known is not None and (positions(known, outcomes.labels or ()) < 0).all():
            raise InputError(
                f"{option}: that model has other classes: {_names(known.tolist())}, against "
                f"{_names(list(outcomes.labels or ()))}."
            )
        own = widened(own[outcomes.rows], known, outcomes.labels)
        targets.append(replace(outcomes, predicted=outcomes.predicted | {AGAINST: own}))
    warnings = run.warnings + [f"For the old model: {doubt}" for doubt in _doubts(rival, rows)]
    return replace(run, targets=targets, warnings=warnings, rival=rival)


def _doubts(predictor: FittedEstimator, test: Dataset) -> list[str]:
    """Warn of test rows that a fitted model was trained on, or that are unlike those."""
    if (model := predictor.model) is None:
        return []
    seen = audit.seen_row_warnings(model, predictor.provenance.sketch, test)
    return [*seen, *map(str, model.data_warnings(test.table))]


def _predicted(
    predictor: FittedEstimator, test: Dataset, baselines: Any, encoder: Any
) -> _Predictions:
    check_test_targets(predictor.estimator, test)
    models = [{NETWORK: outputs} for outputs in predictor.by_target(test)]
    for own, fitted in zip(models, baselines or (), strict=False):
        own |= fitted.predict(encoder, test.table)
    return list(zip(predictor.classes(len(models)), models, strict=True))


def _cross_fitted_baselines(
    test: Dataset, rows: Array, y: Array, predictor: FittedEstimator, labels: Any
) -> dict[str, Array]:
    """Predict each of `rows`, whose targets are `y`, by baselines fitted on the others."""
    data = replace(test.take(rows), y=y, groups=None, times=None)
    predicted: dict[str, Array] = {}
    for train, held in split_rows(data, labels is not None, None, 5, 0) if len(y) >= 5 else ():
        encoder = encoder_for(predictor.schema, (others := data.take(train)).table)
        baselines = _baselines(encoder, others, labels, predictor)
        for name, values in baselines.predict(encoder, data.table.take(held)).items():
            shape = len(test), *values.shape[1:]
            predicted.setdefault(name, np.zeros(shape))[rows[held]] = values
    return predicted


def _leaks(data: Dataset, predictor: FittedEstimator) -> list[str]:
    targets, found = _by_target(data, predictor), []
    for name, (rows, known) in zip(predictor.names(len(targets)), targets, strict=True):
        truth = rows.y if known is None else numbered(rows.y)
        leaks = audit.leak_warnings(rows.table, truth, known is not None) if len(rows) else []
        found += [f"For {quoted(name)}: {leak}" if len(targets) > 1 else leak for leak in leaks]
    return found


def _level_counts(*tables: Table) -> dict[str, int]:
    return {
        name: len({level for table in tables for level in table[name].values} - {None})
        for name, values in tables[0].columns.items()
        if isinstance(values, Objects)
    }


def check_test_targets(estimator: Any, test: Dataset) -> None:
    """Raise if the estimator's loss is undefined on these rows."""
    with prefixing_errors("The test rows cannot be scored"):
        loss_of(estimator).check(test.y if test.y.ndim == 1 else test.y[test.y == test.y])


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
    folds: list[_Predictions],
    bounds: list[Any],
    given_labels: Sequence[Any] | None,
    positive: int,
    predictor: FittedEstimator,
) -> tuple[list[Outcomes], list[str]]:
    """Pool the folds' predictions, target by target, and warn of any that no test row has."""
    units = None if test.groups is None else numbered(test.groups)
    if test.times is not None and (units is None or not units.any()):
        units = np.argsort(np.argsort(test.times, kind="stable")) * _TIME_BLOCKS // len(test)
    pooled_bounds = None if any(each is None for each in bounds) else np.concatenate(bounds)
    columns, targets, warnings = target_columns(test.y), [], []
    names, classes = predictor.names(len(columns)), predictor.classes(len(columns))
    for at, (rows, y) in enumerate(columns):
        if not len(rows):
            warnings.append(
                f"No test row has a value for {quoted(names[at])}, so it is not scored."
            )
            continue
        own, labels = [fold[at] for fold in folds], given_labels
        if labels is None and (known := classes[at]) is not None:
            labels = with_new_labels(known.tolist(), y)
        predicted = {}
        for model in own[0][1]:
            by_fold = [widened(each[model], known, labels) for known, each in own]
            predicted[model] = np.concatenate(by_fold)[rows]
        outcomes = Outcomes(
            y.astype(np.float64) if labels is None else positions(y, labels),
            predicted,
            labels,
            None if test.weights is None else test.weights[rows],
            None if units is None else units[rows],
            positive,
            predictor.class_weight is not None,
            predictor.loss,
            predictor.threshold(classes[at], labels, positive),
            None if pooled_bounds is None else pooled_bounds[rows, at],
        )
        name = names[at] if len(columns) > 1 else ""
        targets.append(replace(outcomes, target=at, name=name, rows=rows))
    return targets, warnings
