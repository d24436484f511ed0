"""Everything that a report shows, computed from a finished evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from .._table.columns import Column
from .contest import Contest
from .curves import ClassViews, ValueViews, class_views, value_views
from .gaps import missing_count
from .importance import Reliance, reliance
from .result import Evaluation


@dataclass(frozen=True)
class Subject:
    """What the evaluation was about."""

    target: str
    source: str  # the data's name; may be empty
    frame: pl.DataFrame
    notes: Sequence[str] = ()  # on how the file was read
    kept_model: str = ""  # a sentence on what was saved


@dataclass(frozen=True)
class Findings:
    subject: Subject
    evaluation: Evaluation
    views: ClassViews | ValueViews
    reliance: Reliance
    columns: list[tuple[Column, int | None]]  # each with its number of missing values
    estimator: object  # the scored one, for its learning curves
    weighted: bool


def findings_of(evaluation: Evaluation, contest: Contest, subject: Subject) -> Findings:
    outcomes = contest.outcomes
    return Findings(
        subject,
        evaluation,
        value_views(outcomes) if outcomes.labels is None else class_views(outcomes),
        reliance(contest),
        [(column, missing_count(subject.frame, column)) for column in contest.columns],
        contest.predictor.estimator,
        outcomes.weights is not None,
    )
