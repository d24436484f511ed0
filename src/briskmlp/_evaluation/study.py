"""A whole evaluation of a way to make a model: split, fit, score and, if asked, fit again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._messages import counted
from .._model.target import ClassTarget
from .._table.conversion import typed_frame
from .audit import sketch_of
from .contest import Contest, Entrants, Method, fit_entrants, hold_contest, try_fitted
from .dataset import Dataset
from .outcomes import positive_position, with_new_labels
from .predictor import Predictor
from .provenance import Provenance
from .result import Evaluation, score
from .splits import Split


@dataclass(frozen=True)
class Study:
    evaluation: Evaluation
    contest: Contest
    #: The model to keep, with its baselines.
    kept: Entrants | None = None

    def provenance(self) -> Provenance:
        """What the kept model's file should record."""
        assert self.kept
        return Provenance(
            positive=self.evaluation.positive,
            rows=len(self.kept.hashes),
            state="refit" if self.evaluation.refit else "scored",
            evaluation=self.evaluation.to_dict(),
            baselines=self.kept.baselines,
            sketch=sketch_of(self.kept.hashes),
        )


def all_labels(data: Dataset, test: Dataset | None) -> list[Any]:
    labels = ClassTarget.fit(data.y).labels.tolist()
    return labels if test is None else with_new_labels(labels, test.y)


def conduct(
    method: Method,
    data: Dataset,
    held_out: Split | Dataset,
    labels: Sequence[Any] | None,
    positive: int,
) -> Study:
    """`held_out` is a split of `data`, or separate test rows."""
    if isinstance(held_out, Dataset):
        contest = hold_contest(method, [(data, held_out)], labels, positive)
        rows, warnings = len(data), _separation_warnings(data, held_out, contest)
        text = (
            f"Trained on {counted(rows, 'row')} and scored on {len(held_out):,} separate test rows."
        )
    else:
        folds = ((data.take(train), data.take(test)) for train, test in held_out)
        contest = hold_contest(method, folds, labels, positive)
        rows = len(data) - (len(contest.test) if len(held_out) == 1 else 0)
        text, warnings = held_out.description, []
    assert contest.entrants
    if (sample := contest.entrants.baselines.rows) < len(contest.entrants.hashes):
        text += f" To save memory, the linear baseline was fitted on a sample of {sample:,}."
    evaluation = score(contest.outcomes, rows, text, contest.warnings + warnings)
    if isinstance(held_out, Split) and len(held_out) > 1:
        return Study(evaluation, contest)
    return Study(replace(evaluation, model=contest.predictor.estimator), contest, contest.entrants)


def refitted(study: Study, method: Method, data: Dataset) -> Study:
    entrants = fit_entrants(method, data, method.infer(data.frame))
    evaluation = replace(study.evaluation, model=entrants.predictor.estimator, refit=True)
    return Study(evaluation, study.contest, entrants)


def study_fitted(
    predictor: Predictor, test: Dataset, provenance: Provenance, positive: Any, option: str
) -> Study:
    """Score a model as it is. `option` is the parameter or flag that gave `positive`."""
    labels = None if predictor.labels is None else predictor.labels.tolist()
    positive = provenance.positive_of(labels) if positive is None else positive
    position = positive_position(positive, labels, option)
    contest, source = try_fitted(predictor, test, provenance, position)
    caveat = "" if provenance.sketch else ", which the model must not have been trained on"
    text = f"Scored on {counted(len(test), 'row')}{caveat}. {source}"
    evaluation = score(contest.outcomes, provenance.rows, text, contest.warnings)
    return Study(replace(evaluation, model=predictor.estimator), contest)


def _separation_warnings(train: Dataset, test: Dataset, contest: Contest) -> list[str]:
    """Test rows that the user chose may not be as separate, or as like the rest, as they seem."""
    assert contest.entrants
    surprises = contest.entrants.encoder.surprises(typed_frame(test.frame, contest.columns))
    warnings = [f"Among the test rows: {surprise}" for surprise in surprises]
    if train.groups is not None and test.groups is not None:
        known = set(train.groups.tolist())
        if shared := sum(group in known for group in test.groups.tolist()):
            warnings.append(f"Training has seen the group of {counted(shared, 'test row')}.")
    if train.times is not None and test.times is not None:
        early = int(np.sum(test.times <= train.times.max()))
        if early:
            warnings.append(f"Training reaches up to or past {counted(early, 'test row')} in time.")
    return warnings
