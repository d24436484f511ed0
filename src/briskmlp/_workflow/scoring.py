"""Splitting rows, fitting and scoring: the steps that `briskmlp train` and `evaluate` share."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _console as console
from .._evaluation.cross_validation import (
    Fit,
    HeldOutRun,
    Trained,
    TrainingSet,
    apply_fitted,
    check_test_targets,
    cross_validate,
    train_with_baselines,
    with_rival,
)
from .._evaluation.groups import likely_group
from .._evaluation.outcomes import label_text, positive_position, with_new_labels
from .._evaluation.predictor import FittedEstimator
from .._evaluation.provenance import Provenance
from .._evaluation.result import Evaluation, score
from .._evaluation.splits import split_rows
from .._evaluation.wording import METRIC_NAMES, metric_text
from .._messages import counted, quoted
from .._model.target import ClassTarget
from .._table.cells import RawTable
from .._table.columns import IgnoredColumn
from .._table.dataset import Dataset, group_keys
from .._table.schema import Schema
from .._table.table import Table
from .._training.source import RowSource
from .inputs import warn_of_each


@dataclass(frozen=True)
class Splitting:
    """How rows are to be held out, unless there are separate test rows."""

    test_size: float | None
    cv: int | None
    seed: int


@dataclass
class Holdouts:
    """The pairs of training and test rows on which a method is scored."""

    pairs: Iterable[tuple[TrainingSet, Dataset]]
    count: int
    labels: list[Any] | None  # the classes of all sides
    rows: dict[str, int]  # as in `Evaluation`
    description: str
    is_separate: bool  # the user chose the test rows
    everything: TrainingSet  # for a refit
    likely_group: "LikelyGroup | None" = None  # by which to score once more

    def check_for(self, estimator: Any) -> None:
        """Refuse test rows that the loss cannot score, before the time for training is spent."""
        for _, test in self.pairs if isinstance(self.pairs, list) else ():
            check_test_targets(estimator, test)


def all_labels(train: Dataset, test: Dataset, classifies: bool) -> list[Any] | None:
    """List the classes of both sides, if there is a single target of classes."""
    if not classifies or train.y.ndim > 1:
        return None
    return with_new_labels(ClassTarget.fit(train.y).labels.tolist(), test.y)


def folds_in_memory(
    schema: Schema, data: Dataset, test: Dataset | None, splitting: Splitting, classifies: bool
) -> Holdouts:
    def training_set(rows: Dataset) -> TrainingSet:
        return TrainingSet(RowSource.in_memory(schema, rows), rows, len(rows))

    labels, everything = all_labels(data, test or data, classifies), training_set(data)
    if test is not None:
        rows = {"train": len(data), "test": len(test)}
        text = "Trained on {} and scored on {:,} separate test rows."
        text = text.format(counted(len(data), "row"), len(test))
        return Holdouts([(everything, test)], 1, labels, rows, text, True, everything)
    split = split_rows(data, classifies, splitting.test_size, splitting.cv, splitting.seed)
    warn_of_each(split.warnings)
    pairs: Any = ((training_set(data.take(train)), data.take(held)) for train, held in split)
    pairs = list(pairs) if len(split) == 1 else pairs  # many would each hold a copy of the rows
    return Holdouts(pairs, len(split), labels, split.rows, split.description, False, everything)


@dataclass(frozen=True)
class Scored:
    """An evaluation, the predictions behind it, and the model to keep."""

    evaluation: Evaluation
    run: HeldOutRun
    kept: Trained | None = None  # the model to keep, with its baselines

    @property
    def names(self) -> list[str]:
        """The model's columns and classes, which a shared message may quote."""
        models, targets = filter(None, (self.run.predictor, self.run.rival)), self.run.targets
        columns = (column.name for model in models for column in model.schema.columns)
        labels = (label_text(label) for own in targets for label in own.labels or ())
        return [*columns, *labels, *self.run.predictor.names(self.run.rows.y[0:1].size)]

    def with_warnings(self, texts: Iterable[str]) -> "Scored":
        return replace(self, evaluation=replace(self.evaluation, warnings=tuple(texts)))

    def against(self, rival: FittedEstimator, rows: Dataset, option: str) -> "Scored":
        """Score again beside another fitted model, for which `rows` are the test rows."""
        run, before = with_rival(self.run, rival, rows, option), self.evaluation
        after = score(run.targets, before.rows["train"], before.split, run.warnings)
        warn_of_each(text for text in after.warnings if text not in before.warnings)
        after = replace(after, rows=before.rows, model=before.model, refit=before.refit)
        return replace(self, evaluation=after, run=run)

    def provenance(self) -> Provenance:
        """What the kept model's file should record."""
        assert self.kept
        return Provenance(
            positive=self.evaluation.positive,
            rows=self.kept.rows,
            state="refit" if self.evaluation.refit else "scored",
            evaluation=self.evaluation.to_dict(),
            baselines=self.kept.baselines,
        )


