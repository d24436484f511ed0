"""An evaluation in words for someone who does not know the metrics."""

import math

from .._evaluation.findings import TargetFindings
from .._evaluation.outcomes import AGAINST, CONSTANT, LINEAR, NETWORK
from .._evaluation.result import Evaluation
from .._evaluation.tables import ClassTables, ValueTables
from .._evaluation.wording import RELATIVE_ERROR, exact_percent, figure, linear_name, percent
from .._messages import counted

MEANINGS = {
    "accuracy": "Share of rows answered correctly. Higher is better.",
    "balanced_accuracy": "Accuracy if every class were equally common. Higher is better.",
    "log_loss": "Error of the probabilities; confident mistakes cost most. Lower is better.",
    "roc_auc": "How well rows are ranked: 0.5 is chance and 1 is perfect.",
    "precision": "Share of the flags that are right, at the threshold in use.",
    "recall": "Share of the cases that are found, at the threshold in use.",
    "deviance": "Error for counts and amounts, which allows for their scatter. Lower is better.",
    "d2": "Share of the deviance explained. Where events are rare, a good model has only a little.",
    "total_ratio": "The sum of the predictions over that of the actual values. 1 is in balance.",
    "pinball": "Error of a quantile; misses on one side count more. Lower is better.",
    "rmse": "Typical error, with large misses counting extra. Lower is better.",
    "mae": "Average error, in the target's own units. Lower is better.",
    "r2": "Share of the variation explained: 0 is none and 1 is all.",
    RELATIVE_ERROR: "The error over that of a constant guess, so that targets of any unit count "
    "alike. Lower is better.",
}
#: What the verdict rests on, by its metric.
GROUNDS = {
    "log_loss": "the quality of the probabilities (log loss), which tells more than the share of "
    "right answers",
    "roc_auc": "how well the rows are ranked (ROC AUC), since class weights shift the "
    "probabilities on purpose",
    "deviance": "the deviance, an error measure made for counts and amounts",
    "pinball": "the pinball loss, which is the model's own",
    "mae": "the average error (MAE), which is the model's loss",
    "rmse": "RMSE, in which large misses count extra",
    RELATIVE_ERROR: "the relative error, in which every target counts alike",
}
_AGAINST = {
    "better": ("good", "The new model beats the old one"),
    "unclear": ("mixed", "The new model is not clearly better than the old one"),
    "worse": ("bad", "The new model is worse than the old one"),
}


def visible(name: str) -> str:
    """Quote a name if a page would hide some of it, and so make two names alike."""
    return name if name and name.isprintable() and name == " ".join(name.split()) else repr(name)


def headlines(evaluation: Evaluation) -> tuple[str, list[str]]:
    """Give the tone ("good", "mixed" or "bad"), and the verdicts on any old model and baselines."""
    found = [_against_baselines(evaluation)]
    if AGAINST in evaluation.comparison:
        found.insert(0, _AGAINST[evaluation.comparison[AGAINST]])
    tones, lines = zip(*found, strict=True)
    return max(tones, key=["good", "mixed", "bad"].index), list(lines)


def _against_baselines(evaluation: Evaluation) -> tuple[str, str]:
    constant, linear = (evaluation.comparison.get(name) for name in (CONSTANT, LINEAR))
    simple = f"a simple {linear_name(evaluation.metrics)}"
    simple += "" if "deviance" in evaluation.metrics else " model"
    if constant is None:
        return "mixed", "There are too few rows to judge the model"
    if constant != "better":
        return "bad", "The model does not beat guessing"
    if linear == "worse":
        return "mixed", f"The model beats guessing, but {simple} does better"
    if linear != "better":
        return "mixed", f"The model beats guessing, but is not clearly better than {simple}"
    if evaluation.warnings:
        return "mixed", f"The model beats both guessing and {simple}, but see the cautions below"
    return "good", f"The model beats both guessing and {simple}"


def summary(findings: TargetFindings) -> list[str]:
    """Tell a target's scores in plain words."""
    scored = findings.evaluation.rows.get("scored", findings.evaluation.rows["test"])
    rows = f"{scored:,} test rows" + (", counted by their weights" if findings.weighted else "")
    if isinstance(findings.tables, ClassTables):
        return _of_classes(findings, findings.tables, rows)
    return _of_values(findings, findings.tables, rows) + _of_intervals(findings)


