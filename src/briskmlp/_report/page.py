"""The report on an evaluation: one HTML file with no scripts, which needs no network."""

import math
import os
from typing import Any

import jinja2
import numpy as np

from .._atomic import replacing
from .._evaluation import wording
from .._evaluation.curves import ClassViews
from .._evaluation.findings import Findings
from .._evaluation.importance import Importance
from .._evaluation.outcomes import CONSTANT, LINEAR, NETWORK
from .._version import __version__
from . import charts, sentences

_MOST_BARS = 15


def write_report(findings: Findings, path: str | os.PathLike[str]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "evaluation_page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": sentences.percent,
        "figure": wording.figure,
        "count": "{:,}".format,
    }
    with charts.style():
        page = environment.get_template("page.html").render(_content(findings))
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _content(findings: Findings) -> dict[str, Any]:
    evaluation, views = findings.evaluation, findings.views
    tone, headline = sentences.headline(findings)
    models = [name for name in (NETWORK, LINEAR, CONSTANT) if name in evaluation.intervals]
    return {
        **vars(findings),
        "version": __version__,
        "tone": tone,
        "headline": headline,
        "summary": sentences.summary(findings),
        "classifies": isinstance(views, ClassViews),
        "linear": wording.model_name(LINEAR, evaluation.task),
        "models": [wording.model_name(name, evaluation.task) for name in models],
        "scores": [_score_row(findings, metric, models) for metric in evaluation.metrics],
        "charts": _charts(findings),
        "bars": _bars(findings.inspection.importances[:_MOST_BARS]),
        "effects": _effects(findings),
    }


def _score_row(findings: Findings, metric: str, models: list[str]) -> dict[str, Any]:
    evaluation = findings.evaluation
    values = {NETWORK: evaluation.metrics, **evaluation.baselines}
    name = wording.METRIC_NAMES[metric]
    return {
        "name": name[0].upper() + name[1:],
        "meaning": sentences.MEANINGS[metric],
        "cells": [
            (
                wording.metric_text(metric, values[model][metric]),
                wording.interval_text(metric, *evaluation.intervals[model][metric]),
            )
            for model in models
        ],
    }


def _bars(importances: list[Importance]) -> list[dict[str, Any]]:
    """All to the precision of the longest. A rise that rounds to nothing has no bar."""
    longest = max((each.rise for each in importances), default=0.0)
    decimals = 2 - math.floor(math.log10(longest)) if 0 < longest < math.inf else 0
    bars = []
    for each in importances:
        rise = max(round(each.rise, decimals), 0.0)
        text = f"{rise:+,.{max(decimals, 0)}f}" if abs(decimals) <= 6 else f"{rise:+.3g}"
        length = rise and each.rise / longest
        bars.append({"column": each.column, "length": length, "text": text if rise else "none"})
    return bars


def _charts(findings: Findings) -> dict[str, Any]:
    views, drawn = findings.views, {"learning": charts.learning(findings.estimator)}
    if not isinstance(views, ClassViews):
        return drawn | {
            "predicted": charts.predicted_against_actual(views),
            "residuals": charts.residuals(views),
        }
    if views.roc:
        drawn["roc"] = charts.roc(views.roc)
        drawn["precision_recall"] = charts.precision_recall(
            views.precision_recall, views.prevalence
        )
    return drawn | {"calibration": charts.calibration(views.calibration)}


def _effects(findings: Findings) -> list[tuple[str, Any]]:
    effects, is_probability = findings.inspection.effects, isinstance(findings.views, ClassViews)
    if not effects:
        return []
    means = np.concatenate([line for effect in effects for line in effect.lines.values()])
    low, high = 0.0 if is_probability else means.min(), means.max()
    margin = 0.06 * (high - low or abs(high) or 1)
    limits = (low if is_probability else low - margin, high + margin)
    return [(each.column.name, charts.effect(each, limits, is_probability)) for each in effects]
