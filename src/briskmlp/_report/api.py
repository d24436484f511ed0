"""`evaluate`, which stands above both the evaluation and its report."""

import os
import warnings
from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._errors import DataWarning, InputError
from .._estimators.tabular.base import BaseTabular
from .._evaluation.arguments import check_choices, dataset_of, method_of
from .._evaluation.findings import Subject, findings_of
from .._evaluation.outcomes import positive_position
from .._evaluation.predictor import Predictor
from .._evaluation.provenance import Provenance
from .._evaluation.result import Evaluation
from .._evaluation.splits import split_rows
from .._evaluation.study import all_labels, conduct, refitted, study_fitted
from .._table.frames import has_names
from .paths import check_writable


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
    random_state: Any = 0,
    report: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Score a model on rows it has not seen, beside a constant and a linear or logistic baseline.

    A fitted model is scored as it is, on all of X. An unfitted one, or any model given with
    `test`, `test_size`, `cv` or `refit`, is cloned, and the clones see training rows only.
    `model` itself is never changed. Signs of leakage are raised as DataWarning.

    Parameters
    ----------
    model : estimator
        Any scikit-learn regressor, or classifier with `predict_proba`, for one target.
    X : data frame or array of shape (n_samples, n_features)
    y : array-like of shape (n_samples,), or the name of a column of X
    test : (X_test, y_test), default=None
        Rows to score on, instead of a part of X.
    test_size : float, default=None
        The share of X to score on; 0.2 if neither `test` nor `cv` is given.
    cv : int, default=None
        Score every row, in this many folds.
    groups : array-like or column name, default=None
        Rows with the same value stay on one side of the split.
    time : array-like or column name, default=None
        Train on earlier rows and score on later ones.
    sample_weight : array-like or column name, default=None
        How much each row counts, in training and in the scores.
    positive : label, default=None
        Of two classes, the one that the report looks for. By default the second.
    refit : bool, default=False
        After scoring, train on all of X and return that model.
    random_state : int, RandomState or None, default=0
        For the split. The model keeps its own.
    report : str or path-like, default=None
        Write an HTML report here.

    Returns
    -------
    evaluation : Evaluation
        With `metrics`, `baselines`, `intervals`, `verdict`, `warnings` and `model`. Print it.
    """
    choices = {"test": test, "test_size": test_size, "cv": cv, "groups": groups, "time": time}
    check_choices(model, {name: value for name, value in choices.items() if value is not None})
    if report is not None:
        check_writable(report, "report")
    roles = (sample_weight, groups, time)
    data = dataset_of(model, X, y, *roles)
    if _is_fitted(model) and not (test or test_size or cv or refit):
        provenance = Provenance()
        if isinstance(model, BaseTabular):
            provenance = Provenance.of(model)
            features = data.frame if has_names(X) else data.frame.to_numpy()
            data = replace(data, frame=model._typed(features))
        study = study_fitted(Predictor(model, data.given), data, provenance, positive, "positive")
    else:
        separate = None
        if test is not None:
            separate = _separate_rows(model, test, roles)
        labels = all_labels(data, separate) if is_classifier(model) else None
        seed = int(check_random_state(random_state).randint(2**31 - 1))
        seed = random_state if isinstance(random_state, int) else seed  # as --seed splits
        held_out = separate or split_rows(data, labels is not None, test_size, cv, seed)
        method = method_of(model, X)
        position = positive_position(positive, labels, "positive")
        study = conduct(method, data, held_out, labels, position)
        study = refitted(study, method, data) if refit else study
        if study.kept and study.kept.predictor.is_tabular:
            study.provenance().attach_to(study.evaluation.model)
    for warning in study.evaluation.warnings:
        warnings.warn(warning, DataWarning, stacklevel=2)
    if report is not None:
        from .page import write_report

        name = y if isinstance(y, str) else getattr(y, "name", None) or "the target"
        subject = Subject(str(name), "", data.frame)
        write_report(findings_of(study.evaluation, study.contest, subject), report)
    return study.evaluation


def _is_fitted(model: Any) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _separate_rows(model: Any, test: tuple[Any, Any], roles: tuple[Any, ...]) -> Any:
    """Weights, groups and times carry over to the test rows only as column names."""
    try:
        return dataset_of(
            model, *test, *(role if isinstance(role, str) else None for role in roles)
        )
    except InputError as error:
        raise InputError(f"The test rows cannot be used: {error}") from None
