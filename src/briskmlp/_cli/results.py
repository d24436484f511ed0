"""Showing an evaluation: in the terminal, as JSON and as a report."""

from pathlib import Path

from .._evaluation.result import Evaluation
from .._evaluation.study import Study
from .._files import Table
from .._messages import quoted
from . import console, inputs


def kept_model(evaluation: Evaluation, path: str | None, all_rows: int) -> str:
    """A sentence on whether the saved model is the scored one."""
    if path is None:
        return "No model was saved. To keep one, pass -o FILE."
    if evaluation.refit:
        return (
            f"Saved a refit on all {all_rows:,} rows to {path}. The scores are those of the same "
            "method on fewer rows, not of this model."
        )
    return f"Saved the scored model to {path}."


def show(evaluation: Evaluation, target: str, kept: str, as_json: bool) -> None:
    """`kept` is the sentence from `kept_model`, or empty."""
    for warning in evaluation.warnings:
        console.warn(warning)
    if as_json:
        console.show_json(evaluation.to_dict() | {"target": target})
        if kept:
            console.note(kept)
        return
    positive = f", looking for {quoted(evaluation.positive)}" if evaluation.positive else ""
    console.show(f"{evaluation.task.capitalize()} of {quoted(target)}{positive}.")
    console.show(f"{evaluation}\n{kept}".rstrip())


def report(study: Study, table: Table, source: str, target: str, kept: str, path: str) -> None:
    with console.working("Writing the report"):
        from .._evaluation.findings import Subject, findings_of
        from .._report.page import write_report

        name = Path(source).name if source != "-" else inputs.source_name(source)
        subject = Subject(target, name, table.frame, [note.text for note in table.notes], kept)
        write_report(findings_of(study.evaluation, study.contest, subject), path)
    console.note(f"Wrote the report to {path}.")
