"""Everything that a report shows, computed from a finished evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._table.columns import Column
from .cross_validation import HeldOutRun
from .curves import ClassViews, ValueViews, class_views, value_views
from .importance import Inspection, inspect_model
from .result import Evaluation


@dataclass(frozen=True)
class Subject:
    """What the evaluation was about."""

    target: str
    source: str  # the data's name; may be empty
    rows: int
    missing: Mapping[str, int]  # by column, in those rows
    notes: Sequence[str] = ()  # on how the file was read
    kept_model: str = ""  # a sentence on what was saved


@dataclass(frozen=True)
class Findings:
    subject: Subject
    evaluation: Evaluation
    views: ClassViews | ValueViews
    inspection: Inspection
    columns: list[tuple[Column, int | None]]  # each with its number of missing values
    estimator: object  # the scored one, for its learning curves
    weighted: bool


def findings_of(evaluation: Evaluation, run: HeldOutRun, subject: Subject) -> Findings:
    outcomes = run.outcomes
    return Findings(
        subject,
        evaluation,
        value_views(outcomes) if outcomes.labels is None else class_views(outcomes),
        inspect_model(run),
        [(column, subject.missing.get(column.name)) for column in run.schema.columns],
        run.predictor.estimator,
        outcomes.weights is not None,
    )
