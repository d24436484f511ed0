"""`evaluate`: the workflow of `briskmlp train`, for any estimator and a table in Python."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._atomic import check_writable
from .._errors import DataWarning, InputError, prefixing_errors
from .._estimators.tabular.base import BaseTabular, settings_of
from .._estimators.tabular.columns import schema_for, warn_of_ignored
from .._evaluation.cross_validation import TrainingSet
from .._evaluation.findings import Subject, findings_of
from .._evaluation.predictor import FittedEstimator
from .._evaluation.provenance import Provenance
from .._evaluation.result import Evaluation
from .._messages import Redactor
from .._table.dataset import Dataset
from .._table.inference import infer_schema
from .._table.outliers import Extremes
from .._table.schema import Schema
from .arguments import EvaluatedRows, check_choices, given_rows, remembered_roles
from .inputs import missing_counts, warn_of_each
from .scoring import LikelyGroup, Scored, Splitting, fit_and_score, folds_in_memory, score_fitted


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    test: tuple[Any, Any] | None = None,
    test_size: float | None = None,
    cv: int | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    positive: Any = None,
    refit: bool = False,
    against: Any = None,
    random_state: Any = 0,
    report: str | os.PathLike[str] | bool | None = None,
) -> Evaluation:
    """Score a model on rows it has not seen, beside a constant and a linear or logistic baseline.

    A fitted model is scored as it is, on all of X. An unfitted one, or any model given with
    `test`, `test_size`, `cv` or `refit`, is cloned, and the clones see training rows only.
    `model` itself is never changed. Warnings are raised, and also kept in the result.

    Parameters
    ----------
    model : estimator
        Any scikit-learn regressor, or classifier with `predict_proba`, for one target.
    X : data frame or array of shape (n_samples, n_features)
    y : array-like of shape (n_samples,) or (n_samples, n_targets), or names of columns of X
    test : (X_test, y_test), default=None
        Rows to score on, instead of a part of X.
    test_size : float, default=None
        The share of X to score on; 0.2 if neither `test` nor `cv` is given.
    cv : int, default=None
        Score every row, in this many folds.
    groups : array-like or column name, default=None
        Rows with the same value stay on one side of the split.
    time : array-like or column name, default=None
        Train on earlier rows and score on later ones; with `groups`, on those of other groups.
        Without either, a fitted tabular model's own columns of times and groups are used.
    sample_weight : array-like or column name, default=None
        How much each row counts, in training and in the scores.
    positive : label, default=None
        Of two classes, the one that the report looks for. By default the second.
    refit : bool, default=False
        After scoring, train on all of X and return that model.
    against : fitted estimator, default=None
        The model in service. It predicts the same test rows, as it is, and the result's
        `comparison["against"]` says whether `model` is "better", "unclear" or "worse".
    random_state : int, RandomState or None, default=0
        For the split. The model keeps its own.
    report : str, path-like or bool, default=None
        Make an HTML report, and write it to this path. It is also the result's `report`, which a
        notebook shows inline; True makes it for that alone.

    Returns
    -------
    evaluation : Evaluation
        With `metrics`, `baselines`, `intervals`, `verdict`, `warnings` and `model`. Print it.
    """
    choices = {"test": test, "test_size": test_size, "cv": cv}
    check_choices(model, {name: value for name, value in choices.items() if value is not None})
    path = None if isinstance(report, bool) else report
    if path is not None:
        check_writable(path, "report")
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    seed = random_state if isinstance(random_state, int) else seed  # as --seed splits
    roles = sample_weight, *remembered_roles(model, X, groups, time)
    splitting = Splitting(test_size, cv, seed)
    with _recorded_warnings() as raised:
        rows = given_rows(model, X, y, *roles)
        rival = None if against is None else _rival(against, test or (X, y), roles, test is None)
        if _is_fitted(model) and not (test or test_size or cv or refit):
            scored = score_fitted(*_as_it_is(model, rows), positive, "positive")
        else:
            scored = _fit_and_score(model, rows, roles, test, splitting, positive, refit)
        if rival:
            scored = scored.against(*rival, "against")
    name = ", ".join(scored.evaluation.targets or rows.targets) or "the target"
    redact = Redactor([name, *scored.names])
    texts = (str(each.message) for each in raised if issubclass(each.category, UserWarning))
    scored = scored.with_warnings(dict.fromkeys(map(redact, texts)))
    if scored.kept and scored.kept.predictor.model:
        scored.provenance().attach_to(scored.evaluation.model)
    if not report:
        return scored.evaluation
    from .._report.page import report_of  # late, as it brings matplotlib

    missing = missing_counts(rows.raw, scored.run.schema)
    times = rows.time_column(scored.run.schema)
    subject = Subject(name, "", rows.raw.height, missing, group=rows.group, time=times)
    page = report_of(findings_of(scored.evaluation, scored.run, subject))
    if path is not None:
        page.save(path)
    return replace(scored.evaluation, report=page)


@contextmanager
def _recorded_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Record the block's warnings, whatever the caller's filters, and then raise each once."""
    raised: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always", DataWarning)
            yield raised
    finally:
        for text, category in dict.fromkeys((str(w.message), w.category) for w in raised):
            warnings.warn(text, category, stacklevel=4)


