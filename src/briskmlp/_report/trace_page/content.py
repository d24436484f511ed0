"""What the page is given as JSON: its problems, how it starts, the formulas and its limits."""

import ast
import base64
import itertools
import json
import re
import shlex
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_selection import f_classif, f_regression

from ..._errors import InputError
from ..._kernels.codes import GELU_CUBIC, GELU_LINEAR, LEAKY_SLOPE
from ..._messages import inert
from ..._tracing import notation
from ..._tracing.problems import ADAM_RATE, BUILT_IN, MOMENTUM, RunSettings, Scaling, TracedProblem
from ...plots._style import PALETTE, labels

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
    problem: TracedProblem,
    settings: RunSettings,
    points: Sequence[tuple[list[float], Any]],
    update: int,
) -> dict[str, Any]:
    """The page's JSON, for a start on this problem with `points` added, before `update`."""
    own_key = "file" if problem.options or problem.source not in BUILT_IN else problem.source
    problems = {own_key: problem} | {
        key: make() for key, make in BUILT_IN.items() if key != own_key
    }
    classes, chosen = _classes(problem), _settings_record(problem, settings)
    _check_limits(problem, chosen, len(points))
    records = {key: _problem_record(each) for key, each in problems.items()}
    start = {
        "problem": own_key,
        "settings": chosen,
        "points": [{"x": x, "y": classes.index(y) if classes else y} for x, y in points],
        "update": update,
    }
    identity = json.dumps([start, records[own_key]["x"], records[own_key]["y"]])
    return {
        "problems": records,
        "start": start,
        # An address that is left from an earlier page of the same name must not undo new flags.
        "checksum": f"{zlib.crc32(identity.encode()):08x}",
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
            "definitions": notation.DEFINITIONS,
        },
        "palette": PALETTE,
    }


def read_problem(page: str) -> TracedProblem:
    """The problem that a written page starts on, with exactly its rows."""
    try:
        text = Path(page).expanduser().read_text(encoding="utf-8")
        (embedded,) = re.findall(r'<script id="content" type="application/json">(.*?)</s', text)
        content = json.loads(embedded)
        return _problem_from(content["problems"][content["start"]["problem"]], page)
    except OSError as error:
        raise InputError(f"Cannot read {page}: {error.strerror}.") from error
    except (LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"{page} is not a whole page written by this version of `briskmlp trace`."
        ) from error


def _problem_from(record: dict[str, Any], source: str) -> TracedProblem:
    """The inverse of `_problem_record`."""
    features, target, y = record["features"], record["target"], np.array(record["y"])
    x = np.frombuffer(base64.b64decode(record["x"]), "<f8").reshape(len(y), len(features))
    classes = list(map(ast.literal_eval, record["python"]["classes"]))
    scalings = zip([*features, target], record["scalings"], strict=True)
    output = record["settings"]["output_activation"] if classes else "auto"
    changes = {"hidden": tuple(record["settings"]["hidden"]), "output_activation": output}
    return TracedProblem(
        record["title"],
        x.copy(),
        np.array(classes)[y] if classes else y,
        bool(classes),
        features,
        target,
        RunSettings(**record["settings"] | changes),
        source,
        row_numbers=np.array(record["rowNumbers"]),
        notes=record["notes"],
        scalings={name: Scaling(**scaling) for name, scaling in scalings if scaling},
    )


def _classes(problem: TracedProblem) -> list[Any]:
    return np.unique(problem.y).tolist() if problem.is_classification else []


def _settings_record(problem: TracedProblem, settings: RunSettings) -> dict[str, Any]:
    record, classes = asdict(settings), len(_classes(problem))
    if settings.output_activation == "auto":
        record["output_activation"] = {0: "identity", 2: "logistic"}.get(classes, "softmax")
    return record


def _check_limits(problem: TracedProblem, settings: dict[str, Any], points: int) -> None:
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


def _problem_record(problem: TracedProblem) -> dict[str, Any]:
    classes, rows = _classes(problem), problem.row_numbers
    keywords = "".join(f", {name}={value!r}" for name, value in problem.options.items())
    columns = [*problem.feature_names, problem.target_name]
    *features, target = _names(columns)
    return {
        "title": _names([problem.title])[0],
        "notes": problem.notes,
        "x": base64.b64encode(problem.x.astype("<f8").tobytes()).decode(),  # exact, row by row
        "y": (np.unique(problem.y, return_inverse=True)[1] if classes else problem.y).tolist(),
        "rowNumbers": (np.arange(len(problem.x)) + 1 if rows is None else rows).tolist(),
        "features": features,
        "target": target,
        "classes": _names(classes),
        "scalings": [each and asdict(each) for each in map(problem.scalings.get, columns)],
        "plotted": sorted(_telling_features(problem)[: 2 if classes else 1]),
        "settings": _settings_record(problem, problem.settings),
        "shell": {"data": shlex.join(_arguments(problem)), "classes": list(map(str, classes))},
        "python": {"data": f"{problem.source!r}{keywords}", "classes": list(map(repr, classes))},
    }


def _names(names: Sequence[Any]) -> list[str]:
    return labels([inert(str(name)) for name in names], _LONGEST_NAME)


def _arguments(problem: TracedProblem) -> list[str]:
    """The arguments of `briskmlp trace` that give this problem's rows."""
    arguments = [problem.source]
    for name, value in problem.options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            arguments.append(flag if value else _NEGATED_FLAGS[name])
            continue
        for each in value if isinstance(value, list) else [value]:
            arguments += [flag, str(each)]
    return arguments


def _telling_features(problem: TracedProblem) -> list[int]:
    """The inputs, ranked by how much each says about the target; numbers before indicators."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # a constant feature scores NaN
        scores, _ = (f_classif if problem.is_classification else f_regression)(problem.x, problem.y)
    is_indicator = [len(np.unique(column)) <= 2 for column in problem.x.T]
    return np.lexsort((-np.nan_to_num(scores), is_indicator)).tolist()
