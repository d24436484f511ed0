"""A recorded run as the JSON that the page shows."""

import base64
import io
from collections.abc import Iterable
from typing import Any

import contourpy
import numpy as np
from matplotlib.image import imsave

from ..._arrays import Array
from ..._explain import notation
from ..._explain.lesson import Lesson, Snapshot, View
from ..._explain.step import Step
from ..._explain.weights import Weights
from ...plots._style import NEGATIVE, PALETTE, POSITIVE, class_leads, class_tints, label

MOST_UNITS = 8  # of each layer; what is not shown is not stored, so any network gives a small page
MOST_EXAMPLES = 4  # of each batch
_MOST_POINTS = 600
_LARGEST = 1e300
_SOLVERS = {"sgd": "gradient descent", "adam": "Adam", "lbfgs": "L-BFGS"}


def page_content(lesson: Lesson, steps: Iterable[tuple[Array, Step]]) -> dict[str, Any]:
    problem, model = lesson.problem, lesson.model
    records = []
    for rows, step in steps:
        records.append(_step_record(rows, step))
    classes = [label(name) for name in getattr(model, "classes_", [])]
    return {
        "title": problem.title,
        "summary": _summary(lesson, step),
        "notes": [*problem.notes, *step.notes],
        "widths": step.before.widths,
        "features": [label(name) for name in problem.feature_names[:MOST_UNITS]],
        "target": label(problem.target_name),
        "classes": classes,
        "activation": step.activation,
        "output": step.output_activation,
        "rule": step.update.rule,
        "formulas": {
            "activation": notation.ACTIVATIONS[step.activation],
            "output": notation.OUTPUTS[step.output_activation],
            "loss": notation.LOSSES[step.loss_name, step.output_activation],
            "update": notation.RULES[step.update.rule],
        },
        "colours": {"palette": PALETTE, "positive": POSITIVE, "negative": NEGATIVE},
        "steps": records,
        "run": _run_record(lesson),
    }


def _summary(lesson: Lesson, step: Step) -> str:
    model, rows = lesson.model, len(lesson.problem.x)
    hidden = f"{step.activation} units · " if step.a else ""
    loss = "cross-entropy" if step.loss_name == "log_loss" else step.loss_name.replace("_", " ")
    return (
        f"{'–'.join(map(str, step.before.widths))} network · {hidden}{step.output_activation} "
        f"output · {loss} · {_SOLVERS[model.solver]}, η = {step.update.learning_rate:.4g} · "
        f"{len(step.x):,} of {rows:,} rows at a time"
    )


def _rounded(values: Any, digits: int = 7) -> Any:
    """Nested lists, shorter than full precision would print."""
    array = np.nan_to_num(np.asarray(values, float), posinf=_LARGEST, neginf=-_LARGEST)
    numbers = [float(f"{value:.{digits}g}") for value in array.ravel().tolist()]
    return np.reshape(numbers, array.shape).tolist()


def _layers(weights: Weights) -> dict[str, Any]:
    """The textbook's layout: W[layer][unit][source]."""
    return {
        "W": [_rounded(coefs.T[:MOST_UNITS, :MOST_UNITS]) for coefs in weights.coefs],
        "b": [_rounded(biases[:MOST_UNITS]) for biases in weights.intercepts],
    }


def _step_record(rows: Array, step: Step) -> dict[str, Any]:
    """Lists run over the layers of weights, so x leads `h`, z ends `a` and δ ends `e`."""

    def corners(arrays: list[Array]) -> list[Any]:
        return [_rounded(array[:MOST_EXAMPLES, :MOST_UNITS]) for array in arrays]

    update = step.update
    constants = {"η": update.learning_rate, "t": update.number, "c": step.loss_parameter}
    return {
        "rows": (rows[:MOST_EXAMPLES] + 1).tolist(),
        "size": len(rows),
        "h": corners([step.x, *step.h, step.g]),
        "a": corners([*step.a, step.z]),
        "slopes": corners(step.slopes),
        "e": corners([*step.errors, step.delta]),
        "y": corners([step.y])[0],
        "losses": _rounded(step.losses[:MOST_EXAMPLES]),
        "sum": _rounded(step.loss_sum),
        "mean": _rounded(step.loss_mean),
        "constants": constants | update.constants,
        "gradient": _layers(step.objective_gradients),
        "before": {k: _layers(v) for k, v in {"θ": step.before, **update.state_before}.items()},
        "after": {k: _layers(v) for k, v in {"θ": step.after, **update.state_after}.items()},
    }


def _run_record(lesson: Lesson) -> dict[str, Any]:
    problem, view = lesson.problem, lesson.view

    def axis_name(name: str) -> str:
        return label(name) + (" (scaled)" if name in problem.scaled else "")

    rows = np.random.default_rng(0).permutation(len(problem.x))[:_MOST_POINTS]
    targets = problem.y[rows]
    if problem.is_classification:
        targets = np.searchsorted(lesson.model.classes_, targets)
    return {
        "rows": len(problem.x),
        "unit": "iteration" if lesson.model.solver == "lbfgs" else "epoch",
        "names": [axis_name(problem.feature_names[feature]) for feature in view.features],
        "target": axis_name(problem.target_name),
        "ranges": [_rounded(axis[[0, -1]]) for axis in view.axes],
        "points": _rounded(problem.x[rows][:, view.features], 4),
        "targets": _rounded(targets, 4),
        "snapshots": [_snapshot_record(snapshot, view) for snapshot in lesson.snapshots],
    }


def _snapshot_record(snapshot: Snapshot, view: View) -> dict[str, Any]:
    record = {"epoch": snapshot.epoch, "loss": _rounded(snapshot.loss), "correct": snapshot.correct}
    if snapshot.correct is None:
        shares = [] if snapshot.contributions is None else _rounded(snapshot.contributions.T, 4)
        return record | {"curve": _rounded(snapshot.surface[:, 0], 4), "contributions": shares}
    side = len(view.axes[0])
    probabilities = np.nan_to_num(snapshot.surface).reshape(-1, side, snapshot.surface.shape[1])
    if len(view.axes) == 1:  # a lone feature gives stripes
        probabilities = np.repeat(probabilities, 2, axis=0)
    picture = io.BytesIO()
    imsave(picture, class_tints(probabilities), origin="lower")
    address = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return record | {"picture": address, "boundary": _boundary_path(probabilities)}


def _boundary_path(probabilities: Array) -> str:
    """An SVG path in a square of side 1000, with y downwards."""
    up, across = (np.linspace(0, 1000, size) for size in probabilities.shape[:2])
    lines: list[Any] = []
    for lead in class_leads(probabilities):
        lines += contourpy.contour_generator(across, 1000 - up, lead).lines(0)
    return "".join("M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in line) for line in lines)
