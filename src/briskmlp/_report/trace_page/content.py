"""What the page is given as JSON: its problems, how it starts, the formulas and its limits."""

import base64
import itertools
import shlex
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.feature_selection import f_classif, f_regression

from ..._errors import InputError
from ..._kernels.codes import GELU_CUBIC, GELU_LINEAR, LEAKY_SLOPE
from ..._messages import inert
from ..._tracing import notation
from ..._tracing.problems import ADAM_RATE, BUILT_IN, MOMENTUM, Problem, RunSettings
from ...plots._style import NEGATIVE, PALETTE, POSITIVE

_LIMITS: dict[str, dict[str, Any]] = {
    "layers": {"most": 8, "noun": "hidden layers"},
    "units": {"most": 2_000, "noun": "units in a layer"},
    "weights": {"most": 200_000, "noun": "weights"},
    "epochs": {"most": 1_000_000, "noun": "epochs"},
    "points": {"most": 200, "noun": "added points"},
}
_LONGEST_NAME = 120
_NEGATED_FLAGS = {"header": "--no-header", "day_first": "--month-first"}


def page_content(
    problem: Problem, settings: RunSettings, points: Sequence[tuple[list[float], Any]], update: int
) -> dict[str, Any]:
    own_key = "file" if problem.options else problem.source
    problems = {own_key: problem} | {
        key: make() for key, make in BUILT_IN.items() if key != own_key
    }
    start = _settings_record(problem, settings)
    _check_limits(problem, start, len(points))
    classes = _classes(problem)
    return {
        "problems": {key: _problem_record(each) for key, each in problems.items()},
        "start": {
            "problem": own_key,
            "settings": start,
            "points": [{"x": x, "y": classes.index(y) if classes else y} for x, y in points],
            "update": update,
        },
        "limits": _LIMITS,
        "constants": {
            "leakySlope": LEAKY_SLOPE,
            "geluLinear": GELU_LINEAR,
            "geluCubic": GELU_CUBIC,
            "momentum": MOMENTUM,
            "adamRate": ADAM_RATE,
        },
        "formulas": {
            "activations": notation.ACTIVATIONS,
            "outputs": notation.OUTPUTS,
            "losses": {" ".join(pair): templates for pair, templates in notation.LOSSES.items()},
            "rules": notation.RULES | {"lbfgs": notation.ALONG_DIRECTION},
        },
        "colours": {"palette": PALETTE, "positive": POSITIVE, "negative": NEGATIVE},
    }


def _classes(problem: Problem) -> list[Any]:
    return np.unique(problem.y).tolist() if problem.is_classification else []


def _settings_record(problem: Problem, settings: RunSettings) -> dict[str, Any]:
    record, classes = asdict(settings), len(_classes(problem))
    if settings.output_activation == "auto":
        record["output_activation"] = {0: "identity", 2: "logistic"}.get(classes, "softmax")
    return record


def _check_limits(problem: Problem, settings: dict[str, Any], points: int) -> None:
    classes = len(_classes(problem))
    outputs = classes if classes > 2 or settings["output_activation"] == "softmax" else 1
    widths = (problem.x.shape[1], *settings["hidden"], outputs)
    weights = sum((inputs + 1) * units for inputs, units in itertools.pairwise(widths))
    for flag, limit, count in (
        ("--hidden", "layers", len(settings["hidden"])),
        ("--hidden", "units", max(settings["hidden"], default=0)),
        ("--hidden", "weights", weights),
        ("--epochs", "epochs", settings["epochs"]),
        ("--point", "points", points),
    ):
        most, noun = _LIMITS[limit]["most"], _LIMITS[limit]["noun"]
        if count > most:
            raise InputError(f"{flag}: a page has room for {most:,} {noun}, not {count:,}.")


def _problem_record(problem: Problem) -> dict[str, Any]:
    classes, rows = _classes(problem), problem.row_numbers
    keywords = "".join(f", {name}={value!r}" for name, value in problem.options.items())
    return {
        "title": _name(problem.title),
        "notes": problem.notes,
        "x": base64.b64encode(problem.x.astype("<f8").tobytes()).decode(),  # exact, row by row
        "y": (np.unique(problem.y, return_inverse=True)[1] if classes else problem.y).tolist(),
        "rowNumbers": (np.arange(len(problem.x)) + 1 if rows is None else rows).tolist(),
        "features": list(map(_name, problem.feature_names)),
        "target": _name(problem.target_name),
        "classes": list(map(_name, classes)),
        "scaled": [
            name in problem.scaled for name in (*problem.feature_names, problem.target_name)
        ],
        "plotted": sorted(_telling_features(problem)[: 2 if classes else 1]),
        "settings": _settings_record(problem, problem.settings),
        "shell": {"data": shlex.join(_arguments(problem)), "classes": list(map(str, classes))},
        "python": {"data": f"{problem.source!r}{keywords}", "classes": list(map(repr, classes))},
    }


def _name(name: Any) -> str:
    text = inert(str(name))
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[-half:]}"


def _arguments(problem: Problem) -> list[str]:
    """Those of `briskmlp trace` that name the rows."""
    arguments = [problem.source]
    for name, value in problem.options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            arguments.append(flag if value else _NEGATED_FLAGS[name])
            continue
        for each in value if isinstance(value, list) else [value]:
            arguments += [flag, str(each)]
    return arguments


def _telling_features(problem: Problem) -> list[int]:
    """By how much each says about the target alone; numbers come before indicators."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # a constant feature scores NaN
        scores, _ = (f_classif if problem.is_classification else f_regression)(problem.x, problem.y)
    is_indicator = [len(np.unique(column)) <= 2 for column in problem.x.T]
    return np.lexsort((-np.nan_to_num(scores), is_indicator)).tolist()
