"""Showing an evaluation: in the terminal, as JSON and as a report."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import _console as console
from .._evaluation.findings import Findings, Subject, findings_of
from .._messages import Redactor, listing, quoted
from .._workflow.inputs import missing_counts, notes_on, redactor_for
from .._workflow.saved import ScoredFile
from .._workflow.scoring import Scored
from .._workflow.train import saving


def show(
    result: ScoredFile,
    as_json: bool,
    report: str | None,
    model_file: str | None,
    *paths: str | None,
    **other_files: str | None,
) -> None:
    """Print the scores, save a new model as `model_file`, and write the report.

    `paths` are the command's other files and folders, and `other_files` those that `Subject` names.
    """
    target = ", ".join(result.roles.names)
    is_new = bool(result.provenance or result.scored.run.trained)
    redact = redactor_for(
        result.cells, [*result.roles.names, *result.scored.names], model_file, report, *paths
    )
    scored = result.scored.with_warnings(console.shareable_warnings(redact))
    result, evaluation = replace(result, scored=scored), scored.evaluation
    kept = _kept_model(scored, model_file) if is_new else ""
    if not as_json:
        positive = f", looking for {quoted(evaluation.positive)}" if evaluation.positive else ""
        names = listing(result.roles.names)
        console.show(f"{evaluation.task.capitalize()} of {names}{positive}.\n{evaluation}")
    with saving(result, model_file) if is_new and model_file else nullcontext():
        if as_json or report:
            findings = _findings(result, redact, kept, {"model_file": model_file, **other_files})
        if report:
            with console.working("Writing the report"):
                from .._report.page import report_of  # late, as it brings matplotlib

                report_of(findings).save(report)
    if as_json:
        figures = findings.figures(with_charts=bool(report))
        console.show_json(evaluation.to_dict() | {"target": target, "report": figures}, redact)
    if kept:
        (console.note if as_json else console.show)(kept)
    if report:
        console.note(f"Wrote the report to {report}.")


def _kept_model(scored: Scored, path: str | None) -> str:
    """A sentence on whether the saved model is the scored one."""
    if path is None:
        return "No model was saved. To keep one, pass -o FILE."
    if scored.kept is None:
        return f"Saved the new model, which has learned from the held-out rows too, to {path}."
    if scored.evaluation.refit:
        return (
            f"Saved a refit on all {scored.kept.rows:,} rows to {path}. The scores are those of "
            "the same method on fewer rows, not of this model."
        )
    return f"Saved the scored model to {path}."


def _findings(result: ScoredFile, redact: Redactor, kept: str, files: dict[str, Any]) -> Findings:
    raw, scored = result.cells.raw, result.scored
    with console.working("Inspecting the model"):
        subject = Subject(
            ", ".join(result.roles.names),
            Path(raw.source).name,
            raw.height,
            missing_counts(raw, scored.run.schema),
            [redact(str(note)) for note in (*result.cells.notes, *notes_on(scored.run.schema))],
            redact(kept),
            group=result.roles.group,
            time=result.roles.time,
            **{role: path and Path(path).name for role, path in files.items()},
        )
        return findings_of(scored.evaluation, scored.run, subject)
