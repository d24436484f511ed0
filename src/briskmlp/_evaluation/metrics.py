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
from .._model.losses import RegressionLoss
from .outcomes import CONSTANT, Outcomes

_LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn's log_loss
_SHARES = ("accuracy", "balanced_accuracy", "roc_auc", "precision", "recall", "coverage")
_EXPLAINED = ("r2", "d2")  # 1 - a ratio of losses
# A smaller gap is of no use to anyone, however sure. It must pass a share of the rival's loss, and
# one of the constant's, for when both models are nearly perfect. A deviance is on a squared scale,
# and most of it can be the luck of rare events, which no model foresees.
_LEAST_GAINS, _LEAST_DEVIANCE_GAINS = (0.01, 1e-3), (0.002, 1e-6)
_LEAST_AUC_GAIN = 0.002
_FEWEST_FOR_SPREAD = 5


@dataclass(frozen=True)
class Estimate:
    """A statistic, with each row's influence on it."""

    value: float
    influence: Array  # (rows,), summing to 0
    rows: float = math.inf  # that a mean rests on

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.influence * factor)

    def over(self, other: "Estimate") -> "Estimate":
        if not other.value > 0:
            return _undefined(len(self.influence))
        ratio = self.value / other.value
        return Estimate(ratio, (self.influence - ratio * other.influence) / other.value)


def _undefined(rows: int) -> Estimate:
    return Estimate(math.nan, np.zeros(rows))


def estimates(outcomes: Outcomes, model: str) -> dict[str, Estimate]:
    truth, predicted, shares = outcomes.truth, outcomes.predicted[model], outcomes.shares
    if outcomes.labels is None:
        return _regression(truth, predicted, shares, outcomes.loss)
    right = (answers := outcomes.answers(model)) == truth
    # A constant ranks nothing, though it may differ a little from fold to fold.
    ranking = np.zeros_like(predicted) if model == CONSTANT else predicted
    found = {
        "accuracy": mean(right, shares),
        "log_loss": mean(log_losses(truth, predicted), shares),
        "roc_auc": _roc_auc(truth, ranking, shares),
    }
    if outcomes.rebalanced:
        recalls = [mean(right, shares * (truth == label)) for label in np.unique(truth)]
        found["balanced_accuracy"] = average(recalls)
    if outcomes.threshold is not None:
        found["precision"] = mean(right, shares * (answers == outcomes.positive))
        found["recall"] = mean(right, shares * (truth == outcomes.positive))
    return found


def log_losses(truth: Array, probabilities: Array) -> Array:
    return -np.log(probabilities[np.arange(len(truth)), truth].clip(_LEAST_PROBABILITY, 1)) + 0.0


def main_loss(truth: Array, predicted: Array, shares: Array, loss: RegressionLoss) -> Estimate:
    """Estimate the log loss of probabilities, or for values the metric of their loss."""
    if predicted.ndim == 2:
        return mean(log_losses(truth, predicted), shares)
    if loss.metric == "rmse":
        return _root_mean_square(predicted - truth, shares)
    return mean(loss.row_losses(predicted[:, None], truth[:, None]), shares)


def mean(values: Array, shares: Array) -> Estimate:
    if not shares.any():
        return _undefined(len(values))
    value = float(np.average(values, weights=shares))
    return Estimate(value, shares / shares.sum() * (values - value), int(np.count_nonzero(shares)))


def average(parts: list[Estimate]) -> Estimate:
    total = Estimate(sum(p.value for p in parts), np.sum([p.influence for p in parts], axis=0))
    return total.times(1 / len(parts))


def _root_mean_square(values: Array, shares: Array) -> Estimate:
    size = float(np.abs(values).max())
    if not size:
        return Estimate(0.0, np.zeros(len(values)))
    square = mean((values / size) ** 2, shares)  # scaled, so that no square overflows
    root = math.sqrt(square.value)
    return Estimate(root, square.influence / (2 * root)).times(size)


def _regression(
    truth: Array, predicted: Array, shares: Array, loss: RegressionLoss
) -> dict[str, Estimate]:
    """Estimate the metrics of a regression, with that of its loss first."""
    found = {loss.metric: main_loss(truth, predicted, shares, loss)}
    centre = np.full(len(truth), shares @ truth if np.ptp(truth) else truth[0])
    if loss.metric == "deviance":
        spread = main_loss(truth, centre, shares * bool(np.ptp(truth)), loss)
        ratio = found["deviance"].over(spread)
        found["d2"] = Estimate(1 - ratio.value, -ratio.influence)
        found["total_ratio"] = mean(predicted, shares).over(mean(truth, shares))
    error = _root_mean_square(predicted - truth, shares)
    ratio = error.over(_root_mean_square(truth - centre, shares))
    r2 = Estimate(1 - ratio.value * ratio.value, -2 * ratio.value * ratio.influence)
    return found | {"rmse": error, "mae": mean(np.abs(predicted - truth), shares), "r2": r2}


