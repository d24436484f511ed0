"""Everything that a report shows, computed from a finished evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._table.columns import Column
from .._table.disclosure import FEWEST_ROWS, outer_range
from .cross_validation import HeldOutRun, Side
from .curves import ClassCurves, Dots, Timeline, class_curves, dots, timeline
from .examples import Example, explained_rows
from .importance import Inspection, inspect_model
from .outcomes import Outcomes
from .result import Evaluation
from .tables import ClassTables, ValueTables, class_tables, value_tables

_MOST_DETAILED_TARGETS = 20
_WEEK = 7 * 86_400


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

    def figures(self, with_charts: bool = True) -> dict[str, Any]:
        """Give what the page adds to the evaluation, as plain data. Charts have many points."""
        subject, each = self.subject, {own.name: own.figures(with_charts) for own in self.targets}
        found: dict[str, Any] = {"targets": each} if self.evaluation.targets else each.popitem()[1]
        columns = [
            {"name": column.name, "kind": column.kind, "missing": missing, "reason": column.reason}
            for column, missing in self.columns
        ]
        found["data"] = {"rows": subject.rows, "columns": columns, "notes": list(subject.notes)}
        found["folds"] = self.folds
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
    are_dates = subject.time is not None and subject.time.kind == "datetime"
    detailed = replace(run, targets=run.targets[:_MOST_DETAILED_TARGETS])

    def of_target(own: Outcomes, inspection: Inspection) -> TargetFindings:
        times = run.rows.times
        return TargetFindings(
            own.name if evaluation.targets else subject.target,
            evaluation.targets.get(own.name, evaluation),
            value_tables(own) if own.labels is None else class_tables(own),
            dots(own) if own.labels is None else class_curves(own),
            None if times is None else timeline(own, times[own.rows], are_dates),
            inspection,
            explained_rows(run, own),
            own.weights is not None,
            own.positive,
        )

    def of_side(side: Side) -> dict[str, Any]:
        period = None if side.times is None else _period(side.times, are_dates)
        return {"rows": side.rows, "seen": side.seen, "groups": side.groups, "period": period}

    targets = list(map(of_target, detailed.targets, inspect_model(detailed)))
    folds = [
        {name: of_side(side) for name, side in zip(("train", "test"), pair, strict=True) if side}
        for pair in run.sides
    ]
    columns = [(column, subject.missing.get(column.name)) for column in run.schema.columns]
    return Findings(subject, evaluation, run, targets, folds, columns)


def _period(times: Array, are_dates: bool) -> list[str]:
    """Write the first and the last time. A date is a day, or a month if few rows lie near it."""
    times = np.sort(times)
    if times.dtype == object:
        return list(times[[0, -1]])
    if not are_dates:
        return [f"{end:.12g}" for end in outer_range(times)]
    runs = times[:FEWEST_ROWS], times[::-1][:FEWEST_ROWS]
    units = ("D" if np.ptp(run) <= _WEEK else "M" for run in runs)
    return [
        str(run[0].astype("M8[s]").astype(f"M8[{u}]")) for run, u in zip(runs, units, strict=True)
    ]
