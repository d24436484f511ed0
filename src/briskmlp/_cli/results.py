"""Showing an evaluation: in the terminal, as JSON and as a report."""

from pathlib import Path

from .._evaluation.findings import Subject, findings_of
from .._files.reading import FileCells
from .._messages import quoted
from .._workflow.inputs import missing_counts, notes_on
from .._workflow.scoring import Scored
from . import console


def kept_model(scored: Scored, path: str | None) -> str:
    """A sentence on whether the saved model is the scored one."""
    if path is None or scored.kept is None:
        return "No model was saved. To keep one, pass -o FILE."
    if scored.evaluation.refit:
        return (
            f"Saved a refit on all {scored.kept.rows:,} rows to {path}. The scores are those of "
            "the same method on fewer rows, not of this model."
        )
    return f"Saved the scored model to {path}."


def show(
    scored: Scored,
    target: str,
    cells: FileCells,
    kept: str,
    as_json: bool,
    report: str | None,
    model_file: str | None = None,
) -> None:
    """`kept` is the sentence from `kept_model`, or empty."""
    evaluation = scored.evaluation
    for warning in evaluation.warnings:
        console.warn(warning)
    if not as_json:
        positive = f", looking for {quoted(evaluation.positive)}" if evaluation.positive else ""
        console.show(f"{evaluation.task.capitalize()} of {quoted(target)}{positive}.")
        console.show(f"{evaluation}\n{kept}".rstrip())
    if not (as_json or report):
        return
    with console.working("Inspecting the model"):
        raw, schema = cells.raw, scored.run.schema
        notes = [*map(str, cells.notes), *notes_on(schema)]
        name, missing = Path(raw.source).name, missing_counts(raw, schema)
        subject = Subject(target, name, raw.height, missing, notes, kept, model_file)
        findings = findings_of(evaluation, scored.run, subject)
    if as_json:
        figures = findings.figures(with_charts=bool(report))
        console.show_json(evaluation.to_dict() | {"target": target, "report": figures})
        if kept:
            console.note(kept)
    if report:
        with console.working("Writing the report"):
            from .._report.page import report_of  # late, as it brings matplotlib

            report_of(findings).save(report)
        console.note(f"Wrote the report to {report}.")