def fit_and_score(fit: Fit, folds: Holdouts, positive: Any, option: str, refit: bool) -> Scored:
    """Score a method on the folds. `option` is the parameter or flag that gave `positive`."""
    position = positive_position(positive, folds.labels, option)
    run = cross_validate(fit, folds.pairs, folds.labels, position)
    assert run.trained
    text, doubts = folds.description, run.warnings
    sample = max(own.rows for own in run.trained.baselines)
    if sample < run.trained.rows and run.rows.y.ndim == 1:
        text += f" To save memory, the baselines were fitted on a sample of {sample:,}."
    if folds.is_separate:
        doubts = doubts + _separation_warnings(*next(iter(folds.pairs)), run.trained)
    kept = run.trained if folds.count == 1 else None
    if refit:
        kept = train_with_baselines(fit, folds.everything, np.zeros(0, np.uint64))
    evaluation = score(run.targets, None, text, doubts)
    warn_of_each(evaluation.warnings)
    if folds.likely_group:
        warn_of_each([folds.likely_group.warning(fit, evaluation)])
    model = kept and kept.predictor.estimator
    return Scored(replace(evaluation, rows=dict(folds.rows), model=model, refit=refit), run, kept)


@dataclass(frozen=True)
class LikelyGroup:
    """A column that seems to group the rows, and the rows as a split by it would have them."""

    name: str
    schema: Schema
    data: Dataset
    splitting: Splitting

    @classmethod
    def among(
        cls, raw: RawTable, schema: Schema, data: Dataset, classifies: bool, splitting: Splitting
    ) -> "LikelyGroup | None":
        """Find such a column among rows that are to be split at random. `raw` holds their cells."""
        if (name := likely_group(raw, schema, data, classifies)) is None:
            return None
        columns = (IgnoredColumn(name) if c.name == name else c for c in schema.columns)
        others = {other: values for other, values in data.table.columns.items() if other != name}
        data = replace(data, table=Table(others, len(data)), groups=group_keys(raw[name]))
        return cls(name, replace(schema, columns=tuple(columns)), data, replace(splitting, cv=None))

    def warning(self, fit: Fit, at_random: Evaluation) -> str:
        """Train once more, holding out whole groups, and set that score beside the random one."""
        metric, classifies, scores = at_random.judged_by, at_random.task == "classification", ""
        console.note(f"Scoring by {quoted(self.name)} too, as it seems to hold groups.")
        # Another's estimator may refuse the new levels that such a split brings.
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):
            folds = folds_in_memory(self.schema, self.data, None, self.splitting, classifies)
            run = cross_validate(fit, folds.pairs, folds.labels, 1)
            by_group = metric_text(metric, score(run.targets, None, "").metrics[metric])
            scores = (
                f" The {METRIC_NAMES[metric]} is {metric_text(metric, at_random.metrics[metric])} "
                f"at random, and {by_group} with whole groups held out of "
                f"{counted(len(self.data), 'row')}."
            )
        return (
            f"Column {quoted(self.name)} seems to group the rows, and the random split puts rows "
            f"of one group on both sides.{scores} If the model is for groups that it has not seen, "
            f"pass groups={quoted(self.name)}."
        )


def score_fitted(predictor: FittedEstimator, test: Dataset, positive: Any, option: str) -> Scored:
    """Score a model as it is. `option` is the parameter or flag that gave `positive`."""
    provenance, position = predictor.provenance, predictor.positive_position(positive, option)
    if provenance.baselines and provenance.baselines[0].metric != predictor.loss.metric:
        provenance = replace(provenance, baselines=None)  # early files' are for the squared error
    run = apply_fitted(replace(predictor, provenance=provenance), test, position)
    has_sketch = provenance.sketch or (predictor.model and predictor.model.sketch)
    caveat = "" if has_sketch else ", which the model must not have been trained on"
    source = "The model carries no baselines, so they were cross-validated on these rows."
    if provenance.baselines:
        source = "The baselines were fitted on the model's own training rows."
    text = f"Scored on {counted(len(test), 'row')}{caveat}. {source}"
    evaluation = score(run.targets, provenance.rows, text, run.warnings)
    warn_of_each(evaluation.warnings)
    return Scored(replace(evaluation, model=predictor.estimator), run)


def _separation_warnings(training: TrainingSet, test: Dataset, trained: Trained) -> list[str]:
    """Warn where the user's own test rows are unlike the training rows, or overlap them."""
    train, data_warnings = training.sample, trained.encoder.data_warnings(test.table)
    found = [f"Among the test rows: {each}" for each in (*test.table.data_warnings, *data_warnings)]
    has_groups = train.groups is not None and test.groups is not None
    if has_groups and (shared := int(np.isin(test.groups, train.groups).sum())):  # type: ignore[arg-type]
        found.append(f"Training has seen the group of {counted(shared, 'test row')}.")
    if train.times is not None and test.times is not None:
        early = counted(count := int(np.sum(test.times <= train.times.max())), "test row")
        found += [f"Training reaches up to or past {early} in time."] * bool(count)
    return found
