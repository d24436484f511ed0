"""The losses of regression. Each also says how its target is scaled, and what it is judged by."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..._arrays import Array
from ..._errors import InputError
from ..._network.settings import Objective
from .base import Calibration, HeldOut, Loss

_LEAST_MEAN = 1e-30


@dataclass(frozen=True)
class RegressionLoss(Loss):
    #: Huber's threshold, or Tweedie's power.
    parameter: float = 0.0
    #: The metric by which an evaluation judges the model.
    metric: ClassVar[str] = "rmse"

    @property
    def output(self) -> str:
        return "identity"

    @property
    def objective(self) -> Objective:
        return Objective(self.name, self.parameter)

    def check(self, y: Array) -> None:
        """Raise if the loss cannot take these targets."""

    def unshifted(
        self, y: Array, weights: Array | None, offsets: Array
    ) -> tuple[Array, Array | None]:
        """Targets and weights whose loss at g is that of these at `shifted(g, offsets)`."""
        return y - offsets, weights

    def centre_and_scale(self, y: Array, weights: Array | None) -> tuple[Array, Array]:
        """For each column of `y`, whose values lie within ±1."""
        return y.mean(axis=0), y.std(axis=0)


class SquaredError(RegressionLoss):
    name = "squared_error"

    def row_losses(self, g: Array, y: Array) -> Array:
        return np.square(g - y).mean(axis=1)

    def from_kernel(self, loss: float, outputs: int) -> float:
        return 2 * loss / outputs


class AbsoluteError(RegressionLoss):
    """Predicts the median, and so is scaled in a way that outliers do not sway."""

    name, metric = "absolute_error", "mae"

    def row_losses(self, g: Array, y: Array) -> Array:
        return np.abs(g - y).mean(axis=1)

    def centre_and_scale(self, y: Array, weights: Array | None) -> tuple[Array, Array]:
        distances = np.abs(y - (centre := np.median(y, axis=0)))
        usual = np.quantile(distances, 0.9, axis=0) / 1.645  # the deviation, were they normal
        return centre, np.where(usual > 0, usual, distances.mean(axis=0))


class Huber(RegressionLoss):
    name = "huber"

    def row_losses(self, g: Array, y: Array) -> Array:
        slope = np.clip(g - y, -self.parameter, self.parameter)
        return (slope * (g - y - slope / 2)).mean(axis=1)


class Quantiles(RegressionLoss):
    """The pinball loss, for intervals. Of a target's n outputs, the k-th has level (k + ½) / n."""

    name = "quantiles"

    def row_losses(self, g: Array, y: Array) -> Array:
        levels = (np.arange(g.shape[1]) % self.parameter + 0.5) / self.parameter
        return ((y - g) * (levels - (y < g))).mean(axis=1)


class Tweedie(RegressionLoss):
    """The deviance of amounts that are 0 or more, under a log link. 1 < power < 2."""

    name, metric = "tweedie", "deviance"

    @property
    def output(self) -> str:
        return "exp"

    def check(self, y: Array) -> None:
        if y.min() < 0:
            raise InputError(
                f"The {self.name} loss takes no negative target, but there is one of {y.min():g}. "
                "Correct or drop such rows, or use the squared_error loss."
            )

    def unshifted(
        self, y: Array, weights: Array | None, offsets: Array
    ) -> tuple[Array, Array | None]:
        factors = np.exp((2 - max(self.parameter, 1)) * offsets.mean(axis=1))
        return y * np.exp(-offsets), factors if weights is None else factors * weights

    def centre_and_scale(self, y: Array, weights: Array | None) -> tuple[Array, Array]:
        return np.zeros(y.shape[1]), np.average(y, axis=0, weights=weights)

    def row_losses(self, g: Array, y: Array) -> Array:
        g, p = np.maximum(g, _LEAST_MEAN, dtype=np.float64), self.parameter
        terms = (
            y ** (2 - p) / ((1 - p) * (2 - p)) - y * g ** (1 - p) / (1 - p) + g ** (2 - p) / (2 - p)
        )
        return 2 * terms.mean(axis=1)

    def from_kernel(self, loss: float, outputs: int) -> float:
        return 2 * loss / outputs

    def _calibration(self, held_out: HeldOut) -> Calibration:
        """Balance: the predictions add up to the targets."""
        g = self.predictions(held_out.z.astype(np.float64), Calibration())
        actual, predicted = held_out.weights @ held_out.y, held_out.weights @ g
        is_known = (actual > 0) & (predicted > 0) & np.isfinite(predicted)
        ratio = np.divide(actual, predicted, out=np.ones_like(predicted), where=is_known)
        return Calibration(shift=np.log(ratio))


class Poisson(Tweedie):
    """The deviance of counts or rates, which is Tweedie's as the power falls to 1."""

    name = "poisson"

    def row_losses(self, g: Array, y: Array) -> Array:
        g = np.maximum(g, _LEAST_MEAN, dtype=np.float64)
        return 2 * (y * np.log(np.where(y > 0, y, 1) / g) - y + g).mean(axis=1)


REGRESSION_LOSSES: dict[str, type[RegressionLoss]] = {
    loss.name: loss for loss in (SquaredError, AbsoluteError, Huber, Poisson, Tweedie)
}