def _spelled(findings: TargetFindings, metric: str) -> tuple[str, str, dict[str, str]]:
    """The model's score, its interval as an aside, and each baseline's score."""
    evaluation = findings.evaluation
    spell = {"mae": figure, "d2": "{:.1%}".format}.get(metric, percent)
    low, high = evaluation.intervals[NETWORK][metric]
    reach = "" if math.isnan(low) else f" (on more such rows, expect {spell(low)} to {spell(high)})"
    rivals = {name: spell(scores[metric]) for name, scores in evaluation.baselines.items()}
    return spell(evaluation.metrics[metric]), reach, rivals


def _of_values(findings: TargetFindings, tables: ValueTables, rows: str) -> list[str]:
    evaluation = findings.evaluation
    if math.isfinite(evaluation.metrics.get("d2", math.nan)):
        own, reach, rivals = _spelled(findings, "d2")
        said = [
            "Deviance measures how far the predictions are from the actual values, and D² is the "
            "share of it that a model removes, compared with always guessing their average (below "
            "0%, it does worse). "
            f"On {rows}, this model removes {own}{reach}."
        ]
        if LINEAR in rivals:
            said[0] += f" A simple statistical model (a GLM) removes {rivals[LINEAR]}."
        if len(tables.bands) > 1:
            low, high = tables.bands[0], tables.bands[-1]
            said.insert(
                0,
                f"The {counted(high.rows, 'row')} with the highest predictions really averaged "
                f"{figure(high.actual)}, and the {low.rows:,} with the lowest "
                f"averaged {figure(low.actual)}.",
            )
        own, reach, _ = _spelled(findings, "total_ratio")
        return [*said, f"Its predictions add up to {own} of the actual total{reach}."]
    if evaluation.judged_by == "pinball":
        return [f"Of {rows}, {percent(tables.below)} were at or below their prediction."]
    own, reach, rivals = _spelled(findings, "mae")
    said = [
        f"On {rows}, its predictions were off by {own} on average{reach}. "
        f"Nine in ten were within {figure(tables.within)}."
    ]
    if AGAINST in rivals:
        said.append(f"The old model was off by {rivals[AGAINST]}.")
    if CONSTANT in rivals:
        said.append(
            f"Always guessing the {'median' if evaluation.judged_by == 'mae' else 'average'} is "
            f"off by {rivals[CONSTANT]}, and a linear model by {rivals[LINEAR]}."
        )
    return said


def _of_intervals(findings: TargetFindings) -> list[str]:
    return [
        f"Its {exact_percent(row['level'])} prediction intervals held {percent(row['covered'])} of "
        f"the actual values, and were {figure(row['width'])} wide on average."
        for row in findings.evaluation.coverage
        if row["level"] == 0.9
    ]


def _of_classes(findings: TargetFindings, tables: ClassTables, rows: str) -> list[str]:
    evaluation = findings.evaluation
    own, reach, rivals = _spelled(findings, "accuracy")
    said = [f"It was right on {own} of {rows}{reach}."]
    if AGAINST in rivals:
        said[0] += f" The old model was right on {rivals[AGAINST]}."
    if CONSTANT in rivals:
        said[0] += (
            f" Always giving the same answer gets {rivals[CONSTANT]}, and a logistic model "
            f"{rivals[LINEAR]}."
        )
    if "balanced_accuracy" in evaluation.metrics:
        own, _, rivals = _spelled(findings, "balanced_accuracy")
        said.append(
            f"It was trained with class weights. If every class were equally common, it would be "
            f"right on {own}"
            + (f", and a single answer on {rivals[CONSTANT]}." if CONSTANT in rivals else ".")
        )
    return said + _of_the_positive_class(tables, evaluation.positive)


def _of_the_positive_class(tables: ClassTables, positive: str | None) -> list[str]:
    used = next((row for row in tables.thresholds if row.in_use), None)
    if positive is None or used is None or not used.recall.of:
        return []
    name, at = f"“{visible(positive)}”", f"At a threshold of {exact_percent(used.threshold)}"
    if not used.flagged.rows:
        return [f"{at}, it never answered {name}. Choose a lower one from the table below."]
    return [
        f"{at}, it found {percent(used.recall.share)} of the {name} rows, and when it answered "
        f"{name} it was right {percent(used.precision.share)} of the time."
    ]
