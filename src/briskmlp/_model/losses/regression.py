"""The losses of regression: each one's link, valid targets, scaling and best constant.

A new loss is a class here, its formula in `_kernels/losses.py`, and that formula's twin in
`_network/reference_losses.py`. Wherever there are several targets, a missing one is NaN.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..._arrays import Array
from ..._errors import InputError, require
from ..._network.architecture import Objective
from ..._network.reference_losses import loss_and_delta
from ..wrappers import last_step
from .base import Calibration, HeldOut, Loss

_LEAST_MEAN = 1e-30


@dataclass(frozen=True)
class RegressionLoss(Loss):
    """A loss for numbers. Unless a subclass says otherwise, it predicts the mean of any target."""

    parameter: float = 0.0
    option: ClassVar[str] = ""  # the estimators' name for the parameter, if there is one
    default: ClassVar[float] = 0.0  # where an estimator has no such option
    bounds: ClassVar[tuple[float, float]] = -math.inf, math.inf  # which it lies strictly between
    summary: ClassVar[str]  # for the estimators' docstrings
    metric: ClassVar[str] = "rmse"  # by which an evaluation judges the model
    kernel_factor: ClassVar[float] = 1.0  # the loss over the kernel's, which halves some
    reports_mean: ClassVar[bool] = False  # the drop-in's `loss_` is over outputs a mean, not a sum
    needs: ClassVar[str] = ""  # of a target, such as ">= 0"
    refused: ClassVar[str] = ""  # what another one is, such as "negative"

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """This loss, with the parameter that the estimator's options give it."""
        return cls(float(getattr(estimator, cls.option, None) or cls.default))

    @property
    def output(self) -> str:
        return "identity"

    @property
    def objective(self) -> Objective:
        return Objective(self.name, self.parameter)

    @property
    def title(self) -> str:
        """The loss's name in a sentence."""
        return self.name.replace("_", " ")

    @property
    def power(self) -> float:
        """The p for which the loss suits a variance that grows as the mean to the power p."""
        return 0.0

    @property
    def quantile(self) -> float | None:
        """The quantile of the targets at which the loss is least, or None for their mean."""
        return None

    def validate(self) -> None:
        low, high = self.bounds
        require(low < self.parameter < high, f"the parameter of its {self.name} loss is impossible")

    def best_constant(self, y: Array, weights: Array) -> float:
        """The one prediction with the least loss on targets of shape (rows,)."""
        if self.quantile is None:
            return float((weights / weights.sum()) @ y)
        return float(np.quantile(y, self.quantile, weights=weights, method="inverted_cdf"))

    def refuses(self, y: Array) -> Array:
        """True for each target that the loss cannot take."""
        return np.zeros(y.shape, bool)

    def check(self, y: Array) -> None:
        if self.refuses(y).any():
            raise InputError(
                f"The {self.name} loss takes no {self.refused} target, but there is one of "
                f"{np.nanmin(y):g}. Correct or drop such rows, or use the {SquaredError.name} loss."
            )

    def _logits(self, g: Array) -> Array:
        return g

    def row_losses(self, g: Array, y: Array) -> Array:
        losses, _ = loss_and_delta(self.objective, self.output, self._logits(g), y)
        return self.kernel_factor * losses / g.shape[1]

    def from_kernel(self, loss: float, outputs: int) -> float:
        return self.kernel_factor * loss / outputs

    def unshifted(
        self, y: Array, weights: Array | None, offsets: Array
    ) -> tuple[Array, Array | None]:
        """Targets and weights whose loss at g is that of these at `shifted(g, offsets)`."""
        return y - offsets, weights

    def centre_and_scale(self, y: Array, weights: Array | None) -> tuple[Array, Array]:
        """What to subtract from each column of `y`, which lies within ±1, and what to divide by."""
        return np.nanmean(y, axis=0), np.nanstd(y, axis=0)


class SquaredError(RegressionLoss):
    name, summary, kernel_factor, reports_mean = "squared_error", "predicts the mean", 2.0, True


