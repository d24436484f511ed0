"""Scores as text, the same in the terminal and in the report."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._messages import inert
from .._model.losses import RegressionLoss
from .outcomes import AGAINST, CONSTANT, LINEAR, NETWORK, Outcomes

FEW_ROWS = 30  # a share of fewer can be off by 18 points
#: By model, and then by metric.
Scores = Mapping[str, Mapping[str, float]]
Intervals = Mapping[str, Mapping[str, tuple[float, float]]]

RELATIVE_ERROR = "relative_error"  # of several regressions: each loss over the constant's
METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "roc_auc": "ROC AUC",
    "precision": "precision",
    "recall": "recall",
    "deviance": "deviance",
    "d2": "D²",
    "total_ratio": "predicted ÷ actual",
    "pinball": "pinball loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    RELATIVE_ERROR: "relative error",
}


_STANDINGS = {"better": "beaten", "unclear": "unclear", "worse": "wins"}


def linear_name(metrics: Collection[str]) -> str:
    """Name the linear baseline of an evaluation that has these metrics."""
    return "logistic" if "log_loss" in metrics else "GLM" if "deviance" in metrics else "linear"


def model_names(models: Collection[str], metrics: Collection[str]) -> dict[str, str]:
    """Name an evaluation's models in words, in the order in which they are shown."""
    names = {
        NETWORK: "new model" if AGAINST in models else "network",
        AGAINST: "old model",
        LINEAR: f"{linear_name(metrics)} baseline",
        CONSTANT: "constant baseline",
    }
    return {model: name for model, name in names.items() if model in models}


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def figure(value: float, digits: int = 3) -> str:
    """Write a number to so many significant digits, with no exponent for everyday sizes."""
    size = abs(value)
    if not math.isfinite(size):
        return "n/a"
    if size and not 1e-4 <= size < 1e12:
        return f"{value:.{digits}g}"
    decimals = 3 if not size else max(digits - 1 - math.floor(math.log10(size)), 0)
    return f"{value:,.{decimals}f}"


def percent(share: float) -> str:
    """Write a share in per cent, never as 0% or 100% unless it is exactly that."""
    if math.isnan(share):
        return "–"
    if not 1e-9 < (gap := min(share, 1 - share)) < 0.01:
        return f"{share:.0%}"
    return f"{share:.1%}" if gap > 0.0005 else "<0.1%" if share < 0.5 else ">99.9%"


def exact_percent(share: float) -> str:
    """Write a setting, such as a threshold, in per cent and unrounded."""
    return f"{100 * share:.10g}%"


def metric_text(metric: str, value: float) -> str:
    if metric == "deviance":
        return figure(value, 4)  # good and bad models differ by little
    is_small_loss = metric == "log_loss" and value < 0.1  # as with a rare class
    if metric in ("rmse", "mae", "pinball") or is_small_loss or not abs(value) < 100:
        return figure(value)
    return f"{round(value, 3) + 0.0:.3f}"


def score_cells(values: Scores, intervals: Intervals) -> dict[str, dict[str, tuple[str, str]]]:
    """Write each score and its interval, by the model's name in words and then by metric."""

    def cell(model: str, metric: str) -> tuple[str, str]:
        ends = (metric_text(metric, end) for end in intervals[model][metric] if not math.isnan(end))
        return metric_text(metric, values[model][metric]), " to ".join(ends)

    return {
        name: {metric: cell(model, metric) for metric in values[model]}
        for model, name in model_names(values, values[NETWORK]).items()
    }


def _score_table(values: Scores, intervals: Intervals) -> str:
    """Tabulate the scores: a row for each model, with its 95% intervals beneath."""
    cells, metrics = score_cells(values, intervals), list(values[NETWORK])
    blocks = []
    for shown in [metrics] if len(metrics) <= 4 else [metrics[:3], metrics[3:]]:
        rows = [["", *(METRIC_NAMES[metric] for metric in shown)]]
        for name, own in cells.items():
            rows.append([name, *(own[metric][0] for metric in shown)])
            if any(ranges := [own[metric][1] for metric in shown]):
                rows.append(["  95% interval", *(text and f"  {text}" for text in ranges)])
        blocks.append(_aligned(rows))
    return "\n\n".join(blocks)


