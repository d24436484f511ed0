"""Scores as text, the same in the terminal and in the report."""

import math
from collections.abc import Mapping

from .outcomes import CONSTANT, LINEAR, NETWORK

METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}


def model_name(model: str, task: str) -> str:
    return "logistic" if model == LINEAR and task == "classification" else model


def figure(value: float) -> str:
    """Three or four digits that matter, with no exponent for everyday sizes."""
    size = abs(value)
    if not math.isfinite(size):
        return "n/a"
    if size and not 1e-4 <= size < 1e12:
        return f"{value:.3g}"
    decimals = 3 if not size else min(max(2 - math.floor(math.log10(size)), 0), 6)
    return f"{value:,.{decimals}f}"


def metric_text(metric: str, value: float) -> str:
    if metric in ("rmse", "mae") or not abs(value) < 100:
        return figure(value)
    return f"{round(value, 3) + 0.0:.3f}"


def interval_text(metric: str, low: float, high: float) -> str:
    """Empty where there are too few rows for an interval."""
    return "" if math.isnan(low) else f"{metric_text(metric, low)} to {metric_text(metric, high)}"


def score_table(
    task: str,
    values: Mapping[str, Mapping[str, float]],
    intervals: Mapping[str, Mapping[str, tuple[float, float]]],
) -> str:
    """A row for each model. Each score has its 95% interval beneath it."""
    metrics = list(values[NETWORK])
    rows = [["", *(METRIC_NAMES[metric] for metric in metrics)]]
    for model in (name for name in (NETWORK, LINEAR, CONSTANT) if name in values):
        name = model_name(model, task) + ("" if model == NETWORK else " baseline")
        rows.append([name, *(metric_text(m, values[model][m]) for m in metrics)])
        ranges = [interval_text(metric, *intervals[model][metric]) for metric in metrics]
        if any(ranges):
            rows.append(["  95% interval", *(text and f"  {text}" for text in ranges)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def verdict(
    task: str, metric: str, values: Mapping[str, Mapping[str, float]], comparison: Mapping[str, str]
) -> str:
    if CONSTANT not in comparison:
        return "There are too few rows to fit a baseline to compare with."
    name, linear = METRIC_NAMES[metric], f"the {model_name(LINEAR, task)} baseline"

    def against(rival: str) -> str:
        own, other = (metric_text(metric, values[side][metric]) for side in (NETWORK, rival))
        return f"{name} {own} against {other}"

    def falls_short(rival: str) -> str:
        if comparison[rival] == "worse":
            return f"it is clearly worse ({against(rival)})"
        return f"the gap ({against(rival)}) could be chance, or is too small to matter"

    if comparison[CONSTANT] != "better":
        return (
            f"The network does not beat a constant guess: {falls_short(CONSTANT)}. "
            "Do not rely on it."
        )
    if LINEAR not in comparison:
        return f"The network beats a constant guess ({against(CONSTANT)})."
    if comparison[LINEAR] == "better":
        return f"The network beats both a constant guess and {linear} ({against(LINEAR)})."
    return f"The network beats a constant guess, but does not beat {linear}: {falls_short(LINEAR)}."
