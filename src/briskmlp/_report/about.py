"""Sentences on which model and which rows a report is about, and the commands that it offers."""

import shlex
from typing import Any

from .._evaluation.findings import Findings, TargetFindings
from .._evaluation.groups import is_named_like_a_group
from .._evaluation.predictor import FittedEstimator
from .._evaluation.result import Evaluation
from .._evaluation.wording import capitalised, exact_percent
from .._messages import counted
from .sentences import visible


def facts(findings: Findings) -> dict[str, str]:
    """Describe the models and the rows, under a heading for each."""
    subject, run, rows = findings.subject, findings.run, findings.evaluation.rows
    found = {"Model": f"{capitalised(_model(findings))}. {subject.kept_model}"}
    if run.trained is None:
        found["Model"] += _origin(run.predictor)
    if run.rival is not None:
        place = f"The model in {subject.rival_file}. " if subject.rival_file else ""
        found["Old model"] = place + _origin(run.rival)
    if len(findings.folds) > 1:
        found["Rows"] = f"{counted(rows['train'] or 0, 'row')}{_of(subject.source)}."
    else:
        (fold,), source = findings.folds, subject.source
        if "train" in fold:
            found["Training rows"] = _side(findings, fold["train"], source)
        test = fold["test"] | {"rows": rows["test"]}  # of very many, a sample is scored
        found["Test rows"] = _side(findings, test, subject.test_file or source)
    return found | {"Method": findings.evaluation.split}


def scope(findings: Findings, evaluation: Evaluation, inspects: bool = False) -> str:
    """Say which model and rows a section shows. One that `inspects` runs the models again."""
    subject, folds, kept = findings.subject, len(findings.folds), len(findings.run.folds)
    model, count = _model(findings), evaluation.rows.get("scored") or evaluation.rows["test"]
    rows = counted(count or 0, "test row")
    if inspects and kept < folds:
        model, rows = f"the models of the last {kept} of {folds:,} folds", "their test rows"
    pooled = ", pooled over the folds" * (folds > 1)
    return f"Model: {model}. Rows: {rows}{_of(subject.test_file or subject.source)}{pooled}."


def training_scope(findings: Findings) -> str:
    """Say whose learning curves are shown."""
    folds, kept = len(findings.folds), len(findings.run.folds)
    if folds == 1:
        return f"Model: {_model(findings)}. Rows: those of its training."
    which = f"the last {kept} of {folds:,}" if kept < folds else f"the {folds}"
    return f"Model: one line for each of {which} folds. Rows: that fold's training rows."


def _model(findings: Findings) -> str:
    subject, folds = findings.subject, findings.folds
    if findings.run.trained is None:
        return f"the model in {subject.model_file}" if subject.model_file else "the fitted model"
    other = ", not the refit on all rows" * findings.evaluation.refit
    if len(folds) > 1:
        return f"the models of the {len(folds):,} folds{other}"
    return f"the model trained on {counted(folds[0]['train']['rows'], 'row')}{other}"


def _of(source: str) -> str:
    return source and f" of {source}"


def _side(findings: Findings, side: dict[str, Any], source: str) -> str:
    text, subject = f"{counted(side['rows'], 'row')}{_of(source)}", findings.subject
    details = []
    if side["groups"] is not None:
        named = f" of “{visible(subject.group)}”" if subject.group else ""
        details.append(f"in {counted(side['groups'], 'group')}{named}")
    if side["period"]:
        named = f"with “{visible(subject.time.name)}” " if subject.time else ""
        details.append("{}from {} to {}".format(named, *side["period"]))
    if details and side["seen"] < side["rows"]:
        return f"{text}. A sample of {side['seen']:,} is {', '.join(details)}."
    return f"{', '.join([text, *details])}."


def _origin(predictor: FittedEstimator) -> str:
    """Say when and on what a fitted model was trained, as far as it records that."""
    known, record = predictor.provenance, predictor.model and predictor.model.training
    said = record.sentences() if record else ["It does not record when it was trained."]
    if known.source:
        said.append(f"Its training file was {known.source}.")
    if known.rows is not None and not record:
        said.append(f"It has learned from {counted(known.rows, 'row')}.")
    return " ".join(said)


def identifier(findings: Findings) -> str | None:
    """Name the column, if any, by which predictions can be matched to the rows' owners."""
    ranks = {
        column.name: (
            column.reason.startswith("identifier") + is_named_like_a_group(column.name),
            column.name == findings.subject.group,
            column.kind == "ignored",
        )
        for column, _ in findings.columns
    }
    return max(
        (name for name in ranks if any(ranks[name][:2])), key=ranks.__getitem__, default=None
    )


def applying(findings: Findings, target: TargetFindings, threshold: float) -> str:
    """Write the command that applies a threshold, or the Python if the report was made there."""
    subject, names = findings.subject, list(findings.evaluation.targets)
    if not subject.source:
        at = findings.run.targets[names.index(target.name)].target if names else target.positive
        return f"flagged = model.predict_proba(X)[:, {at}] >= {threshold:g}"
    words = ["briskmlp", "predict", subject.model_file or "MODEL", "NEW.csv"]
    words += ["--threshold", exact_percent(threshold)]
    flags = {"--positive": findings.evaluation.positive, "--keep": identifier(findings)}
    for flag, value in flags.items():
        if value is not None:
            words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return shlex.join(words)
