"""Full-batch training by L-BFGS, on gradients from the kernels.

It takes the steps of SciPy's L-BFGS-B and stops by its rules. SciPy's own costs several times as
much as the gradients of a small network, in wrappers and in work for bounds that are not set.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine
from .._engine.layout import aligned_zeros, round_up
from .._engine.rows import Rows
from .._engine.threads import serial_blas, sharing_cores
from .._kernels.two_loop import PADDING, two_loop

_PAIRS = 10
LBFGS_COPIES = 2 * _PAIRS + 6  # of the parameters, beside the engine's: the pairs, and work
_EPSILON = math.ulp(1.0)
_LEAST_FALL = 1e7 * _EPSILON  # in an iteration, as a share of the loss
# The line search is Moré and Thuente's, for the strong Wolfe conditions, with L-BFGS-B's constants.
LONGEST_STEP = 1e10
_DECREASE = 1e-3  # the least share of the fall that the first slope promises
_CURVATURE = 0.9  # the most that may remain of the first slope
_NARROWEST = 0.1  # a bracket's width over its far end
_SHRINK = 0.66
_MOST_TRIALS = 20


class Point(NamedTuple):
    step: float
    value: float
    slope: float

    def tilted(self, slope: float) -> "Point":
        """The same point after a line of this slope is taken from the function."""
        return Point(self.step, self.value - self.step * slope, self.slope - slope)


def line_search(evaluate: Callable[[float], Point], start: Point, step: float) -> Point | None:
    """Find a step that lowers the loss enough: the last point evaluated, or None."""
    if not start.slope < 0:
        return None
    best = other = start  # once `bracketed`, a minimum lies between them
    bracketed = has_turned = False
    low, high, wanted_slope = 0.0, 5 * step, _DECREASE * start.slope
    widths = 2 * LONGEST_STEP, LONGEST_STEP
    for _ in range(_MOST_TRIALS):
        trial = evaluate(step)
        if not math.isfinite(trial.value + trial.slope):  # an overflow: nothing to interpolate
            step = best.step + 0.1 * (step - best.step)
            continue
        falls = trial.value <= start.value + step * wanted_slope
        if (
            (falls and abs(trial.slope) <= -_CURVATURE * start.slope)
            or (falls and step == LONGEST_STEP and trial.slope <= wanted_slope)
            or (bracketed and _is_spent(step, low, high))
            or step == 0
        ):
            return trial

        has_turned = has_turned or (falls and trial.slope >= 0)
        tilt = wanted_slope if not (has_turned or falls) and trial.value <= best.value else 0.0
        old, new, far = (point.tilted(tilt) for point in (best, trial, other))
        try:
            step = _next_step(old, new, far if bracketed else None, low, high)
        except ZeroDivisionError:
            step = (best.step + trial.step) / 2
        if new.value > old.value:
            other, bracketed = trial, True
        elif new.slope * old.slope < 0:
            best, other, bracketed = trial, best, True
        else:
            best = trial

        if bracketed:
            low, high = sorted((best.step, other.step))
            if high - low >= _SHRINK * widths[0]:
                step = (low + high) / 2
            widths = widths[1], high - low
        else:
            low, high = step + 1.1 * (step - best.step), step + 4 * (step - best.step)
        step = min(max(0.0, step), LONGEST_STEP)
        if bracketed and _is_spent(step, low, high):
            step = best.step
    return None


def _is_spent(step: float, low: float, high: float) -> bool:
    return not low < step < high or high - low <= _NARROWEST * high


def _next_step(best: Point, trial: Point, far: Point | None, low: float, high: float) -> float:
    """The step to try next. `far` is the bracket's other end, if there is a bracket."""
    span = trial.step - best.step
    limit = high if span > 0 else low
    if trial.value > best.value:
        cubic, _ = _cubic_minimum(best, trial)
        chord = (trial.value - best.value) / span
        quadratic = best.step + best.slope / (best.slope - chord) / 2 * span
        is_nearer = abs(cubic - best.step) < abs(quadratic - best.step)
        return cubic if is_nearer else (cubic + quadratic) / 2
    turns = trial.slope * best.slope < 0
    if not turns and abs(trial.slope) >= abs(best.slope):
        return _cubic_minimum(trial, far)[0] if far else limit

    cubic, exists = _cubic_minimum(trial, best)
    if not turns and not (exists and (cubic - trial.step) * span > 0):
        cubic = limit
    secant = trial.step - trial.slope / (trial.slope - best.slope) * span
    nearer, farther = sorted((cubic, secant), key=lambda step: abs(step - trial.step))
    if turns:
        return farther
    if not far:
        return min(max(low, farther), high)
    furthest = trial.step + _SHRINK * (far.step - trial.step)
    return min(nearer, furthest) if span > 0 else max(nearer, furthest)