class AbsoluteError(RegressionLoss):
    """The loss of the median. Its target is scaled in a way that outliers do not sway."""

    name, summary, metric, quantile = "absolute_error", "predicts the median", "mae", 0.5

    def centre_and_scale(self, y: Array, weights: Array | None) -> tuple[Array, Array]:
        distances = np.abs(y - (centre := np.nanmedian(y, axis=0)))
        usual = np.nanquantile(distances, 0.9, axis=0) / 1.645  # the deviation, were they normal
        return centre, np.where(usual > 0, usual, np.nanmean(distances, axis=0))


class Huber(RegressionLoss):
    name, summary, title = "huber", "is squared for small errors, and linear beyond", "Huber loss"
    option, default, bounds = "huber_delta", 1.0, (0, math.inf)


class Pinball(RegressionLoss):
    name, summary, title = "quantile", "predicts a quantile", "pinball loss"
    option, bounds, metric = "quantile", (0, 1), "pinball"

    @property
    def quantile(self) -> float:
        return self.parameter


class Quantiles(RegressionLoss):
    """The pinball loss, for intervals. Of a target's n outputs, the k-th has level (k + ½) / n."""

    name = "quantiles"


class Deviance(RegressionLoss):
    """A deviance of Tweedie's family, for the mean of counts or amounts under a log link."""

    output, metric, kernel_factor = "exp", "deviance", 2.0
    needs, refused = ">= 0", "negative"

    def refuses(self, y: Array) -> Array:
        return y < 0

    def _logits(self, g: Array) -> Array:
        return np.log(np.maximum(g, _LEAST_MEAN, dtype=np.float64))

    def unshifted(
        self, y: Array, weights: Array | None, offsets: Array
    ) -> tuple[Array, Array | None]:
        factors = np.exp((2 - self.power) * offsets.mean(axis=1))
        return y * np.exp(-offsets), factors if weights is None else factors * weights

    def centre_and_scale(self, y: Array, weights: Array | None) -> tuple[Array, Array]:
        totals, shares = (np.average(a, 0, weights) for a in (np.nan_to_num(y), ~np.isnan(y)))
        return np.zeros(y.shape[1]), totals / shares

    def _calibration(self, held_out: HeldOut) -> Calibration:
        """The shift after which the predictions add up to the targets."""
        g = self.predictions(held_out.z.astype(np.float64), Calibration())
        actual, predicted = held_out.weights @ np.where(np.isnan(held_out.y), 0, [held_out.y, g])
        is_known = (actual > 0) & (predicted > 0) & np.isfinite(predicted)
        ratio = np.divide(actual, predicted, out=np.ones_like(predicted), where=is_known)
        return Calibration(shift=np.log(ratio))


class Poisson(Deviance):
    name, summary, title, power = "poisson", "is for counts and rates", "Poisson deviance", 1.0


class Tweedie(Deviance):
    name, summary = "tweedie", "is for amounts that may be 0"
    option, default, bounds = "tweedie_power", 1.5, (1, 2)

    @property
    def title(self) -> str:
        return f"Tweedie deviance of power {self.parameter:g}"

    @property
    def power(self) -> float:
        return self.parameter


class Gamma(Deviance):
    name, summary, title, power = "gamma", "is for amounts above 0", "gamma deviance", 2.0
    needs, refused = "> 0", "zero or negative"

    def refuses(self, y: Array) -> Array:
        return y <= 0


# By name: those of the tabular estimators, and those of the drop-in.
REGRESSION_LOSSES: dict[str, type[RegressionLoss]] = {
    loss.name: loss for loss in (SquaredError, AbsoluteError, Huber, Poisson, Tweedie, Gamma)
}
DROP_IN_LOSSES = REGRESSION_LOSSES | {Pinball.name: Pinball}


def describe(losses: dict[str, type[RegressionLoss]]) -> str:
    """A line on each loss, for a parameter's entry in a docstring."""
    return "\n".join(f'"{name}" {loss.summary}.' for name, loss in losses.items())


def loss_of(estimator: Any) -> RegressionLoss:
    """The loss that any library's fitted regressor was trained on, as far as it tells."""
    model = last_step(estimator)
    own = getattr(getattr(getattr(model, "_model", None), "target", None), "loss", None)
    if isinstance(own, RegressionLoss):
        return own
    loss = DROP_IN_LOSSES.get(str(getattr(model, "loss", None)), SquaredError).of(model)
    return loss if loss.bounds[0] < loss.parameter < loss.bounds[1] else SquaredError()