def _as_it_is(model: Any, rows: EvaluatedRows) -> tuple[FittedEstimator, Dataset]:
    schema = model._model.schema if isinstance(model, BaseTabular) else _schema(model, rows)
    predictor = FittedEstimator(model, schema, rows.X, target_names=rows.targets)
    return replace(predictor, provenance=Provenance.of(model)), rows.read_by(schema)


def _rival(
    model: Any, test: tuple[Any, Any], roles: tuple[Any, ...], has_roles: bool
) -> tuple[FittedEstimator, Dataset]:
    """Read the test rows for the model to compare with, before any time is spent on training."""
    weights, groups, _ = (role if has_roles or isinstance(role, str) else None for role in roles)
    # A tabular model finds its columns by name, and the groups may be one of them.
    groups = None if isinstance(model, BaseTabular) else groups
    with prefixing_errors("against"):
        check_choices(model, {})
        if not _is_fitted(model):
            raise InputError("it must be fitted, as it is scored as it is. Fit or load it first.")
        return _as_it_is(model, given_rows(model, *test, weights, groups))


def _fit_and_score(
    model: Any,
    rows: EvaluatedRows,
    roles: tuple[Any, ...],
    test: tuple[Any, Any] | None,
    splitting: Splitting,
    positive: Any,
    refit: bool,
) -> Scored:
    """Score clones of a model. `roles` (weights, groups, times) carry over to `test` as names."""
    schema, classifies = _schema(model, rows), is_classifier(model)
    data = rows.read_by(schema)
    warn_of_each(Extremes.of(data, classifies).warnings())
    with prefixing_errors("The test rows cannot be used"):
        names = (role if isinstance(role, str) else None for role in roles)
        other = rows if test is None else given_rows(model, *test, *names)
        separate = None if test is None else other.read_by(schema)
    folds = folds_in_memory(schema, data, separate, splitting, classifies)
    folds.check_for(model)
    if test is None and data.groups is None and data.times is None:
        folds.likely_group = LikelyGroup.among(rows.raw, schema, data, classifies, splitting)
    return fit_and_score(partial(_fit, model, rows, other.X), folds, positive, "positive", refit)


def _schema(model: Any, rows: EvaluatedRows) -> Schema:
    if not isinstance(model, BaseTabular):
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # it is the baselines'
            return infer_schema(rows.raw)
    settings_of(model)
    warn_of_ignored(schema := schema_for(model, rows.raw, time=rows.time))
    return schema


def _fit(model: Any, given: EvaluatedRows, X_test: Any, train: TrainingSet) -> FittedEstimator:
    estimator, rows, X = clone(model), train.sample, given.X
    if isinstance(estimator, BaseTabular):
        estimator.fit(given.named_in(train.source), None)
    elif rows.weights is None:
        estimator.fit(_safe_indexing(X, rows.row_numbers), rows.y)
    elif has_fit_parameter(estimator, "sample_weight"):
        estimator.fit(_safe_indexing(X, rows.row_numbers), rows.y, sample_weight=rows.weights)
    else:
        raise InputError(f"{type(model).__name__}.fit takes no sample_weight.")
    return FittedEstimator(estimator, train.source.schema, X_test, target_names=given.targets)


def _is_fitted(model: Any) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True
