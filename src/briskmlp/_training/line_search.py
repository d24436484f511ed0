"""Moré and Thuente's search for a step that meets the strong Wolfe conditions.

The constants are L-BFGS-B's, so that the steps are those that scikit-learn takes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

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
