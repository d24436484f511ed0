"""Everything that a report shows, computed from a finished evaluation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from .._table.columns import Column
from .._table.times import span_of
from .cross_validation import HeldOutRun, Side
from .curves import ClassCurves, Dots, Timeline, class_curves, dots, timeline
from .drift import measure_drift
from .examples import Example, explained_rows
from .importance import Inspection, inspect_model
from .outcomes import Outcomes
from .result import Evaluation
from .tables import ClassTables, ValueTables, class_tables, value_tables

_MOST_DETAILED_TARGETS = 20


@dataclass(frozen=True)
class Subject:
    """What an evaluation was about. Files are named without their folders."""

    target: str
    source: str  # the data's name; may be empty
    rows: int
    missing: Mapping[str, int]  # by column, in those rows
    notes: Sequence[str] = ()  # on how the file was read
    kept_model: str = ""  # a sentence on what was saved
    model_file: str | None = None
    test_file: str | None = None
    rival_file: str | None = None
    group: str | None = None
    time: Column | None = None


@dataclass(frozen=True)
class TargetFindings:
    """The tables, charts and explanations of one target."""

    name: str
    evaluation: Evaluation
    tables: ClassTables | ValueTables
    curves: ClassCurves | Dots
    timeline: Timeline | None
    inspection: Inspection
    examples: list[Example]
    weighted: bool
    positive: int  # the position of that class

    def figures(self, with_charts: bool) -> dict[str, Any]:
        inspection = _plain(self.inspection)
        effects = [each | {"column": each["column"]["name"]} for each in inspection.pop("effects")]
        found = _plain(self.tables) | {
            "weighted": self.weighted,
            "importance": inspection,
            "explained_rows": _plain(self.examples),
            "over_time": _plain(self.timeline),
        }
        return found | (
            {"charts": _plain(self.curves) | {"effects": effects}} if with_charts else {}
        )


@dataclass(frozen=True)
class Findings:
    subject: Subject
    evaluation: Evaluation
    run: HeldOutRun
    targets: list[TargetFindings]  # of very many, the first few
    #: For each fold, its "train" rows if they are at hand, and its "test" rows.
    folds: list[dict[str, dict[str, Any]]]
    columns: list[tuple[Column, int | None]]  # each with its number of missing values
    drift: dict[str, Any] | None  # of the last fold's test rows, for a tabular model

    def figures(self, with_charts: bool = True) -> dict[str, Any]:
        """Give what the page adds to the evaluation, as plain data. Charts have many points."""
        subject, each = self.subject, {own.name: own.figures(with_charts) for own in self.targets}
        found: dict[str, Any] = {"targets": each} if self.evaluation.targets else each.popitem()[1]
        columns = [
            {"name": column.name, "kind": column.kind, "missing": missing, "reason": column.reason}
            for column, missing in self.columns
        ]
        found["data"] = {"rows": subject.rows, "columns": columns, "notes": list(subject.notes)}
        found |= {"folds": self.folds, "drift": self.drift}
        for name in ("loss_curve", "validation_loss_curve") if with_charts else ():
            curve = getattr(self.run.predictor.estimator, f"{name}_", None)
            found.setdefault("charts", {})[name] = _plain(curve)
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
    """Compute a report's figures, pooled over the folds."""
    time, times = subject.time, run.rows.times
    detailed = replace(run, targets=run.targets[:_MOST_DETAILED_TARGETS])

    def shown(moment: float) -> Any:
        """Give a time as its column has it: a datetime, a period's name or a number."""
        if time is None or time.kind != "categorical":
            return (
                np.datetime64(int(moment), "s").item()
                if time and time.kind == "datetime"
                else moment
            )
        # A period is its digits as a number, and all of a column's have one layout.
        digits, periods = iter(number := f"{moment:.0f}"), run.test.table.columns.get(time.name)
        layout = next(filter(None, getattr(periods, "values", ())), number)
        return re.sub("[0-9]", lambda _: next(digits, "0"), layout)

    def of_target(own: Outcomes, inspection: Inspection) -> TargetFindings:
        return TargetFindings(
            own.name if evaluation.targets else subject.target,
            evaluation.targets.get(own.name, evaluation),
            value_tables(own) if own.labels is None else class_tables(own),
            dots(own) if own.labels is None else class_curves(own),
            None if times is None else timeline(own, times[own.rows], shown),
            inspection,
            explained_rows(run, own),
            own.weights is not None,
            own.positive,
        )

    def of_side(side: Side) -> dict[str, Any]:
        period = span_of(side.times, time)
        if period is None and side.times is not None:
            period = str(shown(side.times.min())), str(shown(side.times.max()))
        return {"rows": side.rows, "seen": side.seen, "groups": side.groups, "period": period}

    targets = list(map(of_target, detailed.targets, inspect_model(detailed)))
    folds = [
        {name: of_side(side) for name, side in zip(("train", "test"), pair, strict=True) if side}
        for pair in run.sides
    ]
    columns = [(column, subject.missing.get(column.name)) for column in run.schema.columns]
    return Findings(subject, evaluation, run, targets, folds, columns, _drift(run))


def _drift(run: HeldOutRun) -> dict[str, Any] | None:
    """Sum up how the last fold's test rows differ from the rows that its model was trained on."""
    if not (run.predictor.model and run.schema.used):
        return None
    found = measure_drift(run.predictor.model, [run.test.table], run.predictor.provenance.rows)
    changes = [{"column": c.name, "change": c.description} for c in found.columns if c.drifted]
    return {"rows": found.rows, "drifted": changes, "predictions": str(found.predictions)}
