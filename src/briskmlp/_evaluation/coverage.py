"""How often a model's prediction intervals held the true value."""

from typing import Any

import numpy as np

from .._arrays import Array
from .metrics import interval, mean
from .outcomes import Outcomes
from .wording import exact_percent, percent

LEVELS = (0.5, 0.8, 0.9, 0.95)
_SHORTFALL = 0.03  # a smaller one is not worth a warning, however sure


def coverage_of(outcomes: Outcomes) -> list[dict[str, Any]]:
    """For each level: the share covered, with its own 95% interval, and the mean width."""
    if outcomes.bounds is None:
        return []
    bounds = zip(LEVELS, outcomes.bounds.swapaxes(0, 1), strict=True)
    return [_at(level, own, outcomes) for level, own in bounds if np.isfinite(own).all()]


def _at(level: float, bounds: Array, outcomes: Outcomes) -> dict[str, Any]:
    (low, high), truth, shares = bounds.T, outcomes.truth, outcomes.shares
    covered = mean((low <= truth) & (truth <= high), shares)
    return {
        "level": level,
        "covered": covered.value,
        "interval": interval("coverage", covered, outcomes),
        "width": float(shares @ (high - low)),
    }


def coverage_warnings(coverage: list[dict[str, Any]]) -> list[str]:
    short = [
        row
        for row in coverage
        if row["interval"][1] < row["level"] and row["covered"] < row["level"] - _SHORTFALL
    ]
    # One level in four may miss by luck.
    if len(short) < 2:
        return []
    level, covered = exact_percent(short[-1]["level"]), percent(short[-1]["covered"])
    return [
        f"The prediction intervals are too narrow: the {level} ones held {covered} of the test "
        "rows. These rows may differ from those of training, as under drift."
    ]
