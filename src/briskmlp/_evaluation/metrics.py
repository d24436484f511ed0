"""Metrics with 95% intervals, and paired comparisons.

Each metric comes with every row's influence on it (the delta method; for AUC, DeLong's). The
influences, summed within independent units, give its standard error. The difference of two
models' influences gives that of their gap. Nothing is resampled.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from .._arrays import Array
from .outcomes import CONSTANT, Outcomes

_LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn's log_loss
_SHARES = ("accuracy", "balanced_accuracy", "roc_auc")
# A smaller gap is of no use to anyone, however sure: a share of the rival's loss, or points of AUC.
_LEAST_GAIN = {"loss": 0.01, "share": 0.002}


@dataclass(frozen=True)
class Estimate:
    value: float
    influence: Array  # (rows,), summing to 0

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.influence * factor)


def estimates(outcomes: Outcomes, model: str) -> dict[str, Estimate]:
    truth, predicted, shares = outcomes.truth, outcomes.predicted[model], outcomes.shares
    if outcomes.labels is None:
        return _regression(truth, predicted, shares)
    right = predicted.argmax(axis=1) == truth
    # A constant ranks nothing, though it may differ a little from fold to fold.
    ranking = np.zeros_like(predicted) if model == CONSTANT else predicted
    found = {
        "accuracy": _mean(right, shares),
        "log_loss": _mean(row_losses(truth, predicted), shares),
        "roc_auc": _roc_auc(truth, ranking, shares),
    }
    if outcomes.rebalanced:
        recalls = [_mean(right, shares * (truth == label)) for label in np.unique(truth)]
        found["balanced_accuracy"] = _average(recalls)
    return found


def row_losses(truth: Array, probabilities: Array) -> Array:
    return -np.log(probabilities[np.arange(len(truth)), truth].clip(_LEAST_PROBABILITY, 1)) + 0.0


def main_loss(truth: Array, predicted: Array, shares: Array) -> float:
    """Log loss for probabilities, RMSE for values."""
    if predicted.ndim == 2:
        return _mean(row_losses(truth, predicted), shares).value
    return _root_mean_square(predicted - truth, shares).value


def _mean(values: Array, shares: Array) -> Estimate:
    value = float(np.average(values, weights=shares))
    return Estimate(value, shares / shares.sum() * (values - value))


def _average(parts: list[Estimate]) -> Estimate:
    total = Estimate(sum(p.value for p in parts), np.sum([p.influence for p in parts], axis=0))
    return total.times(1 / len(parts))


def _root_mean_square(values: Array, shares: Array) -> Estimate:
    size = float(np.abs(values).max())
    if not size:
        return Estimate(0.0, np.zeros(len(values)))
    square = _mean((values / size) ** 2, shares)  # scaled, so that no square overflows
    root = math.sqrt(square.value)
    return Estimate(root, square.influence / (2 * root)).times(size)


def _regression(truth: Array, predicted: Array, shares: Array) -> dict[str, Estimate]:
    error = _root_mean_square(predicted - truth, shares)
    r2 = Estimate(math.nan, np.zeros(len(truth)))
    if truth.min() < truth.max():
        spread = _root_mean_square(truth - shares @ truth, shares)
        ratio = error.value / spread.value
        dratio = (error.influence - ratio * spread.influence) / spread.value
        r2 = Estimate(1 - ratio * ratio, -2 * ratio * dratio)
    return {"rmse": error, "mae": _mean(np.abs(predicted - truth), shares), "r2": r2}


def _roc_auc(truth: Array, probabilities: Array, shares: Array) -> Estimate:
    """With more than two classes, the mean of each one against the rest."""
    present = np.unique(truth)
    if len(present) < 2:
        return Estimate(math.nan, np.zeros(len(truth)))
    classes = present[1:] if probabilities.shape[1] == 2 else present
    value, influence = 0.0, np.zeros(len(truth))
    for label in classes:
        ranks = np.unique(probabilities[:, label], return_inverse=True)[1]
        own, others = shares * (truth == label), shares * (truth != label)
        above = _mean(_share_below(ranks, others), own)
        below = _mean(1 - _share_below(ranks, own), others)
        value, influence = value + above.value, influence + above.influence + below.influence
    return Estimate(min(value / len(classes), 1.0), influence / len(classes))


def _share_below(ranks: Array, weights: Array) -> Array:
    """For each row, the share of `weights` that ranks lower. A tie counts as half."""
    at_rank = np.bincount(ranks, weights) / weights.sum()
    return (np.cumsum(at_rank) - at_rank / 2)[ranks]


def _standard_error(influence: Array, units: Array | None) -> tuple[float, float]:
    """And the number of standard errors that hold 95%. NaN with a single unit."""
    if units is not None:
        influence = np.bincount(np.unique(units, return_inverse=True)[1], influence)
    count, size = len(influence), float(np.abs(influence).max())
    if count < 2:
        return math.nan, math.nan
    length = size and size * float(np.linalg.norm(influence / size))
    return length * math.sqrt(count / (count - 1)), float(stdtrit(count - 1, 0.975))


def interval(metric: str, estimate: Estimate, outcomes: Outcomes) -> tuple[float, float]:
    """Wilson's for shares; symmetric in the logarithm for losses and for 1 - R²."""
    error, t = _standard_error(estimate.influence, outcomes.units)
    value = estimate.value
    if math.isnan(value + error):
        return math.nan, math.nan
    if metric in _SHARES:
        if 1e-9 < value < 1 - 1e-9:
            trials = value * (1 - value) / max(error, 1e-12) ** 2
        else:  # no row differs from the others, which says nothing of how far the next may
            trials = _independent_rows(outcomes, of_rarest=metric != "accuracy")
        low, high = _wilson(value, trials, t)
        return max(min(low, value), 0.0), min(max(high, value), 1.0)
    loss = 1 - value if metric == "r2" else value
    factor = math.exp(min(t * error / loss, 50)) if loss else 1.0
    low, high = loss / factor, loss * factor
    return (1 - high, 1 - low) if metric == "r2" else (low, high)


def _independent_rows(outcomes: Outcomes, of_rarest: bool) -> float:
    count = 1 / float(outcomes.shares @ outcomes.shares)
    if outcomes.units is not None:
        count = min(count, len(np.unique(outcomes.units)))
    if of_rarest and len(sizes := np.unique(outcomes.truth, return_counts=True)[1]) > 1:
        count = min(count, int(sizes.sum() - sizes.max()))
    return count


def _wilson(share: float, trials: float, t: float) -> tuple[float, float]:
    pull = t * t / trials
    reach = math.sqrt(max(pull * share * (1 - share), 0) + pull * pull / 4)
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)


def compare(metric: str, own: Estimate, rival: Estimate, outcomes: Outcomes) -> str:
    """ "better" or "worse" if the gap matters and its 95% interval leaves out 0, else "unclear"."""
    error, t = _standard_error(own.influence - rival.influence, outcomes.units)
    gain = own.value - rival.value if metric in _SHARES else rival.value - own.value
    least = _LEAST_GAIN["share"] if metric in _SHARES else _LEAST_GAIN["loss"] * abs(rival.value)
    if not abs(gain) > max(t * error, least, 0.001 * (metric == "log_loss")):
        return "unclear"
    return "better" if gain > 0 else "worse"