def _cubic_minimum(a: Point, b: Point) -> tuple[float, bool]:
    """Where the cubic through two points has its local minimum, and whether it has one."""
    span = b.step - a.step
    theta = 3 * (a.value - b.value) / span + a.slope + b.slope
    size = max(abs(theta), abs(a.slope), abs(b.slope))  # divided out, or the squares overflow
    square = (theta / size) ** 2 - (a.slope / size) * (b.slope / size)
    root = math.copysign(size * math.sqrt(max(0.0, square)), span)
    return a.step + span * (root - a.slope + theta) / (2 * root - a.slope + b.slope), square > 0


class Outcome(NamedTuple):
    loss: float
    failure: str | None = None  # why it ended, unless it converged or the monitor stopped it


class _InverseHessian:
    """The inverse Hessian, estimated from the latest steps s and the gradient's changes y."""

    def __init__(self, size: int) -> None:
        padded, self.count = round_up(size, PADDING), 0
        rows = aligned_zeros((2 * _PAIRS + 1) * padded, np.dtype(float)).reshape(-1, padded)
        self._curvatures, alphas = np.zeros((2, _PAIRS))
        self._rows, self._count = list(rows[:, :size]), np.zeros(1, np.int64)
        pairs = rows[:_PAIRS], rows[_PAIRS:-1], self._curvatures
        self._two_loop = two_loop.bound(*pairs, self._count, rows[-1], alphas)

    def add(self, step: Array, gradients: tuple[Array, Array], curvature: float) -> None:
        """Replace the oldest pair by a step and the change between its gradients, new and old."""
        slot = self.count % _PAIRS
        self._rows[slot][:], self._curvatures[slot] = step, curvature
        np.subtract(*gradients, out=self._rows[_PAIRS + slot])
        self._count[0] = self.count = self.count + 1

    def descent(self, gradient: Array) -> Array:
        """The direction to search along, -H g. The next call overwrites it."""
        self._rows[-1][:] = gradient
        self._two_loop()
        return self._rows[-1]


class _Descent:
    """The accepted point of a run, with its loss and gradient, and the way to the next."""

    def __init__(self, objective: Callable[[Array], tuple[float, Array]], start: Array) -> None:
        self._objective, self._hessian = objective, _InverseHessian(len(start))
        self.position, (self.loss, self.gradient) = start, objective(start)
        self.iterations, self.evaluations = 0, 1

    def advance(self) -> bool:
        """Take one iteration. False if even the way straight down leads nowhere."""
        direction = self._hessian.descent(self.gradient)
        position, gradient = self.position, self.gradient

        def evaluate(step: float) -> Point:
            nonlocal position, gradient
            position = self.position + (direction if step == 1 else step * direction)
            loss, gradient = self._objective(position)
            self.evaluations += 1
            return Point(step, loss, float(gradient.dot(direction)))

        start = Point(0.0, self.loss, float(gradient.dot(direction)))
        step = 1.0 if self.iterations else min(float(1 / np.linalg.norm(direction)), LONGEST_STEP)
        end = line_search(evaluate, start, step)
        if end is None:
            had_pairs, self._hessian = self._hessian.count > 0, _InverseHessian(len(position))
            return had_pairs and self.advance()
        curvature = (end.slope - start.slope) * end.step
        if curvature > _EPSILON * -start.slope * end.step:
            taken = direction if end.step == 1 else end.step * direction
            self._hessian.add(taken, (gradient, self.gradient), curvature)
        self.position, self.loss, self.gradient = position, end.value, gradient
        self.iterations += 1
        return True

    def run(self, options: dict[str, float], monitor: Callable[[float], bool]) -> str | None:
        while not np.maximum.reduce(np.abs(self.gradient)) <= options["gtol"]:
            before = self.loss
            if not (math.isfinite(before) and self.advance()):
                return "the line search found no lower loss"
            if monitor(self.loss):
                break
            if self.iterations >= options["maxiter"]:
                return "it reached max_iter"
            if self.evaluations > options.get("maxfun", math.inf):
                return "it reached max_fun"
            if before - self.loss <= _LEAST_FALL * max(abs(before), abs(self.loss), 1):
                break
        return None


def minimise(
    engine: Engine,
    rows: Rows,
    order: Array,
    data_scale: float,
    options: dict[str, float],
    monitor: Callable[[float], bool],
) -> Outcome:
    """Train until a limit in `options` (maxiter, maxfun, gtol) is met or `monitor` returns True.

    However the run ends, the engine holds the last accepted point.
    `data_scale` multiplies the data's share of the objective, but not of its gradient.
    """
    flat, positions = engine.flat, engine.positions()
    gradients = engine.gradients(rows, order)

    def objective(vector: Array) -> tuple[float, Array]:
        flat[positions] = vector
        losses, gradient = next(gradients)
        loss = data_scale * losses.data + losses.penalty
        return loss, gradient.take(positions).astype(np.float64, copy=False)

    with sharing_cores(), serial_blas(), np.errstate(all="ignore"):
        descent = _Descent(objective, flat[positions].astype(np.float64))
        try:
            failure = descent.run(options, monitor)
        finally:
            flat[positions] = descent.position
    return Outcome(descent.loss, failure)