def coverage_rows(coverage: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """Tabulate the coverage of prediction intervals, with the headings first."""
    return [["prediction interval", "rows inside", "95% interval", "mean width"]] + [
        [
            exact_percent(row["level"]),
            percent(row["covered"]),
            " to ".join(percent(end) for end in row["interval"] if not math.isnan(end)),
            figure(row["width"]),
        ]
        for row in coverage
    ]


def target_rows(stored: Mapping[str, Any]) -> list[list[str]]:
    """Tabulate each target of an `Evaluation.to_dict()`: its scores, and each comparison."""
    names, rows = model_names(stored["intervals"], stored["metrics"]), []
    for target, own in stored["targets"].items():
        metric = own["judged_by"]
        rows.append(
            [inert(target), f"{own['rows']['test']:,}", metric_text(metric, own["metrics"][metric])]
        )
        for model in list(names)[1:]:
            score = metric_text(metric, own["baselines"].get(model, {}).get(metric, math.nan))
            rows[-1].append(f"{score}\n{_STANDINGS.get(own['comparison'].get(model), '')}")
    return [[f"{METRIC_NAMES[metric]} by target", "rows", *names.values()], *rows]


def evaluation_text(stored: Mapping[str, Any]) -> str:
    """Write out an `Evaluation.to_dict()`. One from an early model file lacks the later keys."""
    values = {NETWORK: stored["metrics"], **stored["baselines"]}
    parts = [
        f"{stored['split']} {stored.get('method', '')}".rstrip(),
        _score_table(values, stored["intervals"]),
        stored.get("coverage") and _aligned(coverage_rows(stored["coverage"])),
        stored.get("targets") and _aligned(target_rows(stored)),
        stored["verdict"],
    ]
    return "\n\n".join(filter(None, parts))


def _aligned(rows: list[list[str]]) -> str:
    rows = [[cell.replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def loss_sentence(loss: RegressionLoss) -> str:
    """Say what an unusual loss means for the baselines. It is empty for the usual one."""
    if loss.output == "exp":
        return (
            f"The loss is the {loss.title}, with a log link. The baselines are the mean, and a "
            "generalised linear model (GLM) with the same loss and link."
        )
    if loss.quantile is not None:
        aim = "median" if loss.quantile == 0.5 else f"{exact_percent(loss.quantile)} quantile"
        return f"The loss is the {loss.title}, so the model and its baselines predict the {aim}."
    judged = f"The loss is the {loss.title}, and the verdict rests on {METRIC_NAMES[loss.metric]}."
    return "" if loss == Outcomes.loss else judged


def verdict(metric: str, values: Scores, comparison: Mapping[str, str]) -> str:
    """Say in a sentence or two whether the model beats any old one, and its baselines."""
    name, linear = METRIC_NAMES[metric], f"the {linear_name(values[NETWORK])} baseline"

    def against(rival: str) -> str:
        own, other = (metric_text(metric, values[side][metric]) for side in (NETWORK, rival))
        return f"{name} {own} against {other}"

    def falls_short(rival: str) -> str:
        if comparison[rival] == "worse":
            return f"it is clearly worse ({against(rival)})"
        return f"the gap ({against(rival)}) could be chance, or is too small to matter"

    def of_baselines(model: str) -> str:
        if CONSTANT not in comparison:
            return "There are too few rows to fit a baseline to compare with."
        if comparison[CONSTANT] != "better":
            shortfall = falls_short(CONSTANT)
            return f"{model} does not beat a constant guess: {shortfall}. Do not rely on it."
        if LINEAR not in comparison:
            return f"{model} beats a constant guess ({against(CONSTANT)})."
        if comparison[LINEAR] == "better":
            return f"{model} beats both a constant guess and {linear} ({against(LINEAR)})."
        return f"{model} beats a constant guess, but does not beat {linear}: {falls_short(LINEAR)}."

    if AGAINST not in comparison:
        return of_baselines("The network")
    if comparison[AGAINST] == "better":
        return f"The new model beats the old one ({against(AGAINST)}). {of_baselines('It')}"
    return f"The new model does not beat the old one: {falls_short(AGAINST)}. {of_baselines('It')}"


def tally(comparisons: Sequence[Mapping[str, str]], metrics: Collection[str]) -> str:
    """Count the targets on which the model beats each rival, as a mean can hide one that fails."""
    counts = []
    for rival, name in model_names([AGAINST, LINEAR, CONSTANT], metrics).items():
        if any(found := [own.get(rival) for own in comparisons]):
            lost = f" (and is worse on {found.count('worse'):,})" * ("worse" in found)
            counts.append(f"the {name} on {found.count('better'):,}{lost}")
    return f"Of the {len(comparisons):,} targets, it beats {'; '.join(counts)}." * bool(counts)
