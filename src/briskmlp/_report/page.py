"""The report on an evaluation: one HTML file with no scripts, which needs no network."""

import math
import re
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from .._evaluation import wording
from .._evaluation.curves import ClassCurves
from .._evaluation.examples import Example
from .._evaluation.findings import Findings
from .._evaluation.importance import Importance
from .._evaluation.outcomes import CONSTANT, LINEAR, NETWORK
from .._evaluation.tables import FEW_ROWS, ClassTables
from .._messages import counted
from .._version import __version__
from . import charts, matrix, sentences
from .report import Report

_MOST_BARS = 15
_LONGEST_VALUE = 60


def report_of(findings: Findings) -> Report:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "evaluation_page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["few_rows"] = FEW_ROWS
    environment.filters |= {
        "percent": wording.percent,
        "exact_percent": wording.exact_percent,
        "figure": wording.figure,
        "count": "{:,}".format,
        "counted": counted,
        "ratio": _ratio,
        "name": _name,
    }
    with charts.style():
        page = environment.get_template("page.html").render(_content(findings))
    return Report(page.encode(errors="replace").decode(), findings.figures())


def _name(text: str) -> Markup:
    """A user's name for something, whose lines may break between its parts."""
    parts = re.split(r"(?<=[_/.])(?=[^\W\d_])|(?<=[a-z]{3})(?=[A-Z])", sentences.visible(text))
    return Markup("<bdi>{}</bdi>").format(Markup("<wbr>").join(parts))


def _ratio(value: float) -> str:
    return "–" if math.isinf(value) else f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _content(findings: Findings) -> dict[str, Any]:
    evaluation, tables = findings.evaluation, findings.tables
    tone, headline = sentences.headline(findings)
    models = [name for name in (NETWORK, LINEAR, CONSTANT) if name in evaluation.intervals]
    names = [wording.model_name(name, evaluation.judged_by) for name in models]
    loss = "log_loss" if evaluation.judged_by == "roc_auc" else evaluation.judged_by
    return {
        **vars(findings),
        **(_of_classes(findings, tables) if isinstance(tables, ClassTables) else {}),
        "version": __version__,
        "kept_model": sentences.kept_model(findings.subject),
        "tone": tone,
        "headline": headline,
        "summary": sentences.summary(findings),
        "grounds": sentences.GROUNDS[evaluation.judged_by],
        "classifies": isinstance(tables, ClassTables),
        "loss": wording.METRIC_NAMES[loss],
        "models": list(map(wording.capitalised, names)),
        "scores": [_score_row(findings, metric, models) for metric in evaluation.metrics],
        "coverage": wording.coverage_rows(evaluation.coverage)[1:],
        "charts": _charts(findings),
        "bars": _bars(findings.inspection.importances[:_MOST_BARS]),
        "effects": _effects(findings),
        "examples": _examples(findings.examples),
    }


def _of_classes(findings: Findings, tables: ClassTables) -> dict[str, Any]:
    names, content = [sentences.visible(each.name) for each in tables.classes], {}
    if tables.confusion is not None:
        content["layouts"] = matrix.layouts(names, tables.confusion)
    example = next((row for row in tables.thresholds if row.threshold == 0.2), None)
    command = example and sentences.applying(findings, example.threshold)
    return {**content, "example": example, "command": command}


def _score_row(findings: Findings, metric: str, models: list[str]) -> dict[str, Any]:
    evaluation = findings.evaluation
    values = {NETWORK: evaluation.metrics, **evaluation.baselines}
    return {
        "name": wording.capitalised(wording.METRIC_NAMES[metric]),
        "meaning": sentences.MEANINGS[metric],
        "cells": [
            (
                wording.metric_text(metric, values[model][metric]),
                wording.interval_text(metric, *evaluation.intervals[model][metric]),
            )
            for model in models
        ],
    }


def _decimals(longest: float) -> int:
    """As many as give the longest bar three digits."""
    return 2 - math.floor(math.log10(longest)) if 0 < longest < math.inf else 0


def _signed(value: float, decimals: int) -> str:
    text = f"{value:+,.{max(decimals, 0)}f}" if abs(decimals) <= 6 else f"{value:+.3g}"
    return text.replace("-", "−", 1) if value < 0 else text


def _examples(examples: list[Example]) -> list[tuple[Example, str, list[dict[str, Any]], str]]:
    """Each with its base, its steps and its prediction. All bars share one scale."""
    steps = [
        [(reason.column, _value(reason.value), reason.effect) for reason in each.reasons]
        + ([] if each.others is None else [(None, "", each.others)])
        for each in examples
    ]
    longest = max((abs(effect) for own in steps for *_, effect in own), default=0.0) or 1.0
    laid_out = []
    for example, own in zip(examples, steps, strict=True):
        is_share = example.of_class is not None
        spell: Any = "{:.1%}".format if is_share else wording.figure
        unit, decimals = (100, 1) if is_share else (1, _decimals(longest))
        rows = [
            {
                "column": column,
                "value": value,
                "length": effect / longest,
                "text": _signed(unit * effect, decimals),
            }
            for column, value, effect in own
        ]
        laid_out.append((example, spell(example.base), rows, spell(example.prediction)))
    return laid_out


def _value(value: Any) -> str:
    if value is None:
        return "various"
    if isinstance(value, str):
        return value if len(value) <= _LONGEST_VALUE else f"{value[: _LONGEST_VALUE - 1]}…"
    return "missing" if math.isnan(value) else f"{value:.7g}"


def _bars(importances: list[Importance]) -> list[dict[str, Any]]:
    """All to the precision of the longest. A rise that rounds to nothing has no bar."""
    longest = max((each.rise for each in importances), default=0.0)
    decimals, bars = _decimals(longest), []
    for each in importances:
        rise = max(round(each.rise, decimals), 0.0)
        text = _signed(rise, decimals)
        length = rise and each.rise / longest
        bars.append({"column": each.column, "length": length, "text": text if rise else "none"})
    return bars


def _charts(findings: Findings) -> dict[str, Any]:
    curves, drawn = findings.curves, {"learning": charts.learning(findings.estimator)}
    tables: Any = findings.tables
    if not isinstance(curves, ClassCurves):
        if of_counts := bool(tables.bands) and findings.evaluation.judged_by == "deviance":
            drawn["bands"] = charts.bands(tables.bands)
        # Dots that are mostly at 0 show nothing.
        if len(curves.rows) and not (of_counts and np.mean(curves.actual == 0) > 0.5):
            drawn["predicted"] = charts.predicted_against_actual(curves)
            drawn["residuals"] = charts.residuals(curves)
        return drawn
    if curves.roc:
        drawn["roc"] = charts.roc(curves.roc)
        drawn["precision_recall"] = charts.precision_recall(
            curves.precision_recall, tables.prevalence
        )
    if tables.calibration:
        drawn["calibration"] = charts.calibration(tables.calibration)
    return drawn


def _effects(findings: Findings) -> list[tuple[str, Any]]:
    effects, is_probability = findings.inspection.effects, isinstance(findings.tables, ClassTables)
    if not effects:
        return []
    means = np.concatenate([line for effect in effects for line in effect.lines.values()])
    low, high = 0.0 if is_probability else means.min(), means.max()
    margin = 0.06 * (high - low or abs(high) or 1)
    limits = (low if is_probability else low - margin, high + margin)
    return [(each.column.name, charts.effect(each, limits, is_probability)) for each in effects]
