"""An evaluation in words for someone who does not know the metrics."""

import math

from .._evaluation.curves import ClassViews
from .._evaluation.findings import Findings
from .._evaluation.outcomes import CONSTANT, LINEAR, NETWORK
from .._evaluation.wording import figure, model_name

MEANINGS = {
    "accuracy": "Share of rows answered correctly. Higher is better.",
    "balanced_accuracy": "Accuracy if every class were equally common. Higher is better.",
    "log_loss": "Error of the probabilities; confident mistakes cost most. Lower is better.",
    "roc_auc": "How well rows are ranked: 0.5 is chance and 1 is perfect.",
    "rmse": "Typical error, with large misses counting extra. Lower is better.",
    "mae": "Average error, in the target's own units. Lower is better.",
    "r2": "Share of the variation explained: 0 is none and 1 is all.",
}


def percent(share: float) -> str:
    """Never 0% or 100% for what is not quite that."""
    if math.isnan(share):
        return "–"
    if 1e-9 < min(share, 1 - share) < 0.01:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return f"{share:.0%}"


def headline(findings: Findings) -> tuple[str, str]:
    """The tone ("good", "mixed" or "bad") and the verdict in a line."""
    evaluation = findings.evaluation
    constant, linear = (evaluation.comparison.get(name) for name in (CONSTANT, LINEAR))
    simple = f"a simple {model_name(LINEAR, evaluation.task)} model"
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


def summary(findings: Findings) -> list[str]:
    evaluation, views = findings.evaluation, findings.views
    metric, spell = ("accuracy", percent) if isinstance(views, ClassViews) else ("mae", figure)
    low, high = evaluation.intervals[NETWORK][metric]
    own = spell(evaluation.metrics[metric])
    reach = "" if math.isnan(low) else f" (on more such rows, expect {spell(low)} to {spell(high)})"
    rivals = {name: spell(scores[metric]) for name, scores in evaluation.baselines.items()}
    rows = f"{evaluation.rows.get('scored', evaluation.rows['test']):,} test rows"
    if not isinstance(views, ClassViews):
        said = [
            f"On {rows}, its predictions were off by {own} on average{reach}. "
            f"Nine in ten were within {figure(views.within)}."
        ]
        if rivals:
            said.append(
                f"Always guessing the average is off by {rivals[CONSTANT]}, and a linear model "
                f"by {rivals[LINEAR]}."
            )
        return said
    said = [f"It was right on {own} of {rows}{reach}."]
    if rivals:
        said[0] += (
            f" Always guessing the commonest class gets {rivals[CONSTANT]}, and a logistic model "
            f"{rivals[LINEAR]}."
        )
    return said + _of_the_positive_class(views, evaluation.positive)


def _of_the_positive_class(views: ClassViews, positive: str | None) -> list[str]:
    even = next(row for row in views.thresholds if row.threshold == 0.5)
    if positive is None or math.isnan(even.found):
        return []
    if not even.chosen:
        return [f"It never answered “{positive}”. A lower threshold, in the table below, would."]
    return [
        f"It found {percent(even.found)} of the “{positive}” rows, and when it answered "
        f"“{positive}” it was right {percent(even.right)} of the time."
    ]