def _roc_auc(truth: Array, probabilities: Array, shares: Array) -> Estimate:
    """Estimate ROC AUC; for more than two classes, the mean of each against the rest."""
    present = np.unique(truth)
    if len(present) < 2:
        return _undefined(len(truth))
    classes = present[1:] if probabilities.shape[1] == 2 else present
    value, influence = 0.0, np.zeros(len(truth))
    for label in classes:
        ranks = np.unique(probabilities[:, label], return_inverse=True)[1]
        own, others = shares * (truth == label), shares * (truth != label)
        above = mean(_share_below(ranks, others), own)
        below = mean(1 - _share_below(ranks, own), others)
        value, influence = value + above.value, influence + above.influence + below.influence
    return Estimate(min(value / len(classes), 1.0), influence / len(classes))


def _share_below(ranks: Array, weights: Array) -> Array:
    """For each row, the share of `weights` that ranks lower. A tie counts as half."""
    at_rank = np.bincount(ranks, weights) / weights.sum()
    return (np.cumsum(at_rank) - at_rank / 2)[ranks]


def _standard_error(influence: Array, units: Array | None) -> tuple[float, float]:
    """Give the standard error, and how many of them hold 95%. NaN with a single unit."""
    if units is not None:
        influence = np.bincount(np.unique(units, return_inverse=True)[1], influence)
    count, size = len(influence), float(np.abs(influence).max())
    if count < 2:
        return math.nan, math.nan
    length = size and size * float(np.linalg.norm(influence / size))
    return length * math.sqrt(count / (count - 1)), float(stdtrit(count - 1, 0.975))


def interval(metric: str, estimate: Estimate, outcomes: Outcomes) -> tuple[float, float]:
    """Give a 95% interval: Wilson's for a share, and log-symmetric for a loss or 1 - R²."""
    error, t = _standard_error(estimate.influence, outcomes.units)
    value = estimate.value
    if math.isnan(value + error):
        return math.nan, math.nan
    if metric in _SHARES:
        trials = _independent_rows(outcomes, metric, estimate)
        # Where no row differs from the others, or very few can, their spread says nothing.
        if 1e-9 < value < 1 - 1e-9 and trials >= _FEWEST_FOR_SPREAD:
            trials = value * (1 - value) / max(error, 1e-12) ** 2
        low, high = _wilson(value, trials, t)
        return max(min(low, value), 0.0), min(max(high, value), 1.0)
    loss = 1 - value if metric in _EXPLAINED else value
    factor = math.exp(min(t * error / loss, 50)) if loss else 1.0
    low, high = loss / factor, loss * factor
    return (1 - high, 1 - low) if metric in _EXPLAINED else (low, high)


def _independent_rows(outcomes: Outcomes, metric: str, estimate: Estimate) -> float:
    count = min(1 / float(outcomes.shares @ outcomes.shares), estimate.rows)
    if outcomes.units is not None:
        count = min(count, len(np.unique(outcomes.units)))
    of_rarest = metric in ("balanced_accuracy", "roc_auc")
    if of_rarest and len(sizes := np.unique(outcomes.truth, return_counts=True)[1]) > 1:
        count = min(count, int(sizes.sum() - sizes.max()))
    return count


def _wilson(share: float, trials: float, t: float) -> tuple[float, float]:
    pull = t * t / trials
    reach = math.sqrt(max(pull * share * (1 - share), 0) + pull * pull / 4)
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)


def gap(own: Estimate, rival: Estimate, outcomes: Outcomes) -> tuple[float, float]:
    """Give a model's score less a rival's, and half the width of its paired 95% interval."""
    error, t = _standard_error(own.influence - rival.influence, outcomes.units)
    return own.value - rival.value, t * error


def compare(own: Estimate, rival: Estimate, constant: Estimate, outcomes: Outcomes) -> str:
    """Tell whether a model is "better" or "worse" than a rival, or that this is "unclear".

    It is clear if the gap matters and its 95% interval leaves out 0.
    """
    metric, (gain, reach) = outcomes.judged_by, gap(own, rival, outcomes)
    least = _LEAST_AUC_GAIN
    if metric not in _SHARES:
        of_rival, of_constant = _LEAST_DEVIANCE_GAINS if metric == "deviance" else _LEAST_GAINS
        gain, least = -gain, max(of_rival * rival.value, of_constant * constant.value)
    if not abs(gain) > max(reach, least):
        return "unclear"
    return "better" if gain > 0 else "worse"
