"""The loss that a regression was trained on, which its baselines and its verdict follow."""

from typing import Any

from .._arrays import Array
from .._model.losses import REGRESSION_LOSSES, RegressionLoss, SquaredError
from .._model.wrappers import last_step


class Pinball(RegressionLoss):
    """The loss of the quantile at the level `parameter`."""

    name, metric = "quantile", "pinball"

    def row_losses(self, g: Array, y: Array) -> Array:
        return ((y - g) * (self.parameter - (y < g))).mean(axis=1)


def loss_of(estimator: Any) -> RegressionLoss:
    """A fitted tabular model knows its own. Others say it in a `loss` parameter, or do not say."""
    model = last_step(estimator)
    own = getattr(getattr(getattr(model, "_model", None), "target", None), "loss", None)
    if isinstance(own, RegressionLoss):
        return own
    name = str(getattr(model, "loss", None))
    if name == Pinball.name and getattr(model, "quantile", None):
        return Pinball(float(model.quantile))
    if name == "tweedie":
        return REGRESSION_LOSSES[name](float(getattr(model, "tweedie_power", 1.5)))
    return REGRESSION_LOSSES.get(name, SquaredError)()
