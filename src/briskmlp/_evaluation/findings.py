"""Everything that a report shows, computed from a finished evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np

from .._table.columns import Column
from .cross_validation import HeldOutRun
from .curves import ClassCurves, Dots, class_curves, dots
from .examples import Example, explained_rows
from .importance import Inspection, inspect_model
from .result import Evaluation
from .tables import ClassTables, ValueTables, class_tables, value_tables


@dataclass(frozen=True)
class Subject:
    """What the evaluation was about."""

    target: str
    source: str  # the data's name; may be empty
    rows: int
    missing: Mapping[str, int]  # by column, in those rows
    notes: Sequence[str] = ()  # on how the file was read
    kept_model: str = ""  # a sentence on what was saved
    model_file: str | None = None


@dataclass(frozen=True)
class Findings:
    subject: Subject
    evaluation: Evaluation
    tables: ClassTables | ValueTables
    curves: ClassCurves | Dots
    inspection: Inspection
    examples: list[Example]
    columns: list[tuple[Column, int | None]]  # each with its number of missing values
    estimator: Any  # the scored one, for its learning curves
    weighted: bool
    positive: int  # the position of that class

    def figures(self, with_charts: bool = True) -> dict[str, Any]:
        """What the page adds to the evaluation, as plain data. Charts have many points."""
        inspection, subject = _plain(self.inspection), self.subject
        effects = [each | {"column": each["column"]["name"]} for each in inspection.pop("effects")]
        columns = [
            {"name": column.name, "kind": column.kind, "missing": missing, "reason": column.reason}
            for column, missing in self.columns
        ]
        found = _plain(self.tables) | {
            "weighted": self.weighted,
            "importance": inspection,
            "explained_rows": _plain(self.examples),
            "data": {"rows": subject.rows, "columns": columns, "notes": list(subject.notes)},
        }
        if with_charts:
            names = ("loss_curve", "validation_loss_curve")
            learning = {name: getattr(self.estimator, f"{name}_", None) for name in names}
            found["charts"] = _plain(self.curves) | _plain(learning) | {"effects": effects}
        return found


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.isoformat() if hasattr(value, "isoformat") else value


def findings_of(evaluation: Evaluation, run: HeldOutRun, subject: Subject) -> Findings:
    outcomes = run.outcomes
    return Findings(
        subject,
        evaluation,
        value_tables(outcomes) if outcomes.labels is None else class_tables(outcomes),
        dots(outcomes) if outcomes.labels is None else class_curves(outcomes),
        inspect_model(run),
        explained_rows(run),
        [(column, subject.missing.get(column.name)) for column in run.schema.columns],
        run.predictor.estimator,
        outcomes.weights is not None,
        outcomes.positive,
    )
